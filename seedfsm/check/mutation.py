"""How much an "ok" is worth: weaken the spec in one place, and see whether an invariant objects."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from attrs import evolve, field, frozen

from seedfsm.check.bounds import DEFAULT_BOUNDS, MAX_STATES, Bounds
from seedfsm.check.model import Model
from seedfsm.check.space import Space, earliest
from seedfsm.check.verification import explore, violations
from seedfsm.core.choices import branches
from seedfsm.core.state import Record, State
from seedfsm.core.step import step
from seedfsm.spec.loader import spec_from_data
from seedfsm.spec.problems import Key
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Const, Guard, Not, walk

# Most mutants fail within a few steps of the start, so small searches come first.
_EARLY_LIMITS = (60, 600)


@frozen(slots=False)
class Mutant:
    """`original` with the value at `key` replaced. It keeps the original's invariants."""

    name: str
    original: Spec = field(repr=False)
    key: Key
    value: object

    @functools.cached_property
    def spec(self) -> Spec:
        old = self.original
        new = spec_from_data(_replaced(old.source, self.key, self.value), self.name)
        return evolve(
            new,
            invariants=old.invariants,
            examples=old.examples,
            invariants_source=old.invariants_source,
        )


@frozen
class Fate:
    """A mutant is the "same" if no reachable step tells it from the original."""

    mutant: str
    verdict: Literal["caught", "same", "missed", "incomplete"]
    invariant: str | None = None

    @property
    def ok(self) -> bool:
        return self.verdict in ("caught", "same")


def mutants(spec: Spec) -> Iterator[Mutant]:
    """Each guard dropped, everywhere and from each row; each permit opened; each interlock off."""
    for name in spec.document.guards:
        value = "false" if _is_only_negated(spec, name) else "true"
        yield Mutant(f"make guard {name} {value}", spec, ("guards", name), value)
    for rule in spec.rows():
        row: Key = ("machines", rule.machine, "on", rule.trigger, rule.index, "if")
        for index, guard in enumerate(rule.table.if_):
            rest = [*rule.table.if_[:index], *rule.table.if_[index + 1 :]]
            name = f"drop {guard} from {rule.machine}.{rule.trigger}[{rule.index}]"
            yield Mutant(name, spec, row, rest)
    for event in spec.events.values():
        key: Key = ("permits", *event.name.split("."))
        tests = [check.test for check in event.checks]
        if tests and tests != [Const(True)]:
            yield Mutant(f"open permit {event.name}", spec, key, "true")
        guards = [test.name for test in tests if isinstance(test, Guard)]
        if len(guards) == len(tests) > 1:
            for guard in guards:
                others = " and ".join(each for each in guards if each != guard) or "true"
                yield Mutant(f"drop {guard} from permit {event.name}", spec, key, others)
    for name in spec.document.interlocks:
        yield Mutant(f"switch off interlock {name}", spec, ("interlocks", name, "when"), "false")


def _is_only_negated(spec: Spec, guard: str) -> bool:
    """To make such a guard true would tighten the spec."""
    parts = [part for term in spec.terms() for part in walk(term)]
    negated = [part.body for part in parts if isinstance(part, Not)]
    uses, negations = (
        sum(isinstance(term, Guard) and term.name == guard for term in terms)
        for terms in (parts, negated)
    )
    return uses == negations > 0


def _replaced(data: Any, key: Key, value: object) -> Any:
    if not key:
        return value
    here, rest = key[0], key[1:]
    if isinstance(here, str):
        return {**data, here: _replaced(data[here], rest, value)}
    rows = [data] if isinstance(data, Mapping) else data  # one row may be written without a list
    return [_replaced(row, rest, value) if n == here else row for n, row in enumerate(rows)]


def mutate(
    spec: Spec,
    bounds: Bounds = DEFAULT_BOUNDS,
    *,
    reduce: bool = True,
    max_states: int = MAX_STATES,
) -> Iterator[Fate]:
    """The fate of each mutant in turn. Verify the spec first: if it fails, so do its mutants."""
    original = explore(Model(spec, bounds), reduce, max_states)
    for mutant in mutants(spec):
        yield _fate(mutant, original, reduce, max_states)


def _fate(mutant: Mutant, original: Space, reduce: bool, max_states: int) -> Fate:
    model = Model(mutant.spec, original.model.bounds)
    for limit in (*(n for n in _EARLY_LIMITS if n < max_states), max_states):
        space = explore(model, reduce, limit)
        if violation := next(violations(space), None):
            return Fate(mutant.name, "caught", violation.invariant)
        if space.complete and original.complete:
            return Fate(mutant.name, "same" if _behaves_like(model, original) else "missed")
    return Fate(mutant.name, "incomplete")


def _behaves_like(mutant: Model, original: Space) -> bool:
    """Only conditions differ, so two steps that take the same rows have the same result."""
    model = original.model

    def agree(state: State, event: str, job: str | None, facts: Record) -> bool:
        ours, theirs = (
            (result.accepted, result.first, [(rule.machine, rule.index) for rule in result.rows])
            for result in (step(each.spec, state, event, facts, job) for each in (model, mutant))
        )
        return ours == theirs

    for ours, theirs in zip(model.actions, mutant.actions, strict=True):
        for _, states in original.split(original.all, ours.mask | theirs.mask):
            code = original.codes[earliest(states)]
            run = functools.partial(agree, model.unpack(code), ours.event.name, ours.job)
            if ours.outcomes(code) and not all(ok for _, ok in branches(run, model.choices, {})):
                return False
    return True
