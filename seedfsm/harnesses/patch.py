"""Which files one of Codex's patches writes.

It reads at least as much as Codex does: a line that Codex would reject is passed over, since
Codex then applies nothing.
"""

import itertools
import re

from attrs import frozen

from seedfsm.coding.events import Edit
from seedfsm.errors import InputError

MAX_FILES = 2000
_MAX_HUNKS = 200  # that are followed to learn a file's new text

# What Rust trims. Python's `strip` also takes four control codes, which can be part of a name.
_SPACE = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and not "\x1c" <= c <= "\x1f")
_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")


@frozen
class FilePatch:
    """`path` gets the text of `source`, or no text, after `edits`. No edits: it is removed."""

    path: str
    source: str | None = None
    edits: tuple[Edit, ...] | None = None

    def result(self, text: str) -> str | None:
        """The new text. A hunk that only Codex's looser search can place is added at the end."""
        if self.edits is None:
            return None
        for edit in self.edits[:_MAX_HUNKS]:
            found = edit.old and edit.old in text
            text = text.replace(edit.old, edit.new, 1) if found else text + edit.new
        return text + "".join(edit.new for edit in self.edits[_MAX_HUNKS:])


def parse_patch(text: str) -> list[FilePatch]:
    """A move is a removal and a write. Raises InputError."""
    changes: list[FilePatch] = []
    for kind, path, lines in _sections(text):
        if kind == "Move to" and changes:
            moved = changes.pop().path
            changes += [FilePatch(moved), FilePatch(path, moved, _edits(lines))]
        elif kind == "Delete File":
            changes.append(FilePatch(path))
        else:
            changes.append(FilePatch(path, path if kind == "Update File" else None, _edits(lines)))
    if not changes:
        raise InputError(
            "the patch names no file: it needs a line such as '*** Add File: PATH',"
            " '*** Update File: PATH' or '*** Delete File: PATH'"
        )
    return changes


def _sections(text: str) -> list[tuple[str, str, list[str]]]:
    sections: list[tuple[str, str, list[str]]] = []
    updating = False
    for line in text.removeprefix("\ufeff").split("\n"):
        # A header may be indented, except in an update, where a space begins a line of context.
        is_context = updating and line.startswith(" ")
        if not is_context and (header := _HEADER.fullmatch(line.strip(_SPACE))):
            if len(sections) == MAX_FILES:
                raise InputError(f"a patch is limited to {MAX_FILES:,} files")
            sections.append((header[1], header[2], []))
            updating = header[1] in ("Update File", "Move to")
        elif line.startswith("***"):
            updating = False
        elif sections:
            sections[-1][2].append(line.removesuffix("\r"))
    return sections


def _edits(lines: list[str]) -> tuple[Edit, ...]:
    groups = itertools.groupby(lines, lambda line: line.startswith("@@"))
    hunks = [list(group) for is_marker, group in groups if not is_marker]
    return tuple(Edit(_side(hunk, "-"), _side(hunk, "+")) for hunk in hunks)


def _side(hunk: list[str], sign: str) -> str:
    while hunk and not hunk[-1]:
        hunk.pop()
    return "".join(f"{line[1:]}\n" for line in hunk if line[:1] in ("", " ", sign))
