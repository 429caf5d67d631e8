"""Versions of a file, and what it takes to recognise one edit inside another."""

import hashlib
from collections import Counter
from collections.abc import Set

from seedfsm.coding.settings import is_equivalent
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import EXECUTABLE, FILE

ABSENT = b""
REORDERED = "~"
_MODE = 6  # digits
_LARGEST = 1_000_000  # bytes; of a larger file only the digest is compared

type Version = bytes  # the mode as git writes it, then the content
type Marks = Set[str]


def version(mode: str, data: bytes) -> Version:
    """Line endings are left out of account, since git may convert them."""
    if len(data) > _LARGEST or b"\0" in data:
        return mode.encode() + b"\0" + digest(data).encode()
    return mode.encode() + data.replace(b"\r\n", b"\n")


def parts(of: Version) -> tuple[bytes, bytes]:
    """The mode and the content."""
    return of[:_MODE], of[_MODE:]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def marks(old: Version, new: Version) -> Marks:
    """A mark for each line that an edit adds or removes, and one if it moves any. They stay the
    same when the edit is merged, rebased or squashed."""
    before, after = _lines(old), _lines(new)
    added, removed = Counter(after) - Counter(before), Counter(before) - Counter(after)
    found = {f"+{digest(line)}" for line in added} | {f"-{digest(line)}" for line in removed}
    changed = added.keys() | removed.keys()
    if [line for line in before if line not in changed] != [
        line for line in after if line not in changed
    ]:
        found.add(REORDERED)
    return found


def includes(whole: Marks, edit: Marks) -> bool:
    return bool(edit) and telling(edit) <= whole


def telling(edit: Marks) -> Marks:
    """What an edit adds is enough to know it by: a squash may hide what it removed."""
    return {mark for mark in edit if mark.startswith("+")} or edit


def overlaps(whole: Marks, edit: Marks) -> bool:
    """A line that moved could be any line of the edit."""
    return REORDERED in whole or not whole.isdisjoint(edit)


def is_alike(atlas: Atlas, path: str, old: Version, new: Version) -> bool:
    """Whether two versions differ at most in a part of the file that is not guarded."""
    if not (atlas.settings_name(path) or atlas.locate(path).front_matter):
        return old == new
    (old_mode, before), (new_mode, after) = parts(old), parts(new)
    is_text = not any(content.startswith(b"\0") for content in (before, after))
    is_plain = is_text and {old_mode.decode(), new_mode.decode()} <= {"", FILE, EXECUTABLE}
    return old == new or (is_plain and is_equivalent(atlas, path, before, after))


def _lines(of: Version) -> list[bytes]:
    mode, content = parts(of)
    return [b"\0" + mode, *content.splitlines()] if of else []
