"""What holds of every bundled spec."""

import re

import pytest

from seedfsm.check import Bounds, mutate, verify
from seedfsm.check.model import Model
from seedfsm.check.verification import explore
from seedfsm.engine.teach import lesson_for
from seedfsm.spec.loader import load_spec

NAMES = ["gate", "research-lab", "tdd"]
FORM = ["too_short", "not_approved", "not_asked", "outdated", "from_subagent", "not_the_agents"]
FOREIGN = {
    "gate": r"\b(cycle|observe|execute|verify|condense(?! it)|idle|phase)\b",
    "research-lab": r"PLUGIN-LOCK|TEST-LOCK|JOB-APPROVE-CREATION",
    "tdd": r"\b(phase|job|lock|gmode)\b",
}


@pytest.fixture(scope="module", params=NAMES)
def spec(request):
    return load_spec(request.param)


def test_it_verifies_with_no_dead_row(spec):
    report = verify(spec)
    assert report.ok and not report.warnings, report


def test_every_refusal_that_can_happen_speaks_of_this_spec(spec):
    space = explore(Model(spec, Bounds()))
    refusals = {
        (action.event.name, outcome.refusal)
        for action, outcomes in space.outcomes.items()
        for outcome in outcomes
        if outcome.refusal and (action.event.by, action.event.kind) != ("system", "trigger")
    }
    assert len(refusals) > 20
    for event, refusal in refusals:
        lesson = lesson_for(spec, event, refusal)
        text = f"{lesson.why} {lesson.do} {lesson.expect}"
        assert not re.search(FOREIGN[spec.name], text, re.IGNORECASE), (event, refusal)
        assert set(lesson.try_ or ()) <= spec.events.keys(), (event, refusal)
        assert set(re.findall(r"\{questions\.(\w+)", text)) <= spec.document.questions.keys()
        if spec.events[event].kind == "permit":
            assert lesson != spec.voice.refusals["default"], (event, refusal)


def test_the_voice_has_words_for_every_effect_and_question(spec):
    for name, kind in spec.document.effects.items():
        words = spec.voice.refusals if kind == "refusal" else spec.voice.notices
        assert name in words or kind in ("action", "work"), name
    assert spec.document.questions.keys() <= spec.voice.cover.keys()
    assert set(FORM) <= spec.voice.refusals.keys()


def test_tdd_shares_no_machine_with_seed():
    assert not load_spec("tdd").machines.keys() & load_spec("seed").machines.keys()


@pytest.mark.slow
def test_the_invariants_of_tdd_catch_every_mutant():
    assert {fate.verdict for fate in mutate(load_spec("tdd"))} == {"caught"}
