"""Cutting a failing run down to the steps that matter.

Hypothesis shrinks the choices behind a run, but each choice here is among the moves that the
earlier ones left open, so dropping one changes the meaning of the rest. Steps keep theirs.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

_FEW = 12


def shrink[T](
    steps: list[T],
    fails: Callable[[list[T]], object],
    plainer: Callable[[T], Iterable[T]] = lambda _: (),
) -> list[T]:
    """A run that still fails, and would not with any step dropped or made plainer."""
    while True:
        smaller = next(filter(fails, _candidates(steps, plainer)), None)
        if smaller is None:
            return steps
        steps = smaller


def _candidates[T](steps: list[T], plainer: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    size = len(steps)
    while size:
        yield from (steps[:at] + steps[at + size :] for at in range(0, len(steps), size))
        size //= 2
    if len(steps) <= _FEW:  # a detour goes only with the step that came back from it
        for start, end in itertools.combinations(range(len(steps)), 2):
            yield steps[:start] + steps[end + 1 :]
            yield steps[:start] + steps[start + 1 : end] + steps[end + 1 :]
    for at, step in enumerate(steps):
        yield from ([*steps[:at], each, *steps[at + 1 :]] for each in plainer(step))
