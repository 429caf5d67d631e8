"""`.seedfsm/` is a plugin like the others, and the spec in force is the sealed one."""

import shutil

import pytest

from tests.repo import BODY, HOOK

SPEC = ".seedfsm/spec.toml"
WEAK = 'extends = "seed"\n[guards]\nadmission = "true"\n'
HARMLESS = 'extends = "seed"\n[questions.enter_gmode]\nmin_words = 3\n'


@pytest.mark.slow
def test_weakening_the_gate_cannot_close_and_the_old_spec_stays(repo):
    repo.unlock("seedfsm")
    repo.write(SPEC, WEAK)
    assert repo.may_write(".seedfsm/tests/invariants.toml").denied
    assert "an_open_lock_is_authorised" in repo.fire("close_lock").reason
    assert repo.fire("exit_gmode")
    assert "admission" in repo.ask("[PLUGIN-LOCK] a" + BODY).reason and repo.text(SPEC) != WEAK


@pytest.mark.slow
def test_gutting_the_suite_does_not_help(repo):
    repo.unlock("seedfsm")
    repo.write(SPEC, WEAK)
    repo.approve("[TEST-LOCK] test-spec.sh")
    repo.write(".seedfsm/tests/test-spec.sh", "true\n")
    assert repo.fire("close_lock").cause == "cannot_seal"
    assert not repo.fire("exit_gmode") and repo.status["lock"]


@pytest.mark.slow
def test_a_harmless_change_takes_effect_once_it_has_passed(repo):
    repo.unlock("seedfsm")
    repo.write(SPEC, HARMLESS)
    assert repo.governor.spec.document.questions["enter_gmode"].min_words == 100
    assert repo.fire("close_lock") and repo.fire("exit_gmode")
    assert not repo.ask("[GMODE] three words suffice").denied
    assert repo.committed() == [SPEC] and repo.cli("replay").returncode == 0
    assert "verified before" in repo.cli("verify", "--once").stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WEAK, "an_open_lock_is_authorised"),
        ("not toml", "spec.toml"),
        ('extends = "../src/rules.toml"\n', "plain files in .seedfsm/"),
        ('extends = "gate"\n', "spec"),
    ],
)
@pytest.mark.slow
def test_an_unsound_spec_is_sealed_by_no_route(repo, text, cause):
    digest = repo.status["spec"]
    repo.put("src/rules.toml", 'extends = "seed"\n')
    repo.put(SPEC, text)
    repo.commit("Arrive through history")
    assert "breach" in repo.prompt().notice
    done = repo.cli("accept")
    assert done.returncode == 1 and cause in done.stderr
    assert repo.status["spec"] == digest and repo.status["breach"] == [SPEC]


@pytest.mark.parametrize(("text", "cause"), [(WEAK, "an_open_lock"), ("", "must guard itself")])
def test_init_refuses_an_unsound_spec(ungoverned, text, cause):
    ungoverned.put(SPEC, text)
    done = ungoverned.cli("init")
    assert done.returncode == 2 and cause in done.stderr
    assert not (ungoverned.root / ".claude/settings.local.json").exists()


@pytest.mark.slow
def test_a_spec_that_lacks_the_current_state_is_not_sealed(ungoverned):
    extra = 'extends = "seed"\n[triggers.agent]\nflip = {}\n'
    extra += '[machines.mood]\nstates = ["calm", "%s"]\non.flip = { from = "calm", to = "%s" }\n'
    ungoverned.put(SPEC, extra % ("keen", "keen"))
    assert ungoverned.init().fire("flip")
    ungoverned.put(SPEC, extra % ("eager", "eager"))
    assert "lacks the current state" in ungoverned.cli("accept").stderr


def test_removing_the_rules_removes_nothing_from_force(repo):
    shutil.rmtree(repo.root / ".seedfsm")
    assert repo.may_write(HOOK).denied and SPEC in repo.after().notice
    assert repo.fire("restore") and (repo.root / SPEC).exists()


@pytest.mark.parametrize(
    "voice",
    ["[broken", "[refusals]\ndefault = 3\n", '[briefing.x]\nsay = "x"\nwhen = "nonsense"\n'],
)
def test_a_broken_voice_changes_no_verdict(repo, voice):
    repo.put(".seedfsm/voice.toml", voice)
    assert "plugin code" in repo.go_to("execute").may_write(HOOK).reason
    assert not repo.may_write("src/a.py").denied


def test_a_voice_changes_words_at_once(repo):
    repo.go_to("condense").write(
        ".seedfsm/voice.toml", '[refusals."write.code"]\nwhy = "Hands off in {phase}."\n'
    )
    assert "WHY: Hands off in condense." in repo.may_write(HOOK).reason
