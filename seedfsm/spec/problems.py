"""What is wrong with a spec: the file, the key and the cause, all of them at once."""

import difflib
from collections.abc import Callable, Collection, Iterable

from attrs import frozen

from seedfsm.errors import InputError

Key = tuple[str | int, ...]


@frozen
class Problem:
    key: Key
    message: str
    file: str = ""

    def __str__(self) -> str:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        return ": ".join(filter(None, [self.file, dotted.lstrip("."), self.message]))


class ExpressionError(ValueError):
    """An expression is malformed, ill-typed or names something unknown."""


class Problems(list[Problem]):
    """Collects problems instead of stopping at one, so that an author sees them all."""

    def report(self, key: Key, message: str) -> None:
        self.append(Problem(key, message))

    def parsed[T](self, key: Key, parse: Callable[[str], T], text: str | None) -> T | None:
        """None if there is no text, or if it has a problem."""
        try:
            return None if text is None else parse(text)
        except ExpressionError as error:
            self.report(key, str(error))
            return None

    def look_up(self, key: Key, kind: str, name: str | None, known: Collection[str]) -> None:
        if name is not None and name not in known:
            self.report(key, unknown(kind, name, known))


class SpecError(InputError):
    """A spec does not load."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problems,)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """One name, or none."""
    return difflib.get_close_matches(name[:200], list(known), n=1, cutoff=cutoff)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    hints = (f"; the nearest is {each!r}" for each in nearest(name, known, cutoff=0))
    return "".join([f"unknown {kind} {name!r}", *hints])
