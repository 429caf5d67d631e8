"""What is remembered of calls, results and prompts, and the facts that are computed from it.

The text is a JSON list: a format number, then `[name, key, value]` for each entry, sorted, with a
tab before each. JSON has no other raw tab, so an entry is found by bisecting the text, and a
decision costs nearly the same however much is remembered.

A value that should have been kept and could not be is recorded as lost, `[name, key, null, why]`.
Reading it is an error, since the old value, or none at all, could allow what the new one forbids.
A lost entry with no key stands for all that its table lacks.
"""

import functools
from collections.abc import Iterator, Mapping
from decimal import Decimal
from json.encoder import encode_basestring_ascii as quote
from typing import Any

from attrs import define, field, frozen

from seedfsm.core.formulas import ABSENT, Frame, evaluate
from seedfsm.core.operations import elements, truth
from seedfsm.core.values import (
    CHARACTERS_A_STEP,
    Budget,
    Data,
    DataError,
    LimitError,
    as_key,
    brief,
    decode,
    encode,
    plain,
    whole,
)
from seedfsm.spec.data import ITEM, Keeping
from seedfsm.spec.expressions import Type
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value

__all__ = ["DataError", "Inputs", "Memory", "compute"]

MAX_MEMORY = 8_000_000  # characters of JSON
MAX_ENTRY = 1_000_000
_SCANNED = 4_000  # characters, below which a search is quicker than more bisecting
_EMPTY, _BREAK = "[1]", ",\t"

_Entries = dict[str, str]  # each entry's text by its head; "" removes the entry


@define(eq=False)
class Inputs:
    """What an event brings to data expressions. `now` is seconds since 1970."""

    tool: str | None = None
    args: Any = None
    result: Any = None
    prompt: str | None = None
    now: float | None = None
    _read: dict[str, Data] = field(factory=dict, init=False, repr=False)

    def read(self, name: str) -> Data:
        if name not in self._read:
            given = getattr(self, name)
            if given is None and name != "result":
                raise DataError(f"`{name}` is not known for this event")
            value = plain(given, Budget())
            may_be_json = isinstance(value, str) and name in ("args", "result")
            self._read[name] = _json_or_text(str(value)) if may_be_json else value
        return self._read[name]


def _json_or_text(value: str) -> Data:
    try:
        decoded = decode(value)
    except DataError as error:
        if isinstance(error, LimitError) and value.lstrip("\ufeff \t\r\n").startswith(("[", "{")):
            raise
        return value
    # "12e45" alone is likelier an id than a number, and as a number it would lose its spelling.
    return value if type(decoded) is Decimal and "e" in value.lower() else decoded


