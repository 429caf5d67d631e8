"""The steps on which two specs disagree, each with a shortest way there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from attrs import evolve

from seedfsm.check.diff.change import Change, Kind, Trial
from seedfsm.check.diff.product import ABSENT, FREE, Pair, Product, Twin
from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.packing import Slot
from seedfsm.check.report import TraceStep
from seedfsm.check.space import Census, Space, States
from seedfsm.core.state import Record, State, initial_state
from seedfsm.core.step import Step

Key = tuple[Kind, str]  # and what exactly differs, free of names and job ids


def disagreements(trial: Trial, spaces: Iterable[Space]) -> Iterator[Change]:
    """`spaces` are of products that between them show all that the trial can do."""
    told, seen = set(), set()
    for space in spaces:
        product = space.model
        assert isinstance(product, Product)
        twins = list(product.twins(trial.old, trial.new))
        found: dict[Key, States] = defaultdict(int)
        legal = [0, 0]  # the states in which the old spec lets it through, and the new
        for twin in twins:
            for pair, states in _pairs(space, twin).items():
                for side, outcome in enumerate(pair):
                    legal[side] |= states if outcome.refusal is None else 0
                for key, some in _judge(space, twin, pair, states):
                    found[key] |= some
        for key in [key for key in found if key not in seen]:
            seen.add(key)
            side, direct = int(key[0] != "refused"), found[key] & ~_astray(product, space)
            old, new, trace = _tell(product, space, twins, key, direct or found[key])
            where = dict(_where(product, space, side, direct, legal[side])) if direct else {}
            if (key[0], old, new) not in told:
                told.add((key[0], old, new))
                about = key[0], trial.topic, trial.subject
                yield Change(*about, old, new, where, trace, indirect=not direct)


def _astray(product: Product, space: Space) -> States:
    """The states in which the two specs hold different values."""
    astray = 0
    for old, new in product.counterparts():
        for part, states in space.split(space.all, old.mask | new.mask):
            astray |= states if _differ(old, new, part) else 0
    return astray


def _pairs(census: Census, twin: Twin) -> dict[Pair, States]:
    sources: dict[Pair, States] = defaultdict(int)
    for part, states in census.split(census.all, twin.mask):
        for pair in twin.pairs(part):
            sources[pair] |= states
    return sources


def _judge(census: Census, twin: Twin, pair: Pair, states: States) -> Iterator[tuple[Key, States]]:
    old, new = pair
    if old.refusal and new.refusal:
        return
    if old.refusal or new.refusal:
        yield ("permitted" if old.refusal else "refused", ""), states
    elif old.first != new.first:
        yield ("changed" if new.first else "permitted", f"first {old.first} {new.first}"), states
    elif old.accepted and twin.old and twin.new:
        before, after = twin.old.event.by, twin.new.event.by
        if before != after:
            # The most that a step can need is the operator, and the least is the agent.
            looser = after == "agent" or before == "operator"
            yield ("permitted" if looser else "refused", "by"), states
        if sorted(old.effects) != sorted(new.effects):
            kind = _of_effects(twin.product, pair)
            yield (kind, f"effects {old.effects} {new.effects}"), states
        # Actions and work act on what a text holds, and no invariant can see it.
        if unseen := _unpacked_writes(twin.product, pair, "text"):
            yield ("permitted", f"sets {unseen}"), states
        if unseen := _unpacked_writes(twin.product, pair, "counter"):
            yield ("changed", f"sets {unseen}"), states
        if moved := _parted(census, twin.product, pair, states):
            yield ("changed", "state"), moved


def _of_effects(product: Product, pair: Pair) -> Kind:
    """Nothing says which actions are harmless to add or to drop, so each counts as a permission."""
    stops, deeds = [], []
    for model, outcome in zip((product.old, product.new), pair, strict=True):
        kinds = {name: model.spec.document.effects[name] for name in outcome.effects}
        stops.append("refusal" in kinds.values())
        deeds.append({name for name, kind in kinds.items() if kind in ("action", "work")})
    if deeds[0] != deeds[1] or stops == [True, False]:
        return "permitted"
    return "refused" if stops == [False, True] else "changed"


def _unpacked_writes(product: Product, pair: Pair, kind: str) -> str:
    """The texts or the counters that the two steps set differently. A code does not hold them."""
    kept = [
        {
            key
            for machine in model.spec.machines.values()
            for key, type_ in machine.variables.items()
            if type_.kind == kind
        }
        for model in (product.old, product.new)
    ]
    old, new = (
        {a for row in outcome.rows for a in row.assignments if a.place.key in kept[0] & kept[1]}
        for outcome in pair
    )
    return ", ".join(sorted({assignment.place.key for assignment in old ^ new}))


def _parted(census: Census, product: Product, pair: Pair, states: States) -> States:
    """The states in which a value that both specs agreed on comes to differ."""
    keep, put = product.change(pair)
    parted = 0
    for old, new in product.counterparts():
        mask = old.mask | new.mask
        if mask & ~keep and (mask & keep or old.read(put) != new.read(put)):
            for part, some in census.split(states, mask):
                if old.read(part) == new.read(part) and _differ(old, new, part & keep | put):
                    parted |= some
    return parted


def _differ(old: Slot, new: Slot, code: int) -> bool:
    """A state that has only been given another name is told by what follows, not by its name."""
    was, now = old.read(code), new.read(code)
    return was != now and (was in new.values or now in old.values)


def _where(
    product: Product, space: Space, side: int, states: States, legal: States
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The machines whose state tells the disagreement from the other times that it is legal."""
    for name, machine in (product.old, product.new)[side].spec.machines.items():
        if not machine.per_job:
            slot = product.packing.slots[None][f"new {name}" if side else name]
            these, usual = (
                {slot.read(p) for p, _ in space.split(s, slot.mask)} for s in (states, legal)
            )
            if these != usual:
                yield name, tuple(leaf for leaf in machine.leaves if leaf in these)


