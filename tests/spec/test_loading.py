"""Files: finding, reading and merging them."""

import pickle

import pytest

from seedfsm.coding.tables import tables
from seedfsm.core.state import State, initial_state
from seedfsm.core.step import step
from seedfsm.errors import InputError
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec, spec_from_data
from seedfsm.spec.problems import SpecError
from tests.spec.files import DOOR, SEED, load, problems

INVARIANTS = "tests/invariants.toml"
BIRTH = {"session": "s", "plugin": "a", "plugin_exists": False, "serial": "1"}


def invariants(spec):
    return {each.name for each in spec.invariants}


@pytest.mark.parametrize("name", sources.bundled())
def test_a_bundled_spec_loads_with_its_invariants_and_voice(name):
    spec = load_spec(name)
    assert spec.invariants and spec.voice.refusals
    assert spec.voice_problems == ()


def test_the_documented_overrides_take_effect_under_the_invariants_of_seed():
    seed = load_spec()
    spec = load(
        SEED
        + """
        [guards]
        admission = "phase == 'gmode'"
        [settings]
        drift_threshold = 5
        test_timeout = 60
        [questions.approve_creation]
        prefix = "[ENGAGEMENT-AUTHORIZED]"
        min_words = 50
        """
    )
    question = spec.document.questions["approve_creation"]
    assert (question.prefix, question.min_words) == ("[ENGAGEMENT-AUTHORIZED]", 50)
    assert question.approve == "Approve job creation"
    assert spec.document.settings["test_timeout"] == 60
    assert 5 in spec.limits("drift") and 5 not in seed.limits("drift")
    assert spec.invariants == seed.invariants

    job = {"id": "1", "status": "active", "plugin_lock_approval": "raised"}
    cleared = State({**initial_state(seed).values, "job": "1"}, {"1": job})
    assert step(seed, cleared, "unlock_plugin", BIRTH).accepted
    assert step(spec, cleared, "unlock_plugin", BIRTH).refusal.name == "admission"


def test_the_rows_of_a_trigger_are_replaced_whole():
    spec = load(SEED + 'machines.phase.on.bail = { from = "plan" }\nmachines.phase.on.retest = []')
    [row] = spec.machines["phase"].rows["bail"]
    assert (row.table.from_, row.table.to, row.table.set) == (("plan",), None, "")
    assert spec.machines["phase"].rows["retest"] == ()
    assert len(spec.machines["phase"].rows["advance"]) == 6


def test_false_removes_a_table_a_list_or_a_text_and_sets_a_flag():
    spec = load(
        SEED
        + """
        interlocks.busy = false
        layout.notes = false
        layout.marker = false
        surfaces.code.sealed = false
        """
    )
    assert "busy" not in [each.name for each in spec.interlocks]
    assert (tables(spec).layout.notes, tables(spec).layout.marker) == ((), None)
    assert tables(spec).ordered_surfaces()["code"].sealed is False


def test_a_file_outranks_its_includes_and_those_outrank_its_parent():
    spec = load(
        'extends = "base/old.toml"\ninclude = ["a.toml", "b.toml"]\ntemplate.own = "own"',
        {
            "base/old.toml": 'include = ["../door.toml"]\ntemplate = { old = "old", a = "old" }',
            "door.toml": DOOR,
            "a.toml": 'template = { a = "a", b = "a" }',
            "b.toml": 'template = { b = "b", own = "b" }',
        },
    )
    assert tables(spec).template == {name: name for name in ("old", "a", "b", "own")}
    assert list(spec.machines) == ["door"]


def test_a_problem_names_the_file_that_set_the_key():
    found = problems(SEED + 'include = ["part.toml"]', {"part.toml": 'guards.admission = "phse"'})
    assert found == [
        "/specs/part.toml: guards.admission: unknown name 'phse'; the nearest is 'phase'"
    ]


