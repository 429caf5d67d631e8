"""Whether a condition could be true at all, going by the types of what it reads."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from attrs import frozen

from seedfsm.check.cones import Cone, is_of_jobs, key_of
from seedfsm.check.model import Model
from seedfsm.check.reads import term_reads
from seedfsm.core.choices import branches
from seedfsm.core.evaluate import View, function
from seedfsm.core.state import Record
from seedfsm.spec.terms import Term, Value

_MAX_TRIES = 5000  # after that many, a condition is taken to be possible


def is_possible(model: Model, term: Term, written: Cone | None = None) -> bool:
    """With `written`, on a step that changes those values and no other. Without it, under any
    spec with these names: there a range may be wider, and an event may be anybody's."""
    reads = term_reads([term])
    jobs_move = written is None or any(map(is_of_jobs, written))

    def name(source: str, key: str) -> str:
        if source == "next" and written is not None and key not in written:
            source = "state"
        elif source == "next_job" and not jobs_move:
            source = "job"
        return f"{source} {key}"

    choices = {
        name(source, key): _values(model, source, key, written)
        for source, keys in reads.items()
        for key in keys
    }

    def run(guess: Record) -> Value:
        sources = ("state", "job", "facts", "target", "next", "next_job", "event", "effects")
        return test(View(*[_Guessed(guess, source, name) for source in sources]))  # type: ignore[arg-type]

    test, tries = function(term), 0
    for _, holds in itertools.islice(branches(run, choices, {}), _MAX_TRIES):
        if holds:
            return True
        tries += 1
    return tries == _MAX_TRIES


@frozen
class _Guessed:
    guess: Record
    source: str
    name: Callable[[str, str], str]

    def __getitem__(self, key: str) -> Value:
        return self.guess[self.name(self.source, key)]

    __contains__ = __getitem__


def _values(model: Model, source: str, key: str, written: Cone | None) -> Sequence[Value]:
    spec, packing = model.spec, model.packing
    if source == "facts":
        is_int = spec.facts[key].kind == "int"
        return _widened(model.choices[key]) if is_int and written is None else model.choices[key]
    if source == "event":
        return ["agent", "operator", "system"] if key == "by" else list(spec.events)
    if source == "effects":
        is_first = any(each.first == key for each in spec.interlocks)
        is_done = written is None or is_first or key_of(source, key) in written
        return [False, True] if is_done else [False]
    is_project = source in ("state", "next")
    if not is_project and (key == "id" or not packing.jobs):
        return [None, *packing.jobs]
    slot = packing.slots[None if is_project else packing.jobs[0]].get(key)
    if slot is None:  # a counter, whose values cannot all be tried
        return range(_MAX_TRIES)
    values = _widened(slot.values) if slot.kind == "int" and written is None else slot.values
    return values if is_project else [*values, None]


def _widened(values: Iterable[Value]) -> Sequence[Value]:
    numbers = [value for value in values if isinstance(value, int)]
    return [max(numbers) + 1, min(numbers) - 1, *numbers]
