"""What a new spec permits and refuses that an old one did not.

`product` joins the two specs into one model, and `behaviour` finds the steps on which they
disagree. `data` compares the rest. A domain adds inputs to try, and compares its own tables.
"""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from attrs import asdict, frozen

from seedfsm.check.bounds import DEFAULT_BOUNDS, Bounds, Extent
from seedfsm.check.cones import widest
from seedfsm.check.diff.behaviour import disagreements
from seedfsm.check.diff.change import Change, Kind, Trial, governing
from seedfsm.check.diff.data import edited_data, weakened_invariants
from seedfsm.check.diff.product import Product
from seedfsm.check.domain import domain_of
from seedfsm.check.space import Space
from seedfsm.check.symmetry import Symmetry
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.spec.resolved import Spec

__all__ = ["MAX_PAIRS", "Change", "Diff", "diff"]

MAX_PAIRS = 200_000


@frozen(kw_only=True)
class Diff:
    """`complete` is false if the search stopped at its limit."""

    old: str
    new: str
    bounds: Extent
    states: int
    complete: bool
    changes: tuple[Change, ...]

    def of(self, kind: Kind) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.kind == kind)

    @property
    def ok(self) -> bool:
        """Nothing is newly permitted, and every invariant stands."""
        return self.complete and not self.of("permitted") and not self.of("weakened")

    def to_json(self) -> dict[str, Any]:
        """Plain data, ready for `json.dumps`."""
        changes = [
            {**asdict(each, recurse=False), "trace": [step.to_json() for step in each.trace]}
            for each in self.changes
        ]
        plain = asdict(self, recurse=False)
        return {"ok": self.ok, **plain, "bounds": dict(self.bounds.counts), "changes": changes}


def diff(
    old: SpecSource,
    new: SpecSource,
    bounds: Bounds = DEFAULT_BOUNDS,
    *,
    max_states: int = MAX_PAIRS,
) -> Diff:
    """Explore two specs together. A search that passes `max_states` stops, and is never `ok`."""
    old, new = as_spec(old), as_spec(new)
    product = Product(old, new, bounds)
    domain = domain_of(old, new)
    samples = list(domain.sampled_inputs(old, new)) if domain else []
    moved = [each for each in samples if isinstance(each, Trial)]
    trials = {trial: product.cones_for(trial) for trial in (*_events(old, new, moved), *moved)}
    canonical = Symmetry(product.packing, jobs=False).canonical
    spaces = [
        Space(product.within(cone), canonical, max_states)
        for cone in widest(cone for cones in trials.values() for cone in cones)
    ]
    changes: list[Change] = []
    for trial, cones in trials.items():
        showing = (next(s for s in reversed(spaces) if s.model.shows(cone)) for cone in cones)
        changes += disagreements(trial, dict.fromkeys(showing))
    changes += [
        *(each for each in samples if isinstance(each, Change)),
        *weakened_invariants(old, new),
        *edited_data(old, new),
        *(domain.edited_tables(old, new) if domain else ()),
    ]
    changes.sort(
        key=lambda each: (
            get_args(Kind).index(each.kind),
            each.indirect,
            not each.trace,
            len(each.trace),
        )
    )
    return Diff(
        old=old.name,
        new=new.name,
        bounds=product.extent,
        states=sum(len(space.codes) for space in spaces),
        complete=all(space.complete for space in spaces),
        changes=tuple(changes),
    )


def _events(old: Spec, new: Spec, moves: Sequence[Trial]) -> Iterator[Trial]:
    """A permit that only one spec has is judged by what moved into it or out of it, if any did."""
    sampled = {event for move in moves for event in (move.old, move.new)}
    for name, event in {**old.events, **new.events}.items():
        if (name in old.events and name in new.events) or name not in sampled:
            yield Trial(event.kind, name, governing(old, name), governing(new, name))
