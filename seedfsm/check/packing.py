"""A state as one integer, its *code*, with a few bits for each value.

Text and counters steer nothing and get no bits: unpacked, they are None and 0. The initial state
is 0, and so are the bits of a job that is not born. `code & mask` is a part of a state.

To learn what a step does to counters of any size, each can be unpacked as its own power of
`VAST` instead. A difference that comes out small then does not depend on their real values.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from attrs import frozen

from seedfsm.check.bounds import Extent
from seedfsm.core.state import Record, State
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value

_UNPACKED: Record = {"text": None, "counter": 0}
WHOLE = -1  # the mask that keeps every bit
VAST = 2**100  # no sum that a spec can write comes near it


@frozen
class Slot:
    """Where one value lies in a code."""

    kind: str
    shift: int
    mask: int
    values: Sequence[Value]

    def read(self, code: int) -> Value:
        return self.values[(code & self.mask) >> self.shift]

    def bits(self, value: Value) -> int:
        return self.values.index(value) << self.shift


class Packing:
    """`slots` is keyed by owner and then by key. The owner is a job's id, or None: the project."""

    def __init__(self, spec: Spec, extent: Extent) -> None:
        names = extent.names()
        self.jobs = names["job"]
        self.width = 0
        self.slots: dict[str | None, dict[str, Slot]] = {}
        self.counters: dict[str | None, dict[str, int]] = {}
        self._blanks: dict[str | None, dict[str, Value]] = {}
        for owner in (None, *self.jobs):
            self.slots[owner], self.counters[owner], self._blanks[owner] = {}, {}, {}
            for key, kind, values in _variables(spec, owner, names):
                self._add(owner, key, kind, values)
        self.focus = self.slots[None]["job"]
        self.born = self.mask(["id"], *self.jobs)

    def _add(self, owner: str | None, key: str, kind: str, values: Sequence[Value]) -> None:
        if kind in _UNPACKED:
            self._blanks[owner][key] = _UNPACKED[kind]
            if kind == "counter":
                self.counters[owner][key] = VAST ** (1 + sum(map(len, self.counters.values())))
        else:
            size = max(1, (len(values) - 1).bit_length())
            self.slots[owner][key] = Slot(kind, self.width, (2**size - 1) << self.width, values)
            self.width += size

    def mask(self, keys: Collection[str], *owners: str | None) -> int:
        slots = (each for owner in owners for each in self.slots[owner].items())
        return sum(slot.mask for key, slot in slots if key in keys)

    def pack(self, state: State) -> int:
        return sum(
            slot.bits(record[key])
            for owner, record in [(None, state.values), *state.jobs.items()]
            for key, slot in self.slots[owner].items()
        )

    def unpack(self, code: int, mask: int = WHOLE, vast: bool = False) -> State:
        """The state, or with `mask` a part of it: what is left out cannot be read by mistake."""
        values = {"job": None, **self.record(None, code, mask, vast)}
        present = [j for j in self.jobs if j == values["job"] or code & self.slots[j]["id"].mask]
        return State(values, {job: self.record(job, code, mask, vast) for job in present})

    def record(
        self, owner: str | None, code: int, mask: int = WHOLE, vast: bool = False
    ) -> dict[str, Value]:
        """The values of the project or of one job, born or not."""
        record = {k: slot.read(code) for k, slot in self.slots[owner].items() if slot.mask & mask}
        record.update(self._blanks[owner])
        if vast:
            record.update(self.counters[owner])
        if owner is not None:
            record["id"] = owner
        return record

    def next_job(self, code: int) -> str | None:
        """The id of the next job to be born, within the bound."""
        count = (code & self.born).bit_count()
        return self.jobs[count] if count < len(self.jobs) else None


def _variables(
    spec: Spec, owner: str | None, names: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, str, Sequence[Value]]]:
    """Each key with its kind and its values, the initial one first."""
    yield ("job", "job", (None, *names["job"])) if owner is None else ("id", "job", (None, owner))
    for machine in spec.machines.values():
        if machine.per_job == (owner is not None):
            yield machine.name, "leaf", machine.leaves
            for key, type_ in machine.variables.items():
                values: Sequence[Value] = (None, *names.get(type_.kind, type_.choices))
                if type_.kind == "bool":
                    # A flag that is copied from a job while none is focused becomes None.
                    values = (False, True, None)
                elif type_.kind == "int":
                    values = range(type_.low, type_.high + 1)
                    if (start := type_.start) != type_.low:
                        values = (start, *(each for each in values if each != start))
                yield key, type_.kind, values
