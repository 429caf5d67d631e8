"""Turns a data expression into a function, once. It is made of closures, so no text is run."""

import ast
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from attrs import field, frozen

from seedfsm.core.operations import CALLABLES, OPERATORS, as_whole, cut, elements, negate, truth
from seedfsm.core.values import (
    MAX_NESTING,
    Budget,
    Data,
    DataError,
    LimitError,
    as_key,
    brief,
    exact,
)
from seedfsm.spec.data import ITEM, Formula
from seedfsm.spec.resolved import Spec

ABSENT = sentinel("ABSENT")  # a field, an index or a memory that is not there


class Recall(Protocol):
    def entry(self, name: str, key: str | None, budget: Budget) -> Any: ...
    def table(self, name: str, budget: Budget) -> Data: ...


class Frame(Budget):
    """One evaluation: what it reads, and the variables of its comprehensions."""

    def __init__(self, recall: Recall, read: Callable[[str], Data]) -> None:
        self.recall = recall
        self.read = read  # one of the inputs, by name
        self.bound: dict[int | str, Data] = {}


Evaluator = Callable[[Frame], Any]
_Slots = Mapping[str, int | str]  # where each variable lies in `Frame.bound`


def evaluate(spec: Spec, formula: Formula, frame: Frame) -> Data:
    if (evaluator := spec.compiled.get(key := ("formula", formula.expanded))) is None:
        keyed = frozenset(name for name, ways in spec.memory.items() if ways[0].key)
        evaluator = spec.compiled[key] = _Compiler(keyed).value(formula.tree, {ITEM: ITEM})
    try:
        value: Data = evaluator(frame)
    except RecursionError:
        raise LimitError(f"the data is nested deeper than {MAX_NESTING} levels") from None
    return value


@frozen
class _Compiler:
    keyed: frozenset[str]  # the memories that are tables
    slots: Iterator[int] = field(factory=itertools.count)

    def value(self, node: ast.expr, slots: _Slots) -> Evaluator:
        match node:
            case ast.Constant(written):
                constant = exact(written) if isinstance(written, float) else written
                return lambda _: constant
            case ast.Name(name) if name in slots:
                slot = slots[name]
                return lambda frame: frame.bound[slot]
            case ast.Name(name):
                return lambda frame: frame.read(name)
            case ast.Subscript(owner, ast.Slice(start, stop)):
                ends = [each or ast.Constant(None) for each in (start, stop)]
                return self._apply(cut, [owner, *ends], slots, node)
            case ast.Attribute() | ast.Subscript():
                return self._lookup(node, slots, required=True)
            case ast.List(items):
                parts = [self.value(each, slots) for each in items]
                return lambda frame: [part(frame) for part in parts]
            case ast.Dict(keys, values):
                pairs = [
                    (self.value(key, slots), self.value(each, slots))
                    for key, each in zip(filter(None, keys), values, strict=True)
                ]
                return lambda frame: {as_key(key(frame)): each(frame) for key, each in pairs}
            case ast.UnaryOp(ast.Not(), operand):
                test = self._test(operand, slots)
                return lambda frame: not test(frame)
            case ast.UnaryOp(_, operand):
                return self._apply(negate, [operand], slots, node)
            case ast.BoolOp(word, values):
                return _junction([self._test(v, slots) for v in values], isinstance(word, ast.Or))
            case ast.BinOp(left, operator, right):
                return self._apply(OPERATORS[type(operator)], [left, right], slots, node)
            case ast.Compare(first, tests, others):
                sides = zip([first, *others], tests, others, strict=False)
                links = [self._comparison(*each, slots) for each in sides]
                return links[0] if len(links) == 1 else _junction(links, decisive=False)
            case ast.IfExp(condition, chosen, otherwise):
                test = self._test(condition, slots)
                yes, no = self.value(chosen, slots), self.value(otherwise, slots)
                return lambda frame: yes(frame) if test(frame) else no(frame)
            case ast.ListComp():
                stream = self._stream(node, slots)
                return lambda frame: list(stream(frame))
        assert isinstance(node, ast.Call)
        return self._call(node, slots)

    def _call(self, node: ast.Call, slots: _Slots) -> Evaluator:
        match node.func, node.args:
            case ast.Name("any" | "all" as word), [items]:
                stream, wanted = self._stream(items, slots), word == "any"
                return lambda frame: (wanted in map(truth, stream(frame))) is wanted
            case ast.Name("has"), [path]:
                find = self._lookup(path, slots, required=False)
                return lambda frame: (found := find(frame)) is not ABSENT and found is not None
            case ast.Name("default"), [path, fallback]:
                return _default(self._lookup(path, slots, False), self.value(fallback, slots))
            case ast.Attribute(owner, "get"), [key, *rest]:
                find = self._step(owner, self.value(key, slots), slots, True, required=False)
                return _default(find, self.value(rest[0] if rest else ast.Constant(None), slots))
            case ast.Attribute(owner, name), arguments:
                return self._apply(CALLABLES[name], [owner, *arguments], slots, node)
        assert isinstance(node.func, ast.Name)
        return self._apply(CALLABLES[node.func.id], node.args, slots, node)

    def _apply(
        self, operation: Callable[..., Any], nodes: list[ast.expr], slots: _Slots, whole: ast.expr
    ) -> Evaluator:
        operands = [self.value(each, slots) for each in nodes]
        first, last, is_pair = operands[0], operands[-1], len(operands) == 2

        def apply(frame: Frame) -> Any:
            # Nearly all have two operands, and a comprehension would double their cost.
            values = (first(frame), last(frame)) if is_pair else [each(frame) for each in operands]
            try:
                return operation(frame, *values)
            except DataError as error:
                raise type(error)(f"in `{ast.unparse(whole):.200}`, {error}") from None

        return apply

    def _test(self, node: ast.expr, slots: _Slots) -> Evaluator:
        if isinstance(node, ast.Compare | ast.BoolOp):
            return self.value(node, slots)
        return self._apply(lambda _, value: truth(value), [node], slots, node)

    def _comparison(
        self, left: ast.expr, test: ast.cmpop, right: ast.expr, slots: _Slots
    ) -> Evaluator:
        if isinstance(test, ast.In | ast.NotIn) and self._table(right):
            find = self._lookup(ast.Subscript(right, left), slots, required=False)
            wanted = isinstance(test, ast.In)
            return lambda frame: (find(frame) is not ABSENT) is wanted
        whole = ast.Compare(left, [test], [right])
        return self._apply(OPERATORS[type(test)], [left, right], slots, whole)

    def _table(self, node: ast.expr) -> str | None:
        match node:
            case ast.Attribute(ast.Name("memory"), name) if name in self.keyed:
                return name
        return None

    def _lookup(self, node: ast.expr, slots: _Slots, required: bool) -> Evaluator:
        """A chain of fields and indexes. Unless it is `required`, a gap in it gives ABSENT."""
        match node:
            case ast.Attribute(ast.Name("memory"), name) if name in self.keyed:
                return lambda frame: frame.recall.table(name, frame)
            case ast.Attribute(ast.Name("memory"), name):
                return _recalled(name, None, required)
            case ast.Attribute(owner, name):
                index = self.value(ast.Constant(name), slots)
            case ast.Subscript(owner, written) if not isinstance(written, ast.Slice):
                index = self.value(written, slots)
            case _:
                return self.value(node, slots)
        return self._step(owner, index, slots, required, required)

    def _step(
        self, owner: ast.expr, index: Evaluator, slots: _Slots, needs_owner: bool, required: bool
    ) -> Evaluator:
        # One entry of a memory is found without reading the rest of it.
        if table := self._table(owner):
            return _recalled(table, index, required)
        return _member(self._lookup(owner, slots, needs_owner), index, required, owner)

    def _stream(self, node: ast.expr, slots: _Slots) -> Callable[[Frame], Iterator[Any]]:
        """The items of a list, or those of a comprehension as they are asked for."""
        if not isinstance(node, ast.ListComp):
            items = self._apply(elements, [node], slots, node)
            return lambda frame: iter(items(frame))
        loops, cost = [], 1 + sum(1 for _ in ast.walk(node)) // 4
        for loop in node.generators:
            source = self._apply(elements, [loop.iter], slots, loop.iter)
            names = [each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name)]
            slots = {**slots, **{name: next(self.slots) for name in names}}
            tests = _junction([self._test(each, slots) for each in loop.ifs], decisive=False)
            loops.append((source, _binder(loop.target, [slots[name] for name in names]), tests))
        element = self.value(node.elt, slots)

        def stream(frame: Frame, level: int = 0) -> Iterator[Any]:
            source, bind, wanted = loops[level]
            for item in source(frame):
                frame.spend(cost)
                bind(frame, item)
                if not wanted(frame):
                    continue
                if level + 1 == len(loops):
                    yield element(frame)
                else:
                    yield from stream(frame, level + 1)

        return stream


