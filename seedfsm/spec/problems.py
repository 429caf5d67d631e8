"""What is wrong with a spec: the file, the key and the cause, all of them at once."""

import difflib
from collections.abc import Iterable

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
