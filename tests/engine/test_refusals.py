import pytest

from seedfsm.core.step import step
from seedfsm.engine.moves import Offer, offers
from seedfsm.engine.teach import briefing, explain, fill, spell
from tests.core.walks import CONDENSE, FACTS, OBSERVE, OPEN, after
from tests.spec.files import DOOR, SEED, load

WALKS = ["", OBSERVE, CONDENSE, OPEN, OPEN + " close_lock", "seal_differs", "human_prompt park_job"]
UNNAMED = FACTS | {"plugin": None, "file": None}
UNDER_A_LOCK = dict.fromkeys(["close_lock", "discard_lock", "unlock_test"])


def refusal(spec, events, event, **details):
    state = after(spec, events)
    return explain(spec, state, event, step(spec, state, event, FACTS).refusal, FACTS, details)


@pytest.mark.parametrize("events", WALKS)
def test_every_refusal_has_three_parts_and_names_its_cause(seed, events):
    state = after(seed, events)
    for event in seed.events:
        if cause := step(seed, state, event, FACTS).refusal:
            head, rest = refusal(seed, events, event).split("\nWHY: ")
            why, rest = rest.split("\nWHAT TO DO:")
            advice, expected = rest.split("\nEXPECTED STATE: ")
            assert event in head and cause.name in head
            assert why and advice and expected


def test_the_gate_names_both_routes_and_offers_those_that_work(seed):
    why, advice = refusal(seed, "", "unlock_plugin", subject="a").split("WHAT TO DO")
    assert why.startswith("seedfsm refused unlock_plugin a [guard: admission]")
    assert "[GMODE]" in why and "[JOB-APPROVE-PLUGIN]" in why
    assert "ask `[GMODE]` (100+ words)" in advice and "[JOB-APPROVE-PLUGIN]" not in advice
    assert "ask `[JOB-APPROVE-PLUGIN]`" in refusal(seed, OBSERVE, "unlock_plugin")


def test_a_lesson_can_offer_no_moves(seed):
    state, facts = after(seed, "enter_gmode"), FACTS | {"drift": 10}
    cause = step(seed, state, "unlock_plugin", facts).refusal
    text = explain(seed, state, "unlock_plugin", cause, facts, {"plugin": "a"})
    assert "historian-a" in text and "\n- " not in text


@pytest.mark.parametrize(
    ("events", "facts", "expected"),
    [
        ("", FACTS, {"enter_gmode": None}),
        ("seal_differs", FACTS, {"restore": None, "enter_gmode": None}),
        ("human_prompt park_job", FACTS, {"focus_job": "1", "enter_gmode": None}),
        ("enter_gmode", FACTS, {"exit_gmode": None, "unlock_plugin": "a"}),
        ("enter_gmode", FACTS | {"drift": 10}, {"exit_gmode": None}),
        ("enter_gmode", UNNAMED, {"exit_gmode": None, "unlock_plugin": None}),
        (OPEN, UNNAMED | {"has_tests": True}, UNDER_A_LOCK | {"exit_gmode": None}),
        (OPEN, UNNAMED | {"has_tests": False}, UNDER_A_LOCK | {"review_plugin": None}),
        (OPEN, UNNAMED | {"session": "other"}, {"unlock_plugin": None}),
    ],
)
def test_the_moves_offered_are_the_agents_legal_ones(seed, events, facts, expected):
    found = offers(seed, after(seed, events), facts)
    assert {offer.event: offer.argument for offer in found} == expected


def test_a_briefing_gives_phase_job_lock_and_moves(seed):
    text = briefing(seed, after(seed, OBSERVE + " approve_plugin unlock_plugin"), FACTS)
    for part in ["Phase observe", '"Fix it", cycle 1', "lock on a", "`seedfsm fire close_lock`"]:
        assert part in text


def test_what_an_agent_named_stays_text(seed):
    state = after(seed, "human_prompt", name="{phase}\n\x1b[2J")
    assert fill("{job.name}", seed, state, {}) == "{phase}\\n\\x1b[2J"
    assert spell(seed, Offer("focus_job", "1; rm")) == "run `seedfsm fire focus_job '1; rm'`"


def test_a_spec_without_a_voice_still_teaches():
    spec = load(DOOR)
    state = step(spec, after(spec, ""), "push", {"key": True}).state
    text = explain(spec, state, "push", step(spec, state, "push").refusal, {}, {})
    assert text.splitlines()[1:] == [
        "WHY: push is not legal now.",
        "WHAT TO DO: No move helps from here. Tell the operator.",
        "EXPECTED STATE: One that allows it. Now: door is ajar.",
    ]


def test_a_voice_overrides_words_key_by_key():
    spec = load(SEED, {"voice.toml": 'refusals.admission.why = "Pas en {phase}, désolé."'})
    text = refusal(spec, "", "unlock_plugin")
    assert "WHY: Pas en idle, désolé." in text and "[GMODE]" in text


@pytest.mark.parametrize(
    ("voice", "is_reported"),
    [
        ("not toml", True),
        (b"\xff\xfe", True),
        ("refusals.admission.why = 3", True),
        ('briefing.phase.when = "nonsense"', True),
        ('guards.admission = "true"', True),
        (
            'refusals.admission = { why = "{0} {job.__class__} {", try = ["nothing", "born"] }',
            False,
        ),
        ("refusals = false\nbriefing = false", False),
    ],
)
def test_a_broken_voice_changes_no_verdict(seed, voice, is_reported):
    spec = load(SEED, {"voice.toml": voice})
    assert {problem.file for problem in spec.voice_problems} == (
        {"/specs/voice.toml"} if is_reported else set()
    )
    for state in (after(seed, events) for events in WALKS):
        for event in seed.events:
            ours, theirs = (step(each, state, event, FACTS) for each in (spec, seed))
            assert (ours.state, ours.refusal, ours.first) == (
                theirs.state,
                theirs.refusal,
                theirs.first,
            )
    assert "ask `[GMODE]`" in refusal(spec, "", "unlock_plugin")
