"""States that differ only in which name or job is which behave alike, so one stands for all.

This is sound because expressions can only ask whether two names, or two jobs, are the same.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from seedfsm.check.packing import Packing
from seedfsm.spec.expressions import NAME_KINDS
from seedfsm.spec.terms import Value


class Symmetry:
    """With `jobs` false, only names are interchanged and each job keeps its id."""

    def __init__(self, packing: Packing, jobs: bool = True) -> None:
        self._packing, self._moves_jobs = packing, jobs
        slots = [slot for each in packing.slots.values() for slot in each.values()]
        self._names = [slot for slot in slots if slot.kind in NAME_KINDS]
        self._blocks = {job: packing.mask(packing.slots[job], job) for job in packing.jobs}
        self._job_bits = sum(self._blocks.values()) | packing.focus.mask
        name_bits = sum(slot.mask for slot in self._names)
        self._jobs_hold_names = bool(name_bits & self._job_bits)
        self._mask = name_bits | self._job_bits
        self._known: dict[int, int] = {}

    def canonical(self, code: int) -> int:
        """The same code for every state of a family, and the code of one of them."""
        part = code & self._mask
        if part not in self._known:
            orders = self._orders(part)
            self._known[part] = min(self._renamed(self._reordered(part, o)) for o in orders)
        return code ^ part | self._known[part]

    def _block(self, code: int, job: str) -> int:
        return (code & self._blocks[job]) >> self._packing.slots[job]["id"].shift

    def _orders(self, code: int) -> Iterable[Sequence[str]]:
        born = [job for job in self._blocks if self._block(code, job)]
        if not self._moves_jobs:
            return [born]
        if self._jobs_hold_names:  # renaming would undo any sorting
            return itertools.permutations(born)
        focus = self._packing.focus.read(code)
        return [sorted(born, key=lambda job: (job != focus, self._block(code, job)))]

    def _reordered(self, code: int, order: Sequence[str]) -> int:
        focus, result = self._packing.focus, code & ~self._job_bits
        for new, old in zip(self._packing.jobs, order, strict=False):
            result |= self._block(code, old) << self._packing.slots[new]["id"].shift
            if focus.read(code) == old:
                result |= focus.bits(new)
        return result

    def _renamed(self, code: int) -> int:
        """Names are handed out afresh, in the order in which they appear."""
        seen: dict[str, dict[Value, int]] = defaultdict(lambda: {None: 0})
        for slot in self._names:
            number = seen[slot.kind].setdefault(slot.read(code), len(seen[slot.kind]))
            code = code & ~slot.mask | number << slot.shift
        return code