def _tell(
    product: Product, space: Space, twins: list[Twin], key: Key, states: States
) -> tuple[str, str, tuple[TraceStep, ...]]:
    """Symmetry renames as it goes, so the path is walked again with names that stay the same."""
    here, route = 0, []
    for code in space.path(states):
        twin, pair, here = next(
            (twin, pair, there)
            for twin in product.triggers
            for pair in twin.pairs(here)
            if pair[0].accepted and pair[1].accepted
            for keep, put in [product.change(pair)]
            if space.canonical(there := here & keep | put) == code
        )
        route.append((twin, pair))
    census = Census(product, [here])
    twin, pair = next(
        (twin, pair)
        for twin in twins
        for pair in twin.pairs(here)
        if any(found == key for found, _ in _judge(census, twin, pair, census.all))
    )
    route.append((twin, pair))
    old = _replay(product.old, ((t.old, p[0], p[1].facts) for t, p in route))
    new = _replay(product.new, ((t.new, p[1], p[0].facts) for t, p in route))
    words = [
        _verdict(action, outcome, trace, key)
        for action, outcome, trace in zip((twin.old, twin.new), pair, (old, new), strict=True)
    ]
    trace = old if key[0] == "refused" else new
    if pair[key[0] != "refused"] is FREE:  # that spec has no such event, so the other names it
        last = (new if key[0] == "refused" else old)[-1]
        state = (
            trace[-1].state
            if trace
            else initial_state((product.old if key[0] == "refused" else product.new).spec)
        )
        trace = (*trace, evolve(last, before=state, result=Step(state)))
    return words[0], words[1], trace


def _replay(
    model: Model, route: Iterable[tuple[Action | None, Outcome, Record]]
) -> tuple[TraceStep, ...]:
    state: State = initial_state(model.spec)
    trace = []
    for action, outcome, others in route:
        if action is not None and outcome is not ABSENT:
            facts = {**others, **outcome.facts}
            trace.append(model.take(state, action.event.name, facts, action.job))
            state = trace[-1].state
    return tuple(trace)


def _verdict(
    action: Action | None, outcome: Outcome, trace: tuple[TraceStep, ...], key: Key
) -> str:
    if outcome is FREE:
        return "allowed, as no permit governs it"
    if action is None or outcome is ABSENT:
        return "not in the spec"
    if key[1] == "by":
        return f"fired by the {action.event.by}"
    if key[1].startswith("sets "):
        names = key[1].removeprefix("sets ").split(", ")
        rows = [r for r in outcome.rows if any(a.place.key in names for a in r.assignments)]
        return (
            "; ".join(" ".join(r.table.set.split()) for r in rows) or f"leaves {', '.join(names)}"
        )
    if outcome.refusal and outcome.refusal.kind == "state":
        return f"no row for this state of {outcome.refusal.name}"
    if outcome.refusal and outcome.refusal.kind == "approval":
        return f"waits for the approval {outcome.refusal.name}"
    return str(trace[-1]).partition(" -> ")[2]
