"""The reachable states, numbered breadth first.

A set of states is an integer with one bit for each. So a set is split by the value of a variable in
a few operations, however large it is, and its lowest bit is a state nearest to the start.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

from seedfsm.check.model import Action, Model, Outcome, by_mask
from seedfsm.errors import InputError

States = int
Progress = Callable[[int], None]
_PROGRESS_EVERY = 10_000


class Census:
    """Some states, arranged so that they can be grouped by any part of their codes."""

    def __init__(self, model: Model, codes: list[int]) -> None:
        self.model, self.codes = model, codes
        self.all: States = 2 ** len(codes) - 1
        width = max(codes).bit_length() or 1
        digits = "".join([f"{code:0{width}b}" for code in reversed(codes)])
        self._having = [int(digits[width - 1 - bit :: width], 2) for bit in range(width)]

    def split(self, states: States, mask: int) -> list[tuple[int, States]]:
        """Each value that `code & mask` takes in a set, with the states in which it does."""
        return list(self.parts(states, mask))

    def parts(self, states: States, mask: int) -> Iterator[tuple[int, States]]:
        """One at a time, since each part is as large in memory as the whole set."""
        bits = [(1 << n, having) for n, having in enumerate(self._having) if mask >> n & 1]
        pending = [(0, states, 0)] if states else []
        while pending:
            part, states, done = pending.pop()
            for index in range(done, len(bits)):
                bit, having = bits[index]
                if (ones := states & having) == states:
                    part |= bit
                elif ones:
                    pending.append((part | bit, ones, index + 1))
                    states ^= ones
            yield part, states

    @functools.cached_property
    def outcomes(self) -> dict[Action, dict[Outcome, States]]:
        """All that can happen, and in which states it does."""
        found: dict[Action, dict[Outcome, States]] = {
            action: defaultdict(int) for action in self.model.actions
        }
        for mask, actions in by_mask(self.model.actions).items():
            for part, states in self.parts(self.all, mask):
                for action in actions:
                    for outcome in action.outcomes(part):
                        found[action][outcome] |= states
        return found

    @functools.cached_property
    def legal(self) -> dict[Action, list[tuple[Outcome, States]]]:
        """The outcomes that are not refusals."""
        return {
            action: [(outcome, states) for outcome, states in each.items() if not outcome.refusal]
            for action, each in self.outcomes.items()
        }


class Space(Census):
    """The states that can be reached, or the `max_states` nearest of them."""

    def __init__(
        self,
        model: Model,
        canonical: Callable[[int], int],
        max_states: int,
        progress: Progress | None = None,
    ) -> None:
        if max_states < 1:
            raise InputError(f"the limit on states must be at least 1, not {max_states}")
        self.canonical = canonical
        self.complete = True
        self._sources: list[list[int]] = [[]]  # the first is the one on a shortest path
        codes, numbers = [0], {0: 0}
        for number, code in enumerate(codes):
            for successor in map(canonical, model.successors(code)):
                if successor in numbers:
                    self._sources[numbers[successor]].append(number)
                elif len(codes) < max_states:
                    numbers[successor] = len(codes)
                    codes.append(successor)
                    self._sources.append([number])
                    if progress and len(codes) % _PROGRESS_EVERY == 0:
                        progress(len(codes))
                else:
                    self.complete = False
            if not self.complete:
                break
        super().__init__(model, codes)

    def path(self, states: States) -> list[int]:
        """The codes along a shortest path to a set, without the initial state."""
        number, path = earliest(states), []
        while number:
            path.append(self.codes[number])
            number = self._sources[number][0]
        return path[::-1]

    def reaching(self, goals: States) -> States:
        """The states from which some path leads to one of `goals`."""
        queue = list(members(goals))
        digits = ["0"] * len(self.codes)
        for number in queue:
            digits[number] = "1"
        for number in queue:
            for source in self._sources[number]:
                if digits[source] == "0":
                    digits[source] = "1"
                    queue.append(source)
        return int("".join(reversed(digits)), 2)


def earliest(states: States) -> int:
    return (states & -states).bit_length() - 1


def members(states: States) -> Iterator[int]:
    return (number for number, digit in enumerate(reversed(f"{states:b}")) if digit == "1")