def _default(find: Evaluator, fallback: Evaluator) -> Evaluator:
    return lambda f: fallback(f) if (found := find(f)) is ABSENT or found is None else found


def _junction(tests: list[Evaluator], decisive: bool) -> Evaluator:
    """`or` stops at the first true, and `and` at the first false."""

    def junction(frame: Frame) -> Any:
        for test in tests:
            if test(frame) is decisive:
                return decisive
        return not decisive

    return junction


def _binder(target: ast.expr, slots: list[int | str]) -> Callable[[Frame, Data], None]:
    def bind(frame: Frame, item: Data) -> None:
        if isinstance(target, ast.Name):
            frame.bound[slots[0]] = item
        elif isinstance(item, list) and len(item) == len(slots):
            frame.bound.update(zip(slots, item, strict=True))
        else:
            raise DataError(f"cannot unpack {brief(item)} into {ast.unparse(target)}")

    return bind


def _recalled(name: str, index: Evaluator | None, required: bool) -> Evaluator:
    def recalled(frame: Frame) -> Any:
        key = as_key(index(frame)) if index else None
        if (found := frame.recall.entry(name, key, frame)) is ABSENT and required:
            under = "" if key is None else f" for {brief(key)}"
            raise DataError(f"memory.{name} holds nothing{under} yet")
        return found

    return recalled


def _member(owner: Evaluator, index: Evaluator, required: bool, written: ast.expr) -> Evaluator:
    def member(frame: Frame) -> Any:
        if (within := owner(frame)) is ABSENT or (within is None and not required):
            return ABSENT
        key = index(frame)
        if type(within) is dict:
            found = within.get(key if type(key) is str else as_key(key), ABSENT)
        elif type(within) is list and type(key) is not str:
            place = as_whole(key)
            found = within[place] if -len(within) <= place < len(within) else ABSENT
        else:
            where = f"{ast.unparse(written):.200} is {brief(within)}"
            raise DataError(f"{where}, which has no {brief(key)}")
        if found is ABSENT and required:
            raise DataError(f"{ast.unparse(written):.200} has no {brief(key)}")
        return found

    return member
