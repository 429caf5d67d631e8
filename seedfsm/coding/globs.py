"""The globs of a spec."""

import re
from collections.abc import Iterable

import bracex
from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
_MAX_ALTERNATIVES = 1000
_WILDCARD = re.compile(r"(?<!\\)[*?\[]")


def matcher(patterns: Iterable[str], ignore_case: bool = False) -> re.Pattern[str]:
    """One expression for several globs; use `fullmatch`."""
    flags = _FLAGS | (glob.IGNORECASE if ignore_case else 0)
    translated = (glob.translate(pattern, flags=flags)[0] for pattern in patterns)
    return re.compile("|".join(each for group in translated for each in group) or "(?!)")


def literal(path: str) -> str:
    """The glob that matches just this path."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def roots_of_globs(patterns: Iterable[str]) -> list[str]:
    """The files and directories that hold all that the globs match. Raises ValueError for a glob
    that could match anywhere, because the whole project would be searched at every call."""
    roots = []
    for pattern in patterns:
        try:
            alternatives = bracex.expand(pattern, keep_escapes=True, limit=_MAX_ALTERNATIVES)
        except bracex.ExpansionLimitException:
            raise ValueError(f"{pattern!r:.60} has over {_MAX_ALTERNATIVES} alternatives") from None
        for each in alternatives or [""]:
            if wildcard := _WILDCARD.search(each):
                each = each[: wildcard.start()].rpartition("/")[0]
            if not each:
                raise ValueError(f"{pattern!r:.60} must start with a file's or a directory's name")
            roots.append(re.sub(r"\\(.)", r"\1", each))
    return list(dict.fromkeys(roots))
