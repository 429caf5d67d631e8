"""Lengths of time, written as "90s", "15m", "1h30m" or "7d"."""

import re

from seedfsm.spec.problems import ExpressionError

_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION = re.compile("".join(f"(?:([0-9]{{1,9}}){unit} ?)?" for unit in _UNITS))


def seconds(text: str) -> int:
    found = _DURATION.fullmatch(text)
    parts = zip(found.groups("0"), _UNITS.values(), strict=True) if found else ()
    if not (total := sum(int(number) * unit for number, unit in parts)):
        examples = '"90s", "15m", "1h30m" or "7d"'
        raise ExpressionError(f"expected a duration above 0, such as {examples}, not {text!r:.60}")
    return total
