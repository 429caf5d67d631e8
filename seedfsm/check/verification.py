"""From a spec to a report."""

from collections.abc import Iterable, Iterator

from seedfsm.check.bounds import DEFAULT_BOUNDS, MAX_STATES, Bounds
from seedfsm.check.claims import Failure, Judge, separate_work
from seedfsm.check.examples import count_examples, failed_examples
from seedfsm.check.model import Model
from seedfsm.check.report import OVERLAP, Report, TraceStep, Violation
from seedfsm.check.space import Census, Progress, Space, earliest
from seedfsm.check.symmetry import Symmetry
from seedfsm.core.state import State, initial_state
from seedfsm.core.step import step
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.spec.resolved import Row


def verify(
    spec: SpecSource,
    bounds: Bounds = DEFAULT_BOUNDS,
    *,
    reduce: bool = True,
    max_states: int = MAX_STATES,
    progress: Progress | None = None,
) -> Report:
    """Try every event in every reachable state, and check the spec's invariants and examples.

    With `reduce`, states that differ only in names count as one. `progress` is told the number of
    states found, every so often. A search that passes `max_states` stops, and is never `ok`.
    """
    spec = as_spec(spec)
    space = explore(Model(spec, bounds), reduce, max_states, progress)
    warnings = [*_unreachable(space), *_dead(space)] if space.complete else []
    warnings += [f"voice: {problem}" for problem in spec.voice_problems]
    if not spec.invariants:
        warnings.append("the spec has no invariants; they belong in tests/invariants.toml")
    return Report(
        spec=spec.name,
        bounds=bounds,
        states=len(space.codes),
        reduced=reduce,
        complete=space.complete,
        invariants=tuple(claim.name for claim in spec.invariants),
        examples=count_examples(spec),
        violations=(
            *sorted(violations(space), key=lambda each: len(each.trace)),
            *failed_examples(spec),
        ),
        warnings=tuple(warnings),
    )


def explore(
    model: Model,
    reduce: bool = True,
    max_states: int = MAX_STATES,
    progress: Progress | None = None,
) -> Space:
    # To follow one job along a path, it has to keep its id.
    follows_a_job = any(c.kind == "can_reach" and c.each_job for c in model.spec.invariants)
    canonical = Symmetry(model.packing, jobs=not follows_a_job).canonical if reduce else int
    return Space(model, canonical, max_states, progress)


def violations(space: Space) -> Iterator[Violation]:
    """The nearest violation of each invariant, and the nearest overlap of rows."""
    for claim in (*space.model.spec.invariants, *separate_work(space.model.spec)):
        if claim.kind == "can_reach" and not space.complete:
            continue  # the way there may lie among the states that were not explored
        judge = Judge(space.model, claim)
        if failure := _nearest(judge.failures(space)):
            trace = _trace(space, failure, judge)
            yield Violation(claim.name, claim.kind, claim.text, claim.description, trace)
    if failure := _nearest(_Overlaps.failures(space)):
        trace = _trace(space, failure, _Overlaps())
        rule = f"a machine has several enabled rows for {trace[-1].event}, so it is refused"
        yield Violation(OVERLAP, "overlap", rule, trace=trace)


class _Overlaps:
    @staticmethod
    def failures(census: Census) -> Iterator[Failure]:
        for action, outcomes in census.outcomes.items():
            for outcome, states in outcomes.items():
                if outcome.refusal and outcome.refusal.kind == "overlap":
                    yield Failure(states, action, outcome.facts)


def _nearest(failures: Iterable[Failure]) -> Failure | None:
    return min(failures, key=lambda each: earliest(each.states), default=None)


def _trace(space: Space, failure: Failure, judge: Judge | _Overlaps) -> tuple[TraceStep, ...]:
    """Symmetry renames as it goes, so the path is walked again with names that stay the same."""
    model, trace = space.model, []
    state = initial_state(model.spec)
    for code in space.path(failure.states):
        here = model.packing.pack(state)
        action, facts = next(
            (action, outcome.facts)
            for action in model.actions
            for outcome in action.outcomes(here)
            if space.canonical(here & outcome.keep | outcome.put) == code
        )
        trace.append(_take(state, Failure(0, action, facts)))
        state = trace[-1].state
    if failure.action is not None:
        last = next(judge.failures(Census(model, [model.packing.pack(state)])))
        trace.append(_take(state, last))
    return tuple(trace)


def _take(state: State, how: Failure) -> TraceStep:
    assert how.action is not None and how.facts is not None
    event, job = how.action.event, how.action.job
    result = step(how.action.model.spec, state, event.name, how.facts, job)
    return TraceStep(event.name, event.by, dict(how.facts), job, state, result)


def _unreachable(space: Space) -> Iterator[str]:
    packing = space.model.packing
    for chart in space.model.spec.machines.values():
        owners = packing.jobs if chart.per_job else [None]
        slots = [packing.slots[owner][chart.name] for owner in owners]
        seen = {slot.read(part) for slot in slots for part, _ in space.split(space.all, slot.mask)}
        for leaf in chart.leaves[1:]:
            if leaf not in seen:
                yield f"unreachable state: {chart.name} is never in {leaf}"


def _dead(space: Space) -> Iterator[str]:
    taken: set[Row] = {
        rule for each in space.legal.values() for outcome, _ in each for rule in outcome.rows
    }
    for rule in space.model.spec.rows():
        if rule not in taken:
            row = f"machines.{rule.machine}.on.{rule.trigger}[{rule.index}]"
            yield f"dead row: {row} is never taken"
