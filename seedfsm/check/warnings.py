"""What is no violation and yet is seldom meant: rules that do nothing, and checks of nothing."""

from collections.abc import Iterator

from seedfsm.check.cones import key_of
from seedfsm.check.judge import OF_ORDER, OF_STEPS, Judge, broken
from seedfsm.check.logic import is_possible
from seedfsm.check.searches import Searches
from seedfsm.spec.resolved import Invariant
from seedfsm.spec.terms import Const, Not


def warnings(searches: Searches) -> Iterator[str]:
    spec = searches.model.spec
    if searches.complete:
        yield from _unreachable(searches)
        yield from _dead(searches)
        for invariant in spec.invariants:
            if fault := _emptiness(searches, invariant):
                yield f"empty check: invariants.{invariant.name}: {fault}"
    yield from (f"voice: {problem}" for problem in spec.voice_problems)
    if not spec.invariants:
        yield "the spec has no invariants; they belong in tests/invariants.toml"


def _unreachable(searches: Searches) -> Iterator[str]:
    model = searches.model
    for machine in model.spec.machines.values():
        key = key_of("job" if machine.per_job else "state", machine.name)
        space = searches.space(model.cones.around([key]))
        owners = model.packing.jobs if machine.per_job else [None]
        slots = [model.packing.slots[owner][machine.name] for owner in owners]
        seen = {slot.read(part) for slot in slots for part, _ in space.split(space.all, slot.mask)}
        for leaf in machine.leaves[1:]:
            if leaf not in seen:
                yield f"unreachable state: {machine.name} is never in {leaf}"


def _dead(searches: Searches) -> Iterator[str]:
    legal = (each for space in searches.of_rows() for each in space.legal.values())
    taken = {row for each in legal for outcome, _ in each for row in outcome.rows}
    for row in searches.model.spec.rows():
        if row not in taken:
            yield f"dead row: machines.{row.machine}.on.{row.trigger}[{row.index}] is never taken"


def _emptiness(searches: Searches, invariant: Invariant) -> str | None:
    model, kind = searches.model, invariant.kind
    when = Not(invariant.then) if kind == "never_refused" else invariant.when
    never = f"`{'never_refused' if kind == 'never_refused' else 'when'}` never holds"
    if not is_possible(model, when):
        return never
    if kind not in OF_ORDER and not is_possible(model, broken(invariant)):
        return f"no {'step' if kind in OF_STEPS else 'state'} could break it"
    if invariant.each_job and not model.packing.jobs:
        return "the spec never has a job"
    # With `then = "false"` an invariant forbids a step, so `when` is meant never to hold.
    if kind not in (*OF_STEPS, *OF_ORDER) or invariant.then == Const(False):
        return None
    judge = Judge(model, invariant)
    spaces = map(searches.space, searches.cones_of_steps(invariant, when))
    return None if any(judge.can_hold(each) or not each.complete for each in spaces) else never