@frozen
class Memory:
    text: str = ""

    @classmethod
    def holding(cls, spec: Spec, values: Mapping[str, Any]) -> Memory:
        """A memory with these values. For one that has keys, the value is a table."""
        entries: _Entries = {}
        for name, given in values.items():
            if name not in spec.memory:
                raise DataError(f"the spec has no memory {name!r}")
            value = plain(given, budget := Budget())
            if not spec.memory[name][0].key:
                entries |= _kept(name, None, value, budget)
            elif not isinstance(value, dict):
                raise DataError(f"memory.{name} has keys, so it is written as a table")
            else:
                for key, each in value.items():
                    entries |= _kept(name, key, each, budget)
        return cls()._with(entries)

    def after(self, spec: Spec, event: str, inputs: Inputs) -> Memory:
        """The memory after `call.TOOL`, `result.TOOL` or `prompt`. Expressions read this one."""
        memory = self
        for name, ways in spec.memory.items():
            for way in (way for way in ways if event in way.events):
                frame = Frame(self, inputs.read)
                try:
                    memory = memory._fitting(name, _entries(spec, name, way, frame))
                except LimitError as error:
                    # Any entry may be out of date, since the keys are not known.
                    stale = {_head_of(each): "" for each in memory._under(name)}
                    memory = memory._with(stale | _lost(name, None, error))
        return self if memory.text == self.text else memory

    def entry(self, name: str, key: str | None, budget: Budget) -> Any:
        budget.spend(len(key or "") // CHARACTERS_A_STEP)
        text = self._find(_head(name, key)) or (key is not None and self._find(_head(name, None)))
        return _value(text, budget, key) if text else ABSENT

    def table(self, name: str, budget: Budget) -> Data:
        found = {}
        for text in self._under(name):
            key = _decoded(text)[1]
            if (value := _value(text, budget, key or "")) is not ABSENT:
                found[key] = value
        return found

    def _place(self, head: str) -> int:
        """Where the break before the first entry at or after `head` is, or the closing bracket."""
        return self._around(head, 0)[1]

    def _around(self, head: str, width: int) -> tuple[int, int]:
        """A stretch of the text, about this wide, in which that place lies."""
        text = self.text or _EMPTY
        low, high = 0, len(text) - 1
        while high - low > width:
            at = text.rfind("\t", low, (low + high) // 2 + 2)
            if at < 0 and (at := text.find("\t", low, high)) < 0:
                break
            if text[at + 1 : at + 1 + len(head)] < head:
                low = self._end(at)
            else:
                high = at - 1
        return low, high

    def _end(self, start: int) -> int:
        """The end of the entry whose break is at `start`."""
        following = self.text.find("\t", start + len(_BREAK))
        return (len(self.text) if following < 0 else following) - 1

    def _find(self, head: str) -> str:
        low, high = self._around(head, _SCANNED)
        at = self.text.find(wanted := _BREAK + head, low, high + len(wanted))
        return "" if at < 0 else self.text[at + len(_BREAK) : self._end(at)]

    def _under(self, name: str) -> Iterator[str]:
        at = self._place(prefix := f"[{quote(name)},")
        while self.text.startswith(_BREAK + prefix, at):
            yield self.text[at + len(_BREAK) : (at := self._end(at))]

    def _with(self, entries: _Entries) -> Memory:
        text, parts, done = self.text or _EMPTY, [], 0
        for head in sorted(entries):
            at = self._place(head)
            parts += [text[done:at], entries[head] and _BREAK + entries[head]]
            done = self._end(at) if text.startswith(_BREAK + head, at) else at
        return Memory("".join([*parts, text[done:]])) if entries else self

    def _fitting(self, name: str, entries: _Entries) -> Memory:
        grown = self._with(entries)
        if len(grown.text) <= max(MAX_MEMORY, len(self.text)):
            return grown
        full = LimitError(f"the memory is full: it holds at most {MAX_MEMORY:,} characters")
        return self._with(dict.fromkeys(entries, "") | _lost(name, None, full))


def _entries(spec: Spec, name: str, way: Keeping, frame: Frame) -> _Entries:
    """A result that lacks the key, such as an error's text, is about no entry and changes none."""
    entries: _Entries = {}
    try:
        items = elements(frame, evaluate(spec, way.each, frame)) if way.each else [None]
    except LimitError:
        raise
    except DataError:
        return entries
    for frame.bound[ITEM] in items:
        key = None
        frame.spend(10)
        try:
            key = as_key(evaluate(spec, way.key, frame)) if way.key else None
            if not way.when or truth(evaluate(spec, way.when, frame)):
                entries |= _kept(name, key, evaluate(spec, way.value, frame), frame)
        except DataError as error:
            if isinstance(error, LimitError) and (frame.left < 0 or key is None):
                raise
            frame.spend(100 + len(key or "") // CHARACTERS_A_STEP)
            if key is not None or not way.key:
                entries |= _lost(name, key, error)
    return entries


def _head(name: str, key: str | None) -> str:
    return f"[{quote(name)},{'null' if key is None else quote(key)},"


def _head_of(text: str) -> str:
    return _head(*_decoded(text)[:2])


def _kept(name: str, key: str | None, value: Data, budget: Budget) -> _Entries:
    budget.spend(len(head := _head(name, key)) // CHARACTERS_A_STEP)
    if len(text := f"{head}{encode(value, budget)}]") > MAX_ENTRY:
        raise LimitError(f"an entry holds at most {MAX_ENTRY:,} characters")
    return {head: text}


def _lost(name: str, key: str | None, error: DataError) -> _Entries:
    return {(head := _head(name, key)): f"{head}null,{quote(str(error)[-300:])}]"}


def _decoded(text: str) -> Any:
    return _decode_small(text) if len(text) < 10_000 else decode(text)


_decode_small = functools.lru_cache(maxsize=256)(decode)


def _value(text: str, budget: Budget, wanted: str | None) -> Any:
    budget.spend(4 + len(text) // CHARACTERS_A_STEP)
    name, key, value, *why = _decoded(text)
    if why:
        raise DataError(f"memory.{name} could not be kept ({why[0]})")
    # A value with no key is left from rules under which this memory was not a table.
    return value if (key is None) == (wanted is None) else ABSENT


def compute(spec: Spec, fact: str, memory: Memory, inputs: Inputs) -> Value:
    """The value of a computed fact. It is always one that the checker has tried."""
    formula, type_ = spec.computed[fact], spec.facts[fact]
    try:
        value = evaluate(spec, formula, Frame(memory, inputs.read))
        return truth(value) if type_.kind == "bool" else _typed(value, type_)
    except DataError:
        if formula.otherwise is None:
            raise
        return formula.otherwise


def _typed(value: Any, type_: Type) -> Value:
    number = whole(value)
    match type_.kind:
        case "int":
            wanted = f"a whole number from {type_.low} to {type_.high}"
            if number is not None and type_.low <= number <= type_.high:
                return number
        case "count":
            wanted = "a whole number, 0 or more"
            if number is not None and number >= 0:
                return number
        case "choice":
            wanted = f"one of {', '.join(type_.choices)}"
            if isinstance(value, str) and value in type_.choices:
                return value
        case _:
            wanted = "text"
            if isinstance(value, str) or number is not None:
                return as_key(value)
            if value is None and type_.optional:
                return None
    raise DataError(f"expected {wanted}, found {brief(value)}")
