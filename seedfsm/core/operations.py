"""The operators, functions and methods of data expressions.

None of them converts a value in silence: `'100' > 5` and `['a'] == 'a'` are errors, because an
answer of false could let a call through. Each is charged for its work before it does it.
"""

import ast
import datetime
import decimal
import functools
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from seedfsm.core.values import (
    CHARACTERS_A_STEP,
    KINDS,
    Budget,
    Data,
    DataError,
    as_key,
    brief,
    decode,
    encode,
    exact,
    whole,
)
from seedfsm.spec.durations import seconds
from seedfsm.spec.problems import ExpressionError

Operation = Callable[..., Any]  # takes the budget, and then its operands

_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Subnormal]
_EXACT = decimal.Context(prec=100, Emax=400, Emin=-400, traps=[*_TRAPS, decimal.Inexact])
_ROUNDED = decimal.Context(
    prec=40, Emax=400, Emin=-400, traps=_TRAPS, rounding=decimal.ROUND_HALF_UP
)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_WORD = re.compile(r"""[^\s,;<>()\[\]{}"“”]+""")


def _wrong(wanted: str, value: Data) -> DataError:
    return DataError(f"expected {wanted}, found {brief(value)}")


def truth(value: Data) -> bool:
    if type(value) is not bool:
        raise _wrong("true or false", value)
    return value


def as_number(value: Data) -> int | Decimal:
    if type(value) is int or type(value) is Decimal:
        return value
    raise _wrong("a number", value)


def as_whole(value: Data) -> int:
    if (number := whole(value)) is None:
        raise _wrong("a whole number", value)
    return number


