"""The tables that hold data expressions: `data`, `memory` and the computed facts."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from seedfsm.spec.data import RESERVED, DataScope, Formula, Keeping
from seedfsm.spec.expressions import Type
from seedfsm.spec.model import ComputedFact, Document, MemoryTable, Setting
from seedfsm.spec.names import check_name
from seedfsm.spec.problems import Key, Problems

Events = Mapping[str, frozenset[str]]  # each way to write an event, and what it stands for


class DataResolver:
    def __init__(self, document: Document, problems: Problems, used: set[str]) -> None:
        self.document, self.problems = document, problems
        # A broken name is reported where it is defined, and not again wherever it is used.
        every, sound = DataScope(document.memory, document.settings, document.data, set()), {}
        for name, text in document.data.items():
            check_name(name, RESERVED, ("data", name), problems)
            sound[name] = text if problems.parsed(("data", name), every.formula, text) else "none"
        self.scope = evolve(every, definitions=sound, used=used)

    def computed(self, types: Mapping[str, Type]) -> Iterator[tuple[str, Formula]]:
        for name, fact in self.document.facts.items():
            if not isinstance(fact, ComputedFact):
                continue
            if fact.otherwise is not None and not _is_of(fact.otherwise, types[name]):
                self.problems.report(("facts", name, "otherwise"), "is no value of the fact's type")
            if formula := self._formula(("facts", name, "from"), fact.from_):
                yield name, evolve(formula, otherwise=fact.otherwise)

    def memory(self, tool_events: Events) -> Iterator[tuple[str, tuple[Keeping, ...]]]:
        events = {**tool_events, "prompt": frozenset(["prompt"])}
        for name, tables in self.document.memory.items():
            key = ("memory", name)
            check_name(name, (), key, self.problems)
            if len({table.key is None for table in tables}) != 1:
                self.problems.report(key, "expected tables that all have a `key`, or all have none")
            ways = (self._keeping((*key, index), each, events) for index, each in enumerate(tables))
            yield name, tuple(filter(None, ways))

    def _keeping(self, key: Key, table: MemoryTable, known: Events) -> Keeping | None:
        for event in table.on or [""]:
            self.problems.look_up((*key, "on"), "event", event, known)
        events = frozenset(each for event in table.on for each in known.get(event, ()))
        many = table.each is not None
        if many and table.key is None:
            self.problems.report((*key, "each"), "needs a `key`, under which each item is kept")
        value = self._formula((*key, "value"), table.value, many)
        under = self._formula((*key, "key"), table.key, many)
        each = self._formula((*key, "each"), table.each)
        when = self._formula((*key, "if"), table.if_, many)
        return Keeping(table.on, events, value, under, each, when) if value else None

    def _formula(self, key: Key, text: str | None, item: bool = False) -> Formula | None:
        return self.problems.parsed(key, lambda written: self.scope.formula(written, item), text)


def _is_of(value: Setting, type_: Type) -> bool:
    match type_.kind, value:
        case kind, bool():
            return kind == "bool"
        case "int", int():
            return type_.low <= value <= type_.high
        case kind, int():
            return kind == "count" and value >= 0
    return value in type_.choices or type_.kind not in ("bool", "int", "count", "choice")
