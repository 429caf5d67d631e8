"""Turns marked text into arguments: braces, field splitting and globs."""

import re

from seedfsm.coding.disk import MAX_PATH
from seedfsm.coding.shell.files import Footprint, absolute, escape
from seedfsm.coding.shell.syntax import (
    BRACKET,
    CLOSE,
    COMMA,
    OPEN,
    QUERY,
    SPLIT,
    STAR,
    UNMARK,
    UNTOLD,
)

MAX_ALTERNATIVES = 1024

_UNQUOTED = str.maketrans("*?[ \t\n", STAR + QUERY + BRACKET + SPLIT * 3)
_MARKED = re.compile(f"[{STAR}-\udbff]")
_GLOB = re.compile(f"[{STAR}{QUERY}]|{BRACKET}[^{BRACKET}]*\\]")
_BRACES = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*+){CLOSE}")
_RANGE = re.compile(r"(-?[0-9]{1,9})\.\.(-?[0-9]{1,9})|([a-zA-Z])\.\.([a-zA-Z])")


def unquoted(value: str) -> str:
    """The value of an expansion outside quotes, which is split and globbed."""
    return value.translate(_UNQUOTED)


def fields(text: str) -> list[str]:
    """The marked arguments that one word becomes."""
    texts = _alternatives(text) if OPEN in text and len(text) <= MAX_PATH else [text]
    return [field for text in texts for field in text.split(SPLIT) if field]


def matches(field: str, cwd: str, files: Footprint) -> list[str]:
    """What a field expands to. As in bash, a glob that matches nothing stays as it is."""
    if not _MARKED.search(field):
        return [field]
    text = field.translate(UNMARK)
    if len(field) > MAX_PATH or not _GLOB.search(field):
        return [text]
    pattern = absolute(escape(field).translate(UNMARK), escape(cwd))
    if UNTOLD in pattern:
        return [text]
    found = files.glob(pattern + "/" * text.endswith("/"))
    prefix = "" if text.startswith("/") else cwd.rstrip("/") + "/"
    return [path.removeprefix(prefix) or "." for path in found] or [text]


def _alternatives(text: str) -> list[str]:
    done: dict[str, None] = {}
    stack = [text]
    for _ in range(2 * MAX_ALTERNATIVES):
        text = stack.pop()
        if match := _BRACES.search(text):
            before, after = text[: match.start()], text[match.end() :]
            stack += [before + choice + after for choice in reversed(_choices(match[1]))]
        else:
            done[text] = None
        if not stack:
            return list(done)
        if len(stack) > MAX_ALTERNATIVES:
            break
    return [*done, UNTOLD]


def _choices(inside: str) -> list[str]:
    if COMMA in inside:
        return inside.split(COMMA)
    match = _RANGE.fullmatch(inside)
    if not match:
        return ["{" + inside + "}"]
    first, last = (int(match[1]), int(match[2])) if match[1] else (ord(match[3]), ord(match[4]))
    step = 1 if first <= last else -1
    numbers = range(first, last + step, step)
    if len(numbers) > MAX_ALTERNATIVES:
        return [UNTOLD]
    if not match[1]:
        return [chr(number) for number in numbers]
    width = max(len(end) if end.startswith("0") else 0 for end in (match[1], match[2]))
    return [str(number).zfill(width) for number in numbers]