def as_text(budget: Budget, value: Data) -> str:
    if type(value) is not str:
        raise _wrong("text", value)
    budget.spend(len(value) // CHARACTERS_A_STEP)
    return value


def as_table(value: Data) -> dict[str, Data]:
    if type(value) is not dict:
        raise _wrong("a table", value)
    return value


def elements(budget: Budget, value: Data) -> list[Any]:
    """A list's items, or a table's keys."""
    if not isinstance(value, list | dict):
        raise _wrong("a list", value)
    budget.spend(len(value))
    return value if isinstance(value, list) else list(value)


def _same(budget: Budget, left: Any, right: Any) -> bool:
    kind = type(left)
    if kind is str:
        budget.spend(len(left) // CHARACTERS_A_STEP)
    elif KINDS[kind] != KINDS[type(right)]:
        return False
    elif kind is list or kind is dict:
        budget.spend(len(left))
        if len(left) != len(right):
            return False
        if kind is list:
            return all(_same(budget, *pair) for pair in zip(left, right, strict=True))
        return all(key in right and _same(budget, each, right[key]) for key, each in left.items())
    return bool(left == right)


def _comparable(left: Data, right: Data) -> bool:
    return KINDS[type(left)] == KINDS[type(right)] or left is None or right is None


def _equal(budget: Budget, left: Data, right: Data) -> bool:
    if type(left) is not type(right) and not _comparable(left, right):
        raise DataError(f"cannot compare {brief(left)} with {brief(right)}")
    return _same(budget, left, right)


def _inside(budget: Budget, item: Data, within: Data) -> bool:
    if isinstance(within, dict):
        return as_key(item) in within
    if isinstance(within, str):
        return as_text(budget, item) in as_text(budget, within)
    items = elements(budget, within)
    if any(_same(budget, item, each) for each in items):
        return True
    known = [each for each in items if each is not None]
    if known and not any(_comparable(item, each) for each in known):
        raise DataError(f"cannot compare {brief(item)} with {brief(known[0])}")
    return False


def _ordering(test: Callable[[Any, Any], bool]) -> Operation:
    def compare(budget: Budget, left: Data, right: Data) -> bool:
        if type(left) is int is type(right):
            return test(left, right)
        if type(left) is str is type(right):
            return test(as_text(budget, left), right)
        return test(as_number(left), as_number(right))

    return compare


def _arithmetic(work: Callable[[Any, Any], Decimal]) -> Operation:
    def calculate(_: Budget, left: Data, right: Data) -> Decimal:
        try:
            return work(as_number(left), as_number(right))
        except decimal.DecimalException:
            raise DataError(f"{brief(left)} and {brief(right)} have no exact result") from None

    return calculate


_plus, _minus = _arithmetic(_EXACT.add), _arithmetic(_EXACT.subtract)


def _add(budget: Budget, left: Data, right: Data) -> Any:
    if type(left) is str:
        return as_text(budget, left) + as_text(budget, right)
    if type(left) is list and type(right) is list:
        return elements(budget, left) + elements(budget, right)
    return _plus(budget, left, right)


def negate(budget: Budget, value: Data) -> Any:
    return _minus(budget, 0, value)


def cut(budget: Budget, value: Data, start: Data, stop: Data) -> Any:
    items = elements(budget, value) if isinstance(value, list) else as_text(budget, value)
    return items[slice(*(None if each is None else as_whole(each) for each in (start, stop)))]


def _length(_: Budget, value: Data) -> int:
    if not isinstance(value, str | list | dict):
        raise _wrong("a list, a table or text", value)
    return len(value)


def _sorted(budget: Budget, value: Data) -> list[Any]:
    items = elements(budget, value)
    if items and type(items[0]) is str:
        return sorted([as_text(budget, each) for each in items])
    return sorted(map(as_number, items))


def _extreme(index: int) -> Operation:
    def pick(budget: Budget, *values: Data) -> Any:
        if not (items := _sorted(budget, values[0] if len(values) == 1 else list(values))):
            raise DataError("an empty list has no least or greatest item")
        return items[index]

    return pick


def _zip(budget: Budget, *values: Data) -> list[list[Data]]:
    lists = [elements(budget, each) for each in values]
    if len(set(map(len, lists))) > 1:
        raise DataError("the lists differ in length")
    return [list(each) for each in zip(*lists, strict=True)]


def _round(budget: Budget, value: Data, places: Data = 0) -> Any:
    def rounded(number: int | Decimal, places: Data) -> Decimal:
        return _ROUNDED.quantize(number, _ROUNDED.scaleb(1, -as_whole(places)))

    return _arithmetic(rounded)(budget, value, places)


def _number(budget: Budget, value: Data) -> int | Decimal:
    return exact(as_text(budget, value)) if type(value) is str else as_number(value)


def time(text: str) -> Decimal:
    """Seconds since 1970. A time with no zone is in UTC."""
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise DataError(f"{brief(text)} is not a time such as 2024-05-15T15:00:00") from None
    since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH
    return _EXACT.divide(since // datetime.timedelta(microseconds=1), 1_000_000)


def _duration(budget: Budget, value: Data) -> int:
    try:
        return seconds(as_text(budget, value))
    except ExpressionError as error:
        raise DataError(str(error)) from None


def _json(budget: Budget, value: Data) -> Data:
    budget.spend(len(text := as_text(budget, value)) // 4)
    return decode(text)


def _split(budget: Budget, value: Data, separator: Data = None) -> list[Any]:
    if separator == "":
        raise DataError("the separator is empty")
    by = None if separator is None else as_text(budget, separator)
    return elements(budget, [*as_text(budget, value).split(by, budget.left)])


def _words(budget: Budget, value: Data) -> list[str]:
    """The punctuation of a sentence is dropped, so an address or a URL in it stays one word."""
    words = []
    for found in _WORD.finditer(as_text(budget, value)):
        budget.spend(1)
        if word := found[0].lstrip("'`*‘").rstrip(".:!?'`*’"):
            words.append(word)
    return words


def _affix(test: Callable[[str, tuple[str, ...]], bool]) -> Operation:
    def has_one(budget: Budget, value: Data, affixes: Data) -> bool:
        choices = elements(budget, affixes) if isinstance(affixes, list) else [affixes]
        return test(as_text(budget, value), tuple(as_text(budget, each) for each in choices))

    return has_one


def _count(budget: Budget, value: Data, item: Data) -> int:
    if isinstance(value, str):
        return as_text(budget, value).count(as_text(budget, item))
    return sum(_equal(budget, item, each) for each in elements(budget, value))


def _pairs(budget: Budget, value: Data) -> list[list[Data]]:
    table = as_table(value)
    return [[key, table[key]] for key in elements(budget, table)]


OPERATORS: Mapping[type[ast.AST], Operation] = {
    ast.Add: _add,
    ast.Sub: _minus,
    ast.Mult: _arithmetic(_EXACT.multiply),
    ast.Div: _arithmetic(_ROUNDED.divide),
    ast.Eq: _equal,
    ast.NotEq: lambda budget, left, right: not _equal(budget, left, right),
    ast.Lt: _ordering(operator.lt),
    ast.LtE: _ordering(operator.le),
    ast.Gt: _ordering(operator.gt),
    ast.GtE: _ordering(operator.ge),
    ast.In: _inside,
    ast.NotIn: lambda budget, item, within: not _inside(budget, item, within),
}

# A method is a function whose first operand is the value before the dot.
CALLABLES: Mapping[str, Operation] = {
    "len": _length,
    "sum": lambda b, items: functools.reduce(functools.partial(_plus, b), elements(b, items), 0),
    "abs": lambda budget, value: negate(budget, value) if as_number(value) < 0 else value,
    "min": _extreme(0),
    "max": _extreme(-1),
    "round": _round,
    "sorted": _sorted,
    "set": lambda budget, items: list(dict.fromkeys(_sorted(budget, items))),
    "zip": _zip,
    "number": _number,
    "text": lambda budget, value: value if type(value) is str else encode(value, budget),
    "json": _json,
    "words": _words,
    "time": lambda budget, value: time(as_text(budget, value)),
    "duration": _duration,
    "lower": lambda budget, value: as_text(budget, value).lower(),
    "upper": lambda budget, value: as_text(budget, value).upper(),
    "strip": lambda budget, value: as_text(budget, value).strip(),
    "split": _split,
    "startswith": _affix(str.startswith),
    "endswith": _affix(str.endswith),
    "count": _count,
    "keys": lambda budget, value: elements(budget, as_table(value)),
    "values": lambda budget, value: [each for _, each in _pairs(budget, value)],
    "items": _pairs,
}