def test_invariants_add_to_those_of_the_parent_or_of_a_pinned_spec():
    seed, own = invariants(load_spec()), 'invariants.mine.always = "true"\n'
    assert invariants(load(SEED, {INVARIANTS: own})) == seed | {"mine"}
    assert invariants(load(SEED, {INVARIANTS: "invariants.completed_is_final = false"})) == seed - {
        "completed_is_final"
    }
    pinned = {INVARIANTS: 'extends = "../door.toml"', "door.toml": DOOR}
    assert "circular" in problems(SEED, pinned)[0]
    pinned = {INVARIANTS: 'extends = "../x/door.toml"\n' + own, "x/door.toml": DOOR}
    assert invariants(load(SEED, pinned)) == {"mine"}


def test_a_spec_cannot_shed_pinned_invariants_by_extending_nothing():
    assert "unknown name 'lock'" in "".join(problems(DOOR, {INVARIANTS: SEED}))


def test_a_bom_and_crlf_read_like_a_clean_file(tmp_path):
    text = 'description = "Café déjà vu"\n' + DOOR + '[permits.read]\nother = """key\n or key"""\n'
    folder = tmp_path / "règles à part"
    folder.mkdir()
    (folder / "spec.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    spec = load_spec(folder / "spec.toml")
    assert spec.document.description == "Café déjà vu"
    assert spec.digest() == load(text).digest()


def test_the_digest_follows_rules_and_invariants_but_not_the_voice():
    digest = load_spec().digest()
    assert load(SEED, {"voice.toml": 'cover.enter_gmode = "why"'}).digest() == digest
    assert load(SEED + "settings.drift_threshold = 9").digest() != digest
    assert load(SEED, {INVARIANTS: 'invariants.x.always = "true"'}).digest() != digest


def test_a_spec_is_rebuilt_from_its_source():
    spec = load(DOOR)
    assert spec_from_data(spec.source).document == spec.document
    with pytest.raises(SpecError, match="unknown name 'key'"):
        spec_from_data({**spec.source, "facts": {}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = ", "Invalid value"),
        ('description = "café"'.encode("latin-1"), "is not UTF-8 text"),
        (DOOR.encode("utf-16"), "save it as UTF-8"),
        ("#" * (sources.MAX_BYTES + 1), "larger than the limit of 1,000,000 bytes"),
        ("a = " + "[" * 50 + "]" * 50, "nested deeper than 40 levels"),
        ("a = " + "[" * 5000 + "]" * 5000, "/specs/spec.toml: "),
        ("extends = 3", "extends: expected the name or the path of a spec"),
        ('extends = "sede"', "unknown spec 'sede'; the nearest is 'seed'"),
        ('extends = "gone.toml"', "/specs/gone.toml: no such file"),
        ('extends = "spec.toml"', "extends: is circular"),
        ('include = "a.toml"', "include: expected a list of file names"),
        ('include = ["gone.toml"]', "/specs/gone.toml: no such file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_read_says_why(text, message):
    [problem] = problems(text)
    assert message in problem


def test_a_directory_or_a_huge_file_on_disk_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_spec(tmp_path)
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(InputError, match="larger than the limit"):
        load_spec(tmp_path / "huge.toml")


def test_an_error_survives_the_trip_between_processes():
    with pytest.raises(SpecError) as caught:
        load("gaurds = {}")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.problems, str(copy)) == (caught.value.problems, str(caught.value))


def test_a_spec_is_loaded_again_only_when_one_of_its_files_has_changed(tmp_path):
    (tmp_path / "parent.toml").write_text(DOOR)
    (path := tmp_path / "spec.toml").write_text('extends = "parent.toml"')
    first = load_spec(path)
    assert load_spec(path) is first

    (tmp_path / "parent.toml").write_text(DOOR + '\n[machines.lamp]\nstates = ["off"]\n')
    assert "lamp" in load_spec(path).machines and "lamp" not in first.machines
    (tmp_path / "voice.toml").write_text('refusals.default.why = "No."')
    assert load_spec(path).voice.refusals["default"].why == "No."
    (tmp_path / "parent.toml").unlink()
    with pytest.raises(SpecError, match="no such file"):
        load_spec(path)
