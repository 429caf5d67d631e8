"""Rare spellings, and what becomes of a command at the edge of what can be followed."""

import os

import pytest

from tests.coding.shell.commands import HOOK

MANY = range(1500)
# Each command, whether it is opaque, and a file that it must be seen to write.
CORNERS = {
    "find by a name in any case": ("find .claude -iname GUARD.SH -delete", False, HOOK),
    "find with an untold pattern": ('find src -name "$X" -delete', True, None),
    "find that writes its list": ("find . -fprint list", False, "list"),
    "find with its own format": ("rm $(find src -printf '%p ')", True, None),
    "find with too many terms": ("find src " + "-name a -o " * 200 + "-name b -delete", True, None),
    "an else branch": ("if a; then :; else touch x; fi", False, "x"),
    "a script from a pipe": ("bash <(curl example)", True, None),
    "code as one line": ("watch 'touch x'", False, "x"),
    "an escape in double quotes": ('touch "a\\$b\\c"', False, "a$b\\c"),
    "a joined line in double quotes": ('touch "a\\\nb"', False, "ab"),
    "an octal escape": ("touch $'\\170'", False, "x"),
    "another descriptor's input": ("cat 3< src/a.py > x", False, "x"),
    "a copied input descriptor": ("cat <&3 > x", False, "x"),
    "an appended variable": ("f=a; f+=b; touch $f", False, "ab"),
    "an exported variable": ("g=x; export f=$g; touch $f", False, "x"),
    "a range of letters": ("touch {a..c}", False, "b"),
    "standard output as a file": ("sort -o - src/a.py > x", False, "x"),
    "a glob in an untold directory": ('cd "$X"; rm *.py', True, None),
    "a path that is too long": ("touch " + "a" * 5000, True, None),
    "too many alternatives": ("touch " + "{a,b}" * 2000, True, None),
    "too many variables": ("".join(f"v{n}=x; " for n in MANY) + "touch $v1499", True, None),
    "too many directories": ("".join(f"a && cd d{n}; " for n in range(40)) + "touch x", True, None),
}


@pytest.mark.parametrize("name", CORNERS)
def test_corner(read, root, shell, name):
    command, opaque, written = CORNERS[name]
    analysis = read(command)
    assert (shell.opaque in analysis.classes) == opaque
    assert written is None or written in {os.path.relpath(path, root) for path in analysis.writes}
