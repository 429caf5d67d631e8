"""Run this module to rewrite the schemas in docs/: `python -m tests.specs.test_schema`."""

import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from seedfsm.coding.declaration import DOMAIN
from seedfsm.spec.loader import load_spec
from seedfsm.spec.problems import SpecError
from seedfsm.spec.schema import schemas

ROOT = Path(__file__).parents[2]
FILES = {
    ROOT / f"docs/{kind}.schema.json": json.dumps(schema, indent=1) + "\n"
    for kind, schema in schemas(DOMAIN).items()
}


def is_valid(text, kind="spec"):
    return Draft7Validator(schemas(DOMAIN)[kind]).is_valid(tomllib.loads(text))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_published_schema_is_sound_and_current(path):
    Draft7Validator.check_schema(json.loads(FILES[path]))
    assert path.read_text() == FILES[path], __doc__


SHIPPED = sorted([*ROOT.glob("specs/**/*.toml"), *ROOT.glob("docs/examples/*/**/*.toml")])


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path)[-30:])
def test_every_bundled_file_and_example_is_valid(path):
    is_voice = "voice" in (path.stem, path.parent.name)
    kind = "voice" if is_voice else "invariants" if path.parent.name == "tests" else "spec"
    Draft7Validator(schemas(DOMAIN)[kind]).validate(tomllib.loads(path.read_text()))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("questions.approve_creation.min_words = 50", True),
        ("machines.phase.on.retest = { from = ['plan'], to = 'verify' }", True),
        ("machines.phase.on.retest = []", True),
        ("interlocks.busy = false", True),
        ("layout.unwatched.logs = false", True),
        ("surfaces.test.sealed = false", True),
        ("shell.programs.make.when.'-n'.kind = 'read_only'", True),
        ("tools.save.writes = 'path'", True),
        ("machines.phase.vars.n = { int = [0, 3] }", True),
        ("facts.late = { type = 'bool', from = 'now > 0' }", True),
        ("machines.phase.vars.n = { itn = [0, 3] }", False),
        ("facts.late = { type = 'bool', form = 'now > 0' }", False),
        ("gaurds.admission = 'true'", False),
        ("questions.approve_creation.min_word = 50", False),
        ("questions.approve_creation.min_words = '50'", False),
        ("questions.approve_creation.min_words = false", False),
        ("machines.phase.on.retest = { form = 'plan' }", False),
        ("machines.phase.on.retest = { to = 'verify' }", False),
        ("machines.phase.on.retest = [{ from = 'plan', to = false }]", False),
        ("machines.m.states = [{ a = ['b'], c = ['d'] }]", False),
        ("machines.phase.per = 'session'", False),
        ("interlocks.busy = true", False),
        ("shell.programs.make.knid = 'read_only'", False),
        ("shell.programs.make.writes = 'frist'", False),
        ("shell.programs.make.options.'-o' = 'wrtes'", False),
    ],
)
def test_schema_and_loader_agree_on_a_partial_file(tmp_path, text, valid):
    text = f"extends = 'seed'\n{text}\n"
    (tmp_path / "spec.toml").write_text(text)
    try:
        loads = bool(load_spec(tmp_path / "spec.toml"))
    except SpecError:
        loads = False
    assert (is_valid(text), loads) == (valid, valid)


def test_misspelt_keys_in_the_side_files_are_rejected():
    assert is_valid("invariants.x.always = 'true'", "invariants")
    assert not is_valid("invariants.x.allways = 'true'", "invariants")
    assert is_valid("refusals.x.try = []", "voice")
    assert not is_valid("refusals.x.tyr = []", "voice")


if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text)
