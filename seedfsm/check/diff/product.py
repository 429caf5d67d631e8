"""Two specs as one model, which takes a step when both of them accept it under the same facts.

Whatever one spec can do and the other cannot begins with a step on which they disagree, in a state
that both reach by the same events. So these states are all that a comparison needs.
"""

import functools
from collections.abc import Iterator

from attrs import evolve, field, frozen

from seedfsm.check.bounds import Bounds
from seedfsm.check.cones import Cone, Cones, widest
from seedfsm.check.diff.change import Trial, governing
from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.packing import Packing, Slot
from seedfsm.core.plan import Refusal
from seedfsm.spec.resolved import Spec

Pair = tuple[Outcome, Outcome]
ABSENT = Outcome({}, Refusal("form", "absent"), None, (), ())  # no such trigger or value
FREE = Outcome({}, None, None, (), ())  # what a spec has no permit for is allowed


class _Joined(Packing):
    """The old spec's code, with the new spec's above it."""

    def __init__(self, old: Packing, new: Packing) -> None:
        self.jobs, self.focus, self.width = old.jobs, old.focus, old.width + new.width
        self.slots = {owner: dict(slots) for owner, slots in old.slots.items()}
        for owner, slots in new.slots.items():
            for key, slot in slots.items():
                moved = evolve(slot, shift=slot.shift + old.width, mask=slot.mask << old.width)
                self.slots[owner][f"new {key}"] = moved


class Product(Model):
    """As much of a `Model` as `Space` and `Symmetry` use."""

    def __init__(self, old: Spec, new: Spec, bounds: Bounds) -> None:
        self.extent = bounds.extent(old, new)
        self.old, self.new = Model(old, self.extent), Model(new, self.extent)
        self.shift = self.old.packing.width
        self.packing = _Joined(self.old.packing, self.new.packing)
        self.shared = {
            f for f, t in old.facts.items() if t.kind == getattr(new.facts.get(f), "kind", "")
        }
        for fact in self.shared:
            if old.facts[fact].kind == "count":  # each side has to try the other's limits too
                values = [*self.old.choices[fact], *self.new.choices[fact]]
                self.old.choices[fact] = self.new.choices[fact] = list(dict.fromkeys(values))
        names = {**old.events, **new.events}
        self._taken_for = {name: (governing(old, name), governing(new, name)) for name in names}
        self.cones = Cones(
            old,
            new,
            aliases=[
                (name, spec, other)
                for name, others in self._taken_for.items()
                for spec, other in zip((old, new), others, strict=True)
                if other and other != name
            ],
        )

    def _show(self, cone: Cone) -> None:
        self.cone = cone
        self.mask = self.old.mask_of(cone) | self.new.mask_of(cone) << self.shift
        self.triggers = [
            twin
            for name, others in self._taken_for.items()
            if self.cones.written_by(name) & cone
            for twin in self.twins(*others)
        ]
        self._steps = [(twin.mask, functools.cache(twin.moves)) for twin in self.triggers]

    def cones_for(self, trial: Trial) -> list[Cone]:
        """Cones that between them show all that the two specs do about a trial."""
        cones, base = self.cones, frozenset[str]()
        parts = [base]
        for event in filter(None, {trial.old, trial.new}):
            base |= cones.deciding[event]
            for name, each in cones.accesses[event].items():
                parts.append(each.reads | each.writes)
                sides = (side.cones.accesses[event].get(name) for side in (self.old, self.new))
                # What has moved from one machine to another must be seen in both at once.
                if len({side and side.writes for side in sides}) > 1:
                    base |= parts[-1]
        return widest(cones.around(base | part) for part in parts)

    def twins(self, old: str | None, new: str | None) -> Iterator[Twin]:
        """An event of the old spec against one of the new, once for each job that they take."""
        olds, news = (
            {each.job: each for each in self._actions_of(model, event)}
            for model, event in ((self.old, old), (self.new, new))
        )
        return (Twin(self, olds.get(job), news.get(job)) for job in olds | news)

    def _actions_of(self, model: Model, event: str | None) -> list[Action]:
        if event is None:
            return []
        machines = self.cones.machines_on(event, self.cone) or frozenset()
        return model.actions_with(event, machines.intersection(model.cones.accesses[event]))

    def counterparts(self) -> Iterator[tuple[Slot, Slot]]:
        """The values that both specs keep under the same key."""
        for slots in self.packing.slots.values():
            for key, slot in slots.items():
                if f"new {key}" in slots and slot.mask & self.mask:
                    yield slot, slots[f"new {key}"]

    def sides(self, code: int) -> tuple[int, int]:
        return code & (1 << self.shift) - 1, code >> self.shift

    def change(self, pair: Pair) -> tuple[int, int]:
        """`keep` and `put` for the joined code."""
        old, new = pair
        keep = ~(~old.keep | ~new.keep << self.shift)
        return keep, (old.put | new.put << self.shift) & self.mask

    def successors(self, code: int) -> set[int]:
        return {
            code & keep | put for mask, moves in self._steps for keep, put in moves(code & mask)
        }


@frozen(eq=False)
class Twin:
    """One attempt, as each spec sees it."""

    product: Product
    old: Action | None
    new: Action | None
    _joined: dict[object, list[Pair]] = field(factory=dict, init=False)

    @property
    def mask(self) -> int:
        old, new = (0 if side is None else side.mask for side in (self.old, self.new))
        return old | new << self.product.shift

    @property
    def _lacking(self) -> tuple[Outcome, ...]:
        known = self.old or self.new
        return (FREE,) if known and known.event.kind in ("permit", "call", "result") else ()

    def pairs(self, code: int) -> list[Pair]:
        """The two specs' answers, for each way in which the facts can be."""
        sides = list(zip((self.old, self.new), self.product.sides(code), strict=True))
        olds, news = (side.outcomes(part) if side else self._lacking for side, part in sides)
        if (olds, news) not in self._joined:
            # A side that has used up its jobs is silent because of the bound, not of the spec.
            spent = any(
                side and side.event.target == "new" and not outcomes
                for side, outcomes in ((self.old, olds), (self.new, news))
            )
            self._joined[olds, news] = [] if spent else self._join(olds, news)
        return self._joined[olds, news]

    def moves(self, code: int) -> set[tuple[int, int]]:
        pairs = self.pairs(code)
        return {self.product.change(p) for p in pairs if p[0].accepted and p[1].accepted}

    def _join(self, olds: tuple[Outcome, ...], news: tuple[Outcome, ...]) -> list[Pair]:
        shared = self.product.shared
        pairs = [
            (old, new)
            for old in olds
            for new in news
            if all(new.facts.get(f, v) == v for f, v in old.facts.items() if f in shared)
        ]
        matched = {outcome for pair in pairs for outcome in pair}
        pairs += [(old, ABSENT) for old in olds if old not in matched]
        return pairs + [(ABSENT, new) for new in news if new not in matched]
