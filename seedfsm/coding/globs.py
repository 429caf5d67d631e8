"""The globs of a spec."""

import functools
import re
from collections.abc import Iterable

import bracex
lazy from wcmatch import glob

_MAX_ALTERNATIVES = 1000
_NOT_LITERAL = re.compile(r"\[.*|\\.?|[*?/]")
_WILDCARD = re.compile(r"(?<!\\)[*?\[]")


def matches(patterns: tuple[str, ...], path: str, ignore_case: bool = False) -> bool:
    """A glob is compiled only once a path holds its longest literal part. Compiling them all
    would take longer than the rest of a hook's call."""
    folded = path.lower() if ignore_case else path
    return any(
        part in folded and _compiled(pattern, ignore_case).fullmatch(path)
        for part, pattern in _alternatives(patterns, ignore_case)
    )


@functools.lru_cache(maxsize=1024)
def _alternatives(patterns: tuple[str, ...], ignore_case: bool) -> list[tuple[str, str]]:
    expanded = (each for pattern in patterns for each in _expanded(pattern))
    return [
        (max(_NOT_LITERAL.split(each.lower() if ignore_case else each), key=len), each)
        for each in expanded
    ]


@functools.lru_cache(maxsize=4096)
def _compiled(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | (glob.IGNORECASE if ignore_case else 0)
    return re.compile("|".join(glob.translate(pattern, flags=flags)[0]) or "(?!)")


@functools.lru_cache(maxsize=4096)
def _expanded(pattern: str) -> list[str]:
    """Raises ValueError."""
    if "{" not in pattern:
        return [pattern]
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=_MAX_ALTERNATIVES)
    except bracex.ExpansionLimitException:
        raise ValueError(f"{pattern!r:.60} has over {_MAX_ALTERNATIVES} alternatives") from None


def literal(path: str) -> str:
    """The glob that matches just this path."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def roots_of_globs(patterns: Iterable[str]) -> list[str]:
    """The files and directories that hold all that the globs match. Raises ValueError for a glob
    that could match anywhere, because the whole project would be searched at every call."""
    roots = []
    for pattern in patterns:
        for each in _expanded(pattern) or [""]:
            if wildcard := _WILDCARD.search(each):
                each = each[: wildcard.start()].rpartition("/")[0]
            if not each:
                raise ValueError(f"{pattern!r:.60} must start with a file's or a directory's name")
            roots.append(re.sub(r"\\(.)", r"\1", each))
    return list(dict.fromkeys(roots))
