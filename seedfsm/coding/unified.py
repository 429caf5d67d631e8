"""A change as the operator is shown it. No byte of it can hide or act on a terminal."""

import difflib
from collections.abc import Iterator

from attrs import frozen

from seedfsm.coding.vault import EXECUTABLE, FILE, LINK, Files, Vault
from seedfsm.core.text import one_line

_MODES = {FILE: "a file", EXECUTABLE: "an executable file", LINK: "a symbolic link"}
_MAX_MATCHED = 5000  # lines; matching takes quadratic time, so a longer file is shown whole


@frozen
class FileDiff:
    path: str
    note: str
    lines: tuple[str, ...]

    @property
    def summary(self) -> str:
        added, removed = (sum(line[0] == sign for line in self.lines) for sign in "+-")
        return f"{one_line(self.path)}{self.note}: +{added} -{removed}"

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.lines])


def diffs(vault: Vault, old: Files, new: Files) -> Iterator[FileDiff]:
    for path in sorted(old.keys() | new.keys()):
        entries = old.get(path), new.get(path)
        if entries[0] == entries[1]:
            continue
        was, now = (_MODES.get(entry.partition(" ")[0]) if entry else None for entry in entries)
        notes = (
            [] if was == now else [f"now {now}" if was else f"new, {now}"] if now else ["removed"]
        )
        texts = [vault.data(entry) if entry else b"" for entry in entries]
        lines = _lines(*map(_shown, texts))
        yield FileDiff(path, "".join(f" ({note})" for note in notes), tuple(lines))


def _shown(data: bytes) -> list[str]:
    """Only a line feed ends a line. A script with a NUL in it still runs, so it is shown too."""
    *lines, last = data.decode(errors="backslashreplace").replace("\t", "    ").split("\n")
    return [*map(one_line, lines), *([f"{one_line(last)} [no line end]"] if last else [])]


def _lines(old: list[str], new: list[str]) -> list[str]:
    if max(len(old), len(new)) > _MAX_MATCHED:
        return [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]
