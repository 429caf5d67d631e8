"""docs/spec-language.md leaves out nothing that a spec can use."""

import re
from pathlib import Path

from seedfsm.coding.declaration import ANCHORS
from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.spec.schema import schemas

PAGE = (Path(__file__).parents[2] / "docs/spec-language.md").read_text()
PROSE = re.sub(r"```.*?```", "", PAGE, flags=re.DOTALL)
WORDS = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", PROSE))))


def test_it_names_every_key():
    for schema in schemas().values():
        records = {"file": schema, **schema["definitions"]}
        for name in records.keys() - {"Shell", "Program"}:  # docs/shell.md has these
            assert records[name].get("properties", {}).keys() <= WORDS, name


def test_it_names_every_built_in(repo):

    world = Project(Site.require(repo.root))
    assert {*world.facts, *world.actions, *world.work, *repo.governor.spec.facts} <= WORDS
    assert all(anchor in PROSE for anchor in ANCHORS)
