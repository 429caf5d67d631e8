"""Two specs as one model, which takes a step when both of them accept it under the same facts.

Whatever one spec can do and the other cannot begins with a step on which they disagree, in a state
that both reach by the same events. So these states are all that a comparison needs.
"""

import functools
from collections.abc import Iterator

from attrs import evolve, field, frozen

from seedfsm.check.bounds import Bounds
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
        self.old, self.new = Model(old, bounds), Model(new, bounds)
        self.shift = self.old.packing.width
        self.packing = _Joined(self.old.packing, self.new.packing)
        self.shared = {
            f for f, t in old.facts.items() if t.kind == getattr(new.facts.get(f), "kind", "")
        }
        for fact in self.shared:
            if old.facts[fact].kind == "count":  # each side has to try the other's limits too
                values = [*self.old.choices[fact], *self.new.choices[fact]]
                self.old.choices[fact] = self.new.choices[fact] = list(dict.fromkeys(values))
        common = [name for name in new.events if name in old.events]
        self.triggers = [
            twin
            for name in common
            if new.events[name].kind != "permit"
            for twin in self.twins(name, name)
        ]
        self._steps = [(twin.mask, functools.cache(twin.moves)) for twin in self.triggers]

    def twins(self, old: str | None, new: str | None) -> Iterator[Twin]:
        """An event of the old spec against one of the new, once for each job that they take."""
        olds = {each.job: each for each in self.old.actions if each.event.name == old}
        news = {each.job: each for each in self.new.actions if each.event.name == new}
        return (Twin(self, olds.get(job), news.get(job)) for job in olds | news)

    def counterparts(self) -> Iterator[tuple[Slot, Slot]]:
        """The values that both specs keep under the same key."""
        for slots in self.packing.slots.values():
            yield from (
                (s, slots[f"new {key}"]) for key, s in slots.items() if f"new {key}" in slots
            )

    def sides(self, code: int) -> tuple[int, int]:
        return code & (1 << self.shift) - 1, code >> self.shift

    def change(self, pair: Pair) -> tuple[int, int]:
        """`keep` and `put` for the joined code."""
        old, new = pair
        return ~(~old.keep | ~new.keep << self.shift), old.put | new.put << self.shift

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
        return (FREE,) if known and known.event.kind == "permit" else ()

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
