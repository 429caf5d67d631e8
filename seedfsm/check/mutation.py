"""How much an "ok" is worth: weaken the spec in one place, and see whether an invariant objects."""

import ast
import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from attrs import evolve, field, frozen

from seedfsm.check.bounds import DEFAULT_BOUNDS, MAX_STATES, Bounds
from seedfsm.check.cones import Cones, key_of, widest
from seedfsm.check.examples import failed_facts
from seedfsm.check.model import Action, Model, attempt
from seedfsm.check.searches import Searches
from seedfsm.check.space import earliest
from seedfsm.check.verification import violations
from seedfsm.core.choices import branches
from seedfsm.core.state import Record, State
from seedfsm.core.text import word
from seedfsm.spec.loader import spec_from_data
from seedfsm.spec.problems import Key
from seedfsm.spec.resolved import Row, Spec
from seedfsm.spec.terms import Guard, Not, Term, operands, walk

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
        new = spec_from_data(_replaced(old.source, self.key, self.value), self.name, stored=True)
        return evolve(
            new,
            events={**old.events, **new.events},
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
    """The spec with each of its restraints taken away in turn."""
    for name in spec.document.guards:
        value = "false" if _is_only_negated(spec, name) else "true"
        yield Mutant(f"make guard {name} {value}", spec, ("guards", name), value)
    for row in spec.rows():
        yield from _of_row(spec, row)
    for group, permits in spec.document.permits.items():
        for name, text in permits.items():
            yield from _of_permit(spec, ("permits", group, name), text)
    for name in spec.document.interlocks:
        yield Mutant(f"switch off interlock {name}", spec, ("interlocks", name, "when"), "false")
    for name in spec.approvals:
        yield Mutant(f"switch off approval {name}", spec, ("approvals", name, "when"), "false")
    for name, formula in spec.computed.items():
        if isinstance(usual := formula.otherwise, bool):
            key = ("facts", name, "otherwise")
            yield Mutant(f"make fact {name} otherwise {word(not usual)}", spec, key, not usual)
        for value in ("true", "false") if spec.facts[name].kind == "bool" else ():
            yield Mutant(f"make fact {name} {value}", spec, ("facts", name, "from"), value)


def _of_row(spec: Spec, row: Row) -> Iterator[Mutant]:
    key: Key = ("machines", row.machine, "on", row.trigger, row.index)
    place, guards = f"{row.machine}.{row.trigger}[{row.index}]", row.table.if_
    for index, guard in enumerate(guards):
        rest = [*guards[:index], *guards[index + 1 :]]
        yield Mutant(f"drop {guard} from {place}", spec, (*key, "if"), rest)
    if row.after:
        yield Mutant(f"stop the timer of {place}", spec, (*key, "if"), "false")
    ints = {k for m in spec.machines.values() for k, t in m.variables.items() if t.kind == "int"}
    statements = list(map(ast.unparse, _parsed(row.table.set).body))
    for index, each in enumerate(row.assignments):
        if each.place.key in ints and each.place in walk(each.value):  # it spends from a budget
            others = "; ".join([*statements[:index], *statements[index + 1 :]])
            yield Mutant(f"drop {statements[index]} from {place}", spec, (*key, "set"), others)


def _of_permit(spec: Spec, key: Key, text: str) -> Iterator[Mutant]:
    name = ".".join(map(str, key[1:]))
    if text.strip() != "true":
        yield Mutant(f"open permit {name}", spec, key, "true")
    match _parsed(text).body:
        case [ast.Expr(ast.BoolOp(ast.And(), values))]:
            parts = list(map(ast.unparse, values))
            for part in parts:
                others = " and ".join(f"({each})" for each in parts if each != part) or "true"
                yield Mutant(f"drop {part} from permit {name}", spec, key, others)


def _parsed(text: str) -> ast.Module:
    return ast.parse(" ".join(text.split()))


def _is_only_negated(spec: Spec, guard: str) -> bool:
    """To make such a guard true would tighten the spec. An interlock or an approval forbids what
    its `when` says, so there a guard counts as negated."""
    restraints = [each.when for each in spec.interlocks]
    restraints += [each.when for each in spec.approvals.values()]
    uses = {use for term in spec.terms() for use in _uses(term, guard, term in restraints)}
    return uses == {True}


def _uses(term: Term, guard: str, is_negated: bool) -> Iterator[bool]:
    if isinstance(term, Guard) and term.name == guard:
        yield is_negated
    for part in operands(term):
        yield from _uses(part, guard, is_negated != isinstance(term, Not))


def _replaced(data: Any, key: Key, value: object) -> Any:
    if not key:
        return value
    here, rest = key[0], key[1:]
    if isinstance(here, str):
        return {**data, here: _replaced(data.get(here), rest, value)}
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
    original = Searches(Model(spec, bounds), reduce, max_states)
    for mutant in mutants(spec):
        yield _fate(mutant, original, reduce, max_states)


def _fate(mutant: Mutant, original: Searches, reduce: bool, max_states: int) -> Fate:
    if mutant.key[0] == "facts":  # the search tries both values anyway; only examples can tell
        failed = next(failed_facts(mutant.spec), None)
        return (
            Fate(mutant.name, "caught", failed.invariant) if failed else Fate(mutant.name, "missed")
        )
    model = Model(mutant.spec, original.model.extent)
    for limit in (*(n for n in _EARLY_LIMITS if n < max_states), max_states):
        searches = Searches(model, reduce, limit)
        if violation := next(violations(searches), None):
            return Fate(mutant.name, "caught", violation.invariant)
        if searches.complete:
            if not _behaves_like(model, original):
                return Fate(mutant.name, "missed")
            if original.complete:
                return Fate(mutant.name, "same")
    return Fate(mutant.name, "incomplete")


def _behaves_like(mutant: Model, original: Searches) -> bool:
    """Whether each step from each of the original's states has the same result."""
    model, cones = original.model, Cones(original.model.spec, mutant.spec)

    def agree(state: State, action: Action, facts: Record) -> bool:
        ours, theirs = (
            (result.accepted, result.first, result.effects, result.state)
            for each in (model, mutant)
            for result in [attempt(each.spec, state, action.event.name, facts, action.job)]
        )
        return ours == theirs

    for name, event in model.spec.events.items():
        rows = [row for machine in model.spec.machines.values() for row in machine.rows_for(event)]
        written = {key_of(a.place.source, a.place.key) for row in rows for a in row.assignments}
        for cone in widest([cones.around(cones.deciding[name]), *cones.of_event(name)]):
            space = original.space(model.cones.around(cone))
            mask = model.mask_of(cone & (cones.read_by(name) | written))
            for _, states in space.split(space.all, mask):
                code = space.codes[earliest(states)]
                for action in space.model.actions_of(name, space.model.cone):
                    run = functools.partial(agree, model.unpack(code), action)
                    agreed = (ok for _, ok in branches(run, action.choices, {}))
                    if action.outcomes(code) and not all(agreed):
                        return False
    return True
