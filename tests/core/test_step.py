import copy

import pytest

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.evaluate import View, function
from seedfsm.core.plan import Refusal
from seedfsm.core.state import State, adapt, initial_state, pending_work
from seedfsm.core.step import step
from seedfsm.errors import InputError
from seedfsm.spec.terms import Const, Performs
from tests.core.walks import CONDENSE, FACTS, OBSERVE, OPEN, after
from tests.spec.files import DOOR, SEED, load


@pytest.mark.parametrize(
    ("events", "event", "facts", "refusal"),
    [
        ("", "advance", {}, ("guard", "job_focused")),
        ("", "retest", {}, ("state", "phase")),
        ("", "park_job", {}, ("state", "status")),
        ("", "focus_job", {}, ("job", "no_such_job")),
        ("", "write.hidden", {}, ("guard", "write.hidden")),
        ("", "unlock_plugin", {}, ("guard", "admission")),
        ("enter_gmode", "unlock_plugin", {"drift": 10}, ("guard", "history_fresh")),
        ("enter_gmode", "write.notes", {"words": 2001}, ("guard", "notes_fit")),
        (OPEN, "write.project", {"plugin": None, "subagent": True}, "subagents_stay_inside"),
        (OPEN, "exit_gmode", {"session": "other"}, "anothers_lock"),
        (OPEN + " close_lock", "write.code", {}, "busy"),
        ("seal_differs", "advance", {}, "breach"),
    ],
)
def test_a_refusal_names_its_cause_and_moves_nothing(seed, events, event, facts, refusal):
    state = after(seed, events)
    result = step(seed, state, event, FACTS | facts)
    cause = ("interlock", refusal) if isinstance(refusal, str) else refusal
    assert result.refusal == Refusal(*cause)
    assert (result.state, result.effects, result.first, result.accepted) == (state, (), None, False)


def test_all_machines_move_at_once_and_the_old_state_is_kept(seed):
    state = after(seed, CONDENSE)
    before = copy.deepcopy(state)
    result = step(seed, state, "complete_job")
    assert (result.state["phase"], result.state.job) == ("idle", None)
    assert result.state.jobs["1"]["status"] == "completed"
    assert [row.machine for row in result.rows] == ["phase", "status"]
    assert state == before


def test_a_new_job_takes_the_next_id_and_an_argument_picks_one(seed):
    state = after(seed, CONDENSE + " approve_creation advance")
    assert (state["job"], state.jobs["2"]["plugin_lock_approval"]) == ("1", "raised")
    assert step(seed, state, "focus_job", job="3").refusal.kind == "job"
    state = step(seed, state, "focus_job", job="2").state
    assert (state.job["id"], state.job["status"], state.job["cycle"]) == ("2", "active", 0)
    assert (state.jobs["1"]["status"], state.jobs["1"]["cycle"]) == ("active", 1)


def test_back_returns_to_the_leaf_that_was_interrupted(seed):
    assert after(seed, OBSERVE + " advance enter_gmode exit_gmode") == after(
        seed, OBSERVE + " advance"
    )
    tested = after(seed, OPEN + " unlock_test close_lock tests_passed changed_again")
    assert (tested["lock"], tested["lock.back"]) == ("editing_test", None)


def test_the_first_state_clears_a_machines_variables(seed):
    assert after(seed, OPEN + " unlock_test discard_lock reverted") == after(seed, "enter_gmode")


def test_work_is_a_state_and_begins_as_an_effect(seed):
    state = after(seed, OPEN)
    result = step(seed, state, "close_lock", FACTS)
    assert (pending_work(seed, state), pending_work(seed, result.state)) == (None, "run_tests")
    view = View.of(state, FACTS)
    view.effects = result.effects
    assert function(Performs("run_tests"))(view) and not function(Performs("seal"))(view)


def test_a_first_moves_nothing_and_comes_only_for_a_legal_event(seed):
    state = after(seed, OPEN)
    result = step(seed, state, "exit_gmode", FACTS)
    assert (result.first, result.state, result.accepted) == ("safe_lock", state, False)
    assert step(seed, state, "advance", FACTS).first is None


def test_two_enabled_rows_are_a_refusal():
    rows = '[{ from = "cycle", to = "idle" }, { from = "observe", to = "plan" }]'
    spec = load(f"{SEED}machines.phase.on.bail = {rows}")
    assert step(spec, after(spec, OBSERVE), "bail").refusal == Refusal("overlap", "phase")


def test_a_job_that_is_focused_exists_and_changes_to_no_job_go_nowhere():
    spec = load(
        SEED
        + """
        triggers.agent = { start = { target = "new" }, count = {} }
        machines.phase.on.start = { from = "idle", set = "job = target" }
        machines.phase.on.count = { from = "idle", set = "job.cycle += 1" }
        """
    )
    assert after(spec, "count") == initial_state(spec)
    assert after(spec, "count start count").job["cycle"] == 1


def test_facts_are_read_on_demand_and_a_missing_one_is_named(seed):
    assert step(seed, initial_state(seed), "unlock_plugin").refusal.name == "admission"
    missing = step(seed, after(seed, "enter_gmode"), "unlock_plugin")
    assert missing.refusal == Refusal("fact", "plugin")
    with pytest.raises(KeyError, match="phase"):
        step(seed, State({"job": None}, {}), "retest")


def test_an_unknown_event_is_an_input_error(seed):
    with pytest.raises(InputError, match="unknown event 'advanse'; the nearest is 'advance'"):
        step(seed, initial_state(seed), "advanse")


def test_text_in_a_term_stays_text():
    text = "') or __import__('os') or ('\n"
    assert function(Const(text))(None) == text


def test_a_state_is_adapted_to_a_spec_with_more_machines(seed):
    spec = load(SEED + 'machines.review = { per = "job", states = ["due"] }\n' + DOOR)
    state = adapt(spec, after(seed, OBSERVE))
    assert (state["door"], state["phase"], state.job["review"]) == ("shut", "observe", "due")
    assert adapt(seed, state) == state


@pytest.mark.parametrize("key", ["phase", "phase.back"])
def test_a_spec_that_lacks_the_current_state_is_refused(seed, key):
    with pytest.raises(InputError, match="lacks the current state: phase is in 'review'"):
        adapt(seed, State({**initial_state(seed).values, key: "review"}, {}))


def test_domains_hold_the_names_in_use_a_fresh_one_and_both_sides_of_each_limit(seed):
    choices = domains(seed, names_in(seed, after(seed, OPEN)))
    assert choices["plugin"] == ["a", "<plugin>", None]
    assert {0, 9, 10, 11} <= set(choices["drift"])
    assert (choices["changed"], choices["head"]) == ([False, True], [None])


def test_branches_cover_only_the_facts_that_are_read():
    choices = dict.fromkeys("abcd", (False, True))
    found = list(
        branches(lambda facts: facts["a"] and facts["b"] and facts["c"], choices, {"b": 1})
    )
    assert found == [
        ({"a": False, "b": 1}, False),
        ({"a": True, "b": 1, "c": False}, False),
        ({"a": True, "b": 1, "c": True}, True),
    ]


def test_an_optional_argument_may_be_left_out(seed):
    assert after(seed, f"{OPEN} close_lock")["lock.message"] is None
    assert after(seed, f"{OPEN} close_lock", message="Mend it")["lock.message"] == "Mend it"
