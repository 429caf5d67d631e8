"""The reference pages leave out nothing that a spec can use."""

import re
from pathlib import Path

from seedfsm.coding.declaration import ANCHORS, DOMAIN
from seedfsm.spec.data import FUNCTIONS, INPUTS, METHODS
from seedfsm.spec.domain import ENGINE_FACTS, NO_DOMAIN
from seedfsm.spec.loader import load_spec
from seedfsm.spec.schema import schemas
from seedfsm.spec.voice import BUILT_IN_CAUSES

GENERIC = "spec-language", "policies"
CODING = *GENERIC, "coding-reference", "shell"


def prose(pages):
    text = "".join((Path(__file__).parents[2] / f"docs/{page}.md").read_text() for page in pages)
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def words(pages):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", prose(pages)))))


def keys(domain):
    files = schemas(domain).values()
    records = [record for file in files for record in (file, *file["definitions"].values())]
    return {key for record in records for key in record.get("properties", ())}


def test_the_generic_pages_name_every_key_cause_and_function():
    names = {*keys(NO_DOMAIN), *ENGINE_FACTS, *BUILT_IN_CAUSES, *INPUTS, *FUNCTIONS, *METHODS}
    assert names - words(GENERIC) == set()


def test_the_coding_pages_name_every_key_and_built_in():
    names = {*keys(DOMAIN), *DOMAIN.facts, *DOMAIN.effects, *DOMAIN.causes, *load_spec().facts}
    assert names - words(CODING) == set()
    assert [anchor for anchor in ANCHORS if anchor not in prose(CODING)] == []
