"""What a new spec permits and refuses that an old one did not.

`product` joins the two specs into one model, and `behaviour` finds the steps on which
they disagree. `samples` finds paths and commands to try, and `data` compares the rest.
"""

import os
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from attrs import asdict, frozen

from seedfsm.check.bounds import Bounds
from seedfsm.check.diff.behaviour import Attempt, Change, Kind, disagreements
from seedfsm.check.diff.data import edited_data, weakened_claims
from seedfsm.check.diff.product import Product
from seedfsm.check.diff.samples import governing, moved_commands, moved_paths
from seedfsm.check.space import Space
from seedfsm.check.symmetry import Symmetry
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec

__all__ = ["MAX_PAIRS", "Change", "Diff", "diff"]

MAX_PAIRS = 200_000
DEFAULT_BOUNDS = Bounds()


@frozen(kw_only=True)
class Diff:
    """`complete` is false if the search stopped at its limit."""

    old: str
    new: str
    bounds: Bounds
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
        return {"ok": self.ok, **plain, "bounds": asdict(self.bounds), "changes": changes}


def diff(
    old: Spec | str | os.PathLike[str],
    new: Spec | str | os.PathLike[str],
    bounds: Bounds = DEFAULT_BOUNDS,
    *,
    max_states: int = MAX_PAIRS,
) -> Diff:
    """Explore two specs together. A search that passes `max_states` stops, and is never `ok`."""
    if max_states < 1:
        raise InputError(f"the limit on states must be at least 1, not {max_states}")
    old, new = (each if isinstance(each, Spec) else load_spec(each) for each in (old, new))
    product = Product(old, new, bounds)
    space = Space(product, Symmetry(product.packing, jobs=False).canonical, max_states)
    samples = [*moved_paths(old, new), *moved_commands(old, new)]
    moves = [each for each in samples if isinstance(each, Attempt)]
    changes = [
        *disagreements(product, space, [*_events(old, new, moves), *moves]),
        *(each for each in samples if isinstance(each, Change)),
        *weakened_claims(old, new),
        *edited_data(old, new),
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
        bounds=bounds,
        states=len(space.codes),
        complete=space.complete,
        changes=tuple(changes),
    )


def _events(old: Spec, new: Spec, moves: Sequence[Attempt]) -> Iterator[Attempt]:
    """A permit that only one spec has is judged by what moved into it or out of it, if any did."""
    sampled = {event for move in moves for event in (move.old, move.new)}
    for name, event in {**old.events, **new.events}.items():
        if (name in old.events and name in new.events) or name not in sampled:
            yield Attempt(event.kind, name, governing(old, name), governing(new, name))
