"""The values of data expressions: those of JSON, with numbers that are exact decimals.

Whatever a caller passes is copied into these plain types before an expression sees it, so no
expression ever holds one of the caller's objects. No value is changed once it is made.
"""

import datetime
import decimal
import json
from collections.abc import Mapping
from decimal import Decimal
from json.encoder import encode_basestring_ascii as quote

from seedfsm.core.text import one_line, shorten
from seedfsm.errors import SeedError

type Data = bool | int | Decimal | str | list[Data] | dict[str, Data] | None

MAX_WORK = 1_000_000  # for one expression, or for filling one memory on one event
MAX_INPUT = 10_000_000  # characters of JSON text
MAX_NESTING = 100
MAX_DIGITS = 500
CHARACTERS_A_STEP = 32

KINDS = {
    type(None): "none",
    bool: "true or false",
    int: "a number",
    Decimal: "a number",
    str: "text",
    list: "a list",
    dict: "a table",
}


class DataError(SeedError):
    """A data expression has no value. The message says what was missing or wrong."""


class LimitError(DataError):
    """Work or data is past a limit, or the data holds what JSON cannot."""


class Budget:
    """The work that is left. A step is an item that is visited, or a short run of text."""

    left = MAX_WORK

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError(f"it takes over {MAX_WORK:,} steps of work")


def plain(value: object, budget: Budget, depth: int = 0) -> Data:
    """A copy of a caller's value, in the plain types."""
    if isinstance(value, (dict, list, tuple)):
        if depth > MAX_NESTING:
            raise LimitError(f"the data is nested deeper than {MAX_NESTING} levels")
        budget.spend(len(value))
        depth += 1
        if isinstance(value, (list, tuple)):
            return [plain(each, budget, depth) for each in value]
        return {
            key if type(key) is str else as_key(plain(key, budget)): (
                each if type(each) is str else plain(each, budget, depth)
            )
            for key, each in value.items()
        }
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if value.bit_length() > 320:
            raise LimitError("a number is too large")
        return int(value)
    if isinstance(value, float | Decimal):
        return exact(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return plain(dict(value), budget, depth)
    raise LimitError(f"a {type(value).__name__} is not JSON data")


def exact(value: float | Decimal | str) -> Decimal:
    """A float is taken as it prints, so 0.1 is one tenth."""
    try:
        number = Decimal(float.__repr__(value) if isinstance(value, float) else value)
    except decimal.InvalidOperation:
        raise DataError(f"{brief(str(value))} is not a number") from None
    if not number.is_finite() or max(abs(number.adjusted()), len(str(number))) > MAX_DIGITS:
        raise LimitError(f"{brief(str(value))} is not a number that can be used")
    return number


_DECODER = json.JSONDecoder(parse_float=exact, parse_constant=exact)


def decode(text: str) -> Data:
    if len(text) > MAX_INPUT:
        raise LimitError(f"the text is longer than {MAX_INPUT:,} characters")
    try:
        value: Data = _DECODER.decode(text.removeprefix("\ufeff"))
    except RecursionError:
        raise LimitError(f"the data is nested deeper than {MAX_NESTING} levels") from None
    except ValueError:
        raise DataError(f"{brief(text)} is not JSON") from None
    return value


def encode(value: Data, budget: Budget, depth: int = 0) -> str:
    """One line of ASCII JSON with no tab in it. `json.dumps` cannot write an exact decimal."""
    if isinstance(value, str):
        budget.spend(len(value) // CHARACTERS_A_STEP)
        return quote(value)
    if isinstance(value, list | dict):
        if depth > MAX_NESTING:
            raise LimitError(f"the data is nested deeper than {MAX_NESTING} levels")
        budget.spend(len(value))
        if isinstance(value, list):
            return f"[{','.join([encode(each, budget, depth + 1) for each in value])}]"
        pairs = [f"{encode(k, budget)}:{encode(v, budget, depth + 1)}" for k, v in value.items()]
        return f"{{{','.join(pairs)}}}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    budget.spend(len(digits := str(value)) // CHARACTERS_A_STEP)
    return digits


def whole(value: Data) -> int | None:
    """The value as an int, if it is a whole number."""
    if type(value) is int:
        return value
    return int(value) if type(value) is Decimal and value == int(value) else None


def as_key(value: Data) -> str:
    """JSON's keys are text, so the whole number 7 and the text "7" are one key."""
    if type(value) is str:
        return value
    if (number := whole(value)) is None:
        raise DataError(f"a key is text or a whole number, not {brief(value)}")
    return str(number)


def brief(value: Data) -> str:
    """A value as a message shows it."""
    if isinstance(value, str):
        return f"'{one_line(shorten(value, 60))}'"
    return shorten(str(value), 60) if KINDS[type(value)] == "a number" else KINDS[type(value)]
