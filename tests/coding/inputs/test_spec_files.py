"""A spec, its invariants and its voice read like the clean file, or are refused with the cause."""

import pytest

from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec
from tests.coding.inputs.forms import FORMS, NOT_UTF8, UTF8

SPEC, INVARIANTS, VOICE = "spec.toml", "tests/invariants.toml", "voice.toml"
CLEAN = {
    SPEC: 'extends = "seed"\ndescription = "Café"\n[settings]\ndrift_threshold = 5\n'
    '[guards]\nadmission = """phase == \'gmode\'\n  or job.plugin_lock_approval"""\n'
    "[questions.approve_creation]\nmin_words = 50\n",
    INVARIANTS: '[invariants.own]\ndescription = "Café"\ncan_reach = "phase == \'gmode\'"\n',
    VOICE: '[refusals.project_open]\nwhy = """Pas\nau café."""\n',
}


@pytest.fixture
def load(tmp_path):
    def load(changed=None):
        (tmp_path / "tests").mkdir(exist_ok=True)
        for name, text in CLEAN.items():
            (tmp_path / name).write_bytes((changed or {}).get(name, text.encode()))
        return load_spec(tmp_path / SPEC)

    return load


@pytest.mark.parametrize("form", UTF8)
def test_utf8_reads_like_the_clean_files(load, form):
    spec = load({name: FORMS[form](text) for name, text in CLEAN.items()})
    assert spec.digest() == load().digest()
    assert spec.document.settings["drift_threshold"] == 5
    assert spec.voice.refusals["project_open"].why == "Pas\nau café."


@pytest.mark.parametrize("form", NOT_UTF8)
@pytest.mark.parametrize("name", [SPEC, INVARIANTS])
def test_another_encoding_is_refused(load, name, form):
    with pytest.raises(InputError, match=rf"{name}: is not UTF-8 .*save it as UTF-8"):
        load({name: FORMS[form](CLEAN[name])})


@pytest.mark.parametrize("form", NOT_UTF8)
def test_a_voice_in_another_encoding_is_left_out_with_the_cause(load, form):
    spec = load({VOICE: FORMS[form](CLEAN[VOICE])})
    assert "save it as UTF-8" in str(spec.voice_problems)
    assert spec.voice == load_spec("seed").voice


@pytest.mark.parametrize(
    ("name", "clean", "typed", "cause"),
    [
        (SPEC, "= 5\n", '= "5"\n', "drift_threshold: expected .* found '5'"),
        (SPEC, "= 5\n", "= 5.0\n", "drift_threshold: expected .* found 5.0"),
        (SPEC, "= 50", '= "50"', "min_words: expected a whole number, found '50'"),
        (SPEC, '"seed"', '"Seed"', "unknown spec 'Seed'; the nearest is 'seed'"),
        (SPEC, '"seed"', "“seed”", "line 1"),
        (SPEC, "extends", "Extends", "Extends"),
        (SPEC, "[settings]", "[Settings]", "the nearest is 'settings'"),
        (SPEC, "drift_threshold", "Drift_Threshold", "Drift_Threshold"),
        (SPEC, "admission", "Admission", "Admission"),
        (SPEC, "'gmode'", "'GMode'", "GMode"),
        (INVARIANTS, "can_reach", "Can_Reach", "the nearest is 'can_reach'"),
        (INVARIANTS, "[invariants", "[Invariants", "the nearest is 'invariants'"),
    ],
)
def test_a_slip_in_typing_is_named(load, name, clean, typed, cause):
    with pytest.raises(InputError, match=cause):
        load({name: CLEAN[name].replace(clean, typed).encode()})


def test_a_slip_in_a_voice_is_named(load):
    spec = load({VOICE: CLEAN[VOICE].replace("why", "Why").encode()})
    assert "Why" in str(spec.voice_problems)
