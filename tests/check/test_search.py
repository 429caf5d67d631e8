"""Packing, memory and symmetry change the cost of a search, and nothing else."""

import itertools

import pytest

from seedfsm.check import Bounds, mutants, verify
from seedfsm.check.model import Model
from seedfsm.check.verification import explore
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec
from tests.check import plain
from tests.check.specs import budgets, spec_of

SMALL = Bounds(jobs=1, plugins=1, tests=1, sessions=1)
TWO = Bounds(jobs=2, tests=1, sessions=2)

HOLD = {
    "owned": "each = 'job'\nalways = \"job.desk != 'taken' or job.owner != none\"",
    "born": "each = 'job'\nwhen = \"job.desk == 'unborn'\"\nthen = \"next.job.desk == 'free'\"",
    "counted": "when = \"event == 'shout'\"\nthen = 'next.room.shouts == room.shouts + 1'",
    "targeted": "when = \"event == 'claim'\"\nthen = \"target.desk == 'free' and size <= 2\"",
    "calms": "can_reach = \"room == 'quiet'\"",
    "ends": "each = 'job'\ncan_reach = \"job.desk == 'gone'\"",
}
FAIL = {
    "at_once": "always = \"room == 'loud'\"",
    "focused": "always = \"job.desk != 'gone'\"",
    "papers": "each = 'job'\nalways = 'job.paper == none'",
    "strangers": "always = 'job.owner == none or room.who == none or job.owner == room.who'",
    "never_born": "each = 'job'\nwhen = \"job.desk == 'unborn'\"\nthen = 'false'",
    "uncounted": "when = 'true'\nthen = 'next.room.shouts == room.shouts'",
    "unread_fact": "when = \"event == 'leave'\"\nthen = \"mood == 'calm' or size != 77\"",
    "other_job": "when = \"event == 'visit' and job != none\"\nthen = 'target == job'",
    "other_owner": "when = \"target.desk == 'taken' and job.desk == 'taken'\"\n"
    "then = 'target.owner == job.owner'",
    "new_target": "when = \"event == 'hire'\"\nthen = \"target.desk == 'free'\"",
    "stuck": "can_reach = \"job.desk == 'free'\"",
    "stuck_job": "each = 'job'\ncan_reach = \"job.desk == 'taken'\"",
}


def invariants(claims):
    return "\n".join(f"[invariants.{name}]\n{text}" for name, text in claims.items())


def lengths(report):
    return {each.invariant: len(each.trace) for each in report.violations}


@pytest.mark.slow
def test_seed_has_the_states_that_a_plain_search_finds(seed):
    assert (verify(seed, SMALL, reduce=False).states, {}) == plain.check(seed, SMALL)


@pytest.mark.slow
@pytest.mark.parametrize("follow_jobs", [False, True])
def test_verdicts_and_shortest_traces_are_those_of_a_plain_search(write, follow_jobs):
    claims = {
        k: v for k, v in (HOLD | FAIL).items() if follow_jobs or k not in ("ends", "stuck_job")
    }
    spec = load_spec(write(plain.DESKS, invariants(claims)))
    states, shortest = plain.check(spec, TWO)
    whole, reduced = verify(spec, TWO, reduce=False), verify(spec, TWO)
    assert shortest.keys() == FAIL.keys() & claims.keys()
    assert lengths(whole) == lengths(reduced) == shortest
    assert reduced.states < whole.states == states


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bounds"), [("desks", TWO), ("seed", Bounds(1, 2, 1, 2))])
def test_remembered_outcomes_equal_plain_steps_in_every_state(write, seed, name, bounds):
    spec = seed if name == "seed" else load_spec(write(plain.DESKS))
    model = Model(spec, bounds)
    pack = model.packing.pack
    for code in explore(model, reduce=False).codes:
        state = model.packing.unpack(code)
        assert pack(state) == code
        remembered = [
            (a.event.name, a.job, o.facts, o.refusal, o.first, o.rows, code & o.keep | o.put)
            for a in model.actions
            for o in a.outcomes(code)
        ]
        assert remembered == [
            (a.event.name, a.job, facts, step.refusal, step.first, step.rows, pack(step.state))
            for a in model.actions
            for facts, step in a.steps(state)
        ]


@pytest.mark.parametrize("name", ["desks", "seed"])
def test_reduction_keeps_one_state_of_each_family(write, seed, name):
    model = Model(seed if name == "seed" else load_spec(write(plain.DESKS)), TWO)
    whole, reduced = explore(model, reduce=False), explore(model)
    assert set(map(reduced.canonical, whole.codes)) == set(reduced.codes)


@pytest.mark.slow
def test_reduction_changes_no_verdict_on_mutants_of_seed(seed):
    bounds = Bounds(jobs=2, plugins=2, tests=1, sessions=2)
    for mutant in itertools.islice(mutants(seed), 4, None, 30):
        whole, reduced = verify(mutant.spec, bounds, reduce=False), verify(mutant.spec, bounds)
        assert (lengths(whole), whole.warnings) == (lengths(reduced), reduced.warnings), mutant.name


def test_a_search_that_stops_at_its_limit_is_never_ok(seed):
    needed = verify(seed, SMALL).states
    assert verify(seed, SMALL, max_states=needed).ok
    report = verify(seed, SMALL, max_states=needed - 1)
    assert (report.ok, report.complete, report.violations) == (False, False, ())
    assert str(report).startswith(f"INCOMPLETE: seed: {len(seed.invariants)} invariants")


def test_a_long_search_reports_progress():
    seen = []
    verify(spec_of(budgets(6)[0]), reduce=False, max_states=25_000, progress=seen.append)
    assert seen == [10_000, 20_000]


@pytest.mark.parametrize("value", [0, -1, 7, True, "2"])
def test_a_bound_out_of_range_is_refused(value):
    with pytest.raises(InputError, match="the bound on jobs must be 1 to 6"):
        Bounds(jobs=value)
