"""What is no violation and yet is seldom meant: rules that do nothing, and checks of nothing."""

from collections.abc import Iterator

from seedfsm.check.cones import key_of
from seedfsm.check.judge import OF_ORDER, OF_STEPS, bound_steps, broken
from seedfsm.check.logic import is_possible
from seedfsm.check.probe import Probes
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
    if invariant.each_job and not model.packing.jobs:
        return "the spec never has a job"
    if kind in (*OF_STEPS, *OF_ORDER) and not _can_hold(searches, invariant):
        return f"`{'never_refused' if kind == 'never_refused' else 'when'}` never holds"
    if kind not in OF_ORDER and not is_possible(model, broken(invariant)):
        return f"no {'step' if kind in OF_STEPS else 'state'} could break it"
    return None


def _can_hold(searches: Searches, invariant: Invariant) -> bool:
    when = Not(invariant.then) if invariant.kind == "never_refused" else invariant.when
    # With `then = "false"` an invariant forbids a step, so no accepted one is meant to match.
    if invariant.kind == "step" and invariant.then == Const(False):
        return is_possible(searches.model, when)
    probes = Probes(searches.model, when, invariant.each_job)
    for space in map(searches.space, searches.cones_of_steps(invariant, when)):
        seen = set[object]()
        for probe, action, outcome, states in bound_steps(invariant, probes, space):
            for part, _ in space.parts(states, probe.mask):
                if (key := (probe, part, probe.likeness(action, outcome))) not in seen:
                    seen.add(key)
                    if probe.witness(part, action, outcome) is not None:
                        return True
        if not space.complete:
            return True
    return False
