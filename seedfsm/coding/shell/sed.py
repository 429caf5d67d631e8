"""The script language of `sed`: which files a script writes, and whether it runs a command."""

import re

from attrs import frozen

from seedfsm.coding.shell.syntax import UNTOLD

MAX_SCRIPT = 10_000  # characters

_ESCAPED = r"\\."
_BRACKETS = r"\[\^?+\]?+(?:\[:\w++:\]|[^\]\n])*+\]"


def _up_to(delimiter: str, pattern: bool) -> str:
    """Text that ends at a delimiter. In a pattern, one inside brackets does not end it."""
    pieces = f"{_ESCAPED}|{_BRACKETS}" if pattern else _ESCAPED
    return f"(?:{pieces}|(?!{delimiter}).)*+{delimiter}"


# An untold piece in the place of an address is taken for a line number, as in `"${n}p"`.
_ADDRESS = re.compile(
    rf"(?:[\s;,!{{}}$+~0-9{UNTOLD}]++"
    rf"|(?:/{_up_to('/', True)}|\\(?P<mark>.){_up_to('(?P=mark)', True)})[IM]*+)*+",
    re.DOTALL,
)
_COMMAND = re.compile(
    r"[=dDFgGhHlnNpPqQxz]"
    r"|[:btTv][^;\n]*+"
    r"|[#rR][^\n]*+"
    r"|[aic](?:\\.|[^\n])*+"
    r"|(?P<whole>[wWe])"
    rf"|y(?P<y>.){_up_to('(?P=y)', False) * 2}"
    rf"|s(?P<s>.){_up_to('(?P=s)', True)}{_up_to('(?P=s)', False)}(?P<flags>[0-9gpiImMe]*+w?)",
    re.DOTALL,
)


@frozen
class SedScript:
    writes: tuple[str, ...] = ()
    runs_code: bool = False
    understood: bool = True


def read_script(text: str) -> SedScript:
    if len(text) > MAX_SCRIPT:
        return SedScript(understood=False)
    writes: list[str] = []
    at, runs_code = 0, False
    while (address := _ADDRESS.match(text, at)) and address.end() < len(text):
        command = _COMMAND.match(text, address.end())
        if command is None:
            return SedScript(tuple(writes), runs_code, understood=False)
        at, letters = command.end(), command["whole"] or command["flags"] or ""
        runs_code |= "e" in letters
        if command["whole"] or letters.endswith("w"):
            rest = text[at:].partition("\n")[0]
            at += len(rest)
            if letters != "e":
                writes.append(rest.lstrip())
    return SedScript(tuple(writes), runs_code)
