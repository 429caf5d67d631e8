"""Handling of text that an agent or a user wrote."""

import itertools
import re
from collections.abc import Collection, Mapping

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each letter counts.
_SPACELESS = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff]"
)
_LETTER = re.compile(r"[^\W_]")


def count_words(text: str) -> int:
    spaced, letters = _SPACELESS.subn(" ", text)
    return letters + sum(1 for each in spaced.split() if _LETTER.search(each))


def one_line(text: str) -> str:
    """The text with line breaks, terminal escapes and other invisible codes spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def printable(text: str) -> str:
    """Like `one_line`, but lines stay lines."""
    return "\n".join(one_line(line.expandtabs()) for line in text.splitlines())


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def word(value: object) -> str:
    """A value as a spec spells it, less any quotes."""
    return value if isinstance(value, str) else str(value).lower()


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={word(value)}" for key, value in values.items())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(names: Collection[str], most: int = 8) -> str:
    shown = ", ".join(one_line(name) for name in itertools.islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
