"""Read the files under one directory, trusting neither their names nor their contents."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from attrs import evolve, field, frozen

from seedfsm.audit.model import Audit, Concern
from seedfsm.audit.node import Node

MAX_BYTES = 2**20


@frozen
class Files:
    """A file that cannot be read is a finding, and comes back as an absent node."""

    root: Path
    audit: Audit
    _read: set[tuple[str, str]] = field(factory=set, init=False)

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def text(self, name: str, role: str) -> Node:
        """A file's text. Absent, too, if the audit has read it in this role already."""
        node = Node(self.audit, os.path.normpath(name))
        if (node.file, role) in self._read:
            return node
        self._read.add((node.file, role))
        try:
            path = self._inside(name)
            if not path.is_file():  # Opening a pipe would hang.
                raise ValueError("it is not a regular file")
            if path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES} bytes")
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            node.warn(Concern.UNREAD, f"cannot be read: {_reason(error)}")
            return node
        if node.file not in self.audit.files:
            self.audit.files.append(node.file)
        return evolve(node, value=text)

    def json(self, name: str, role: str) -> Node:
        node = self.text(name, role)
        if not node.present:
            return node

        def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            for key, count in Counter(key for key, _ in pairs).items():
                if count > 1:
                    node.warn(Concern.MALFORMED, f'repeats the key "{key}"; only the last counts')
            return dict(pairs)

        try:
            value = json.loads(node.value, object_pairs_hook=unique, parse_constant=_reject)
        except (ValueError, RecursionError) as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
            node.warn(Concern.MALFORMED, f"is not valid JSON: {reason}")
            return Node(self.audit, node.file)
        return evolve(node, value=value)

    def optional_json(self, name: str, role: str) -> Node:
        return self.json(name, role) if self.exists(name) else Node(self.audit, name)

    def under(self, name: str) -> Iterator[str]:
        """The names of the files at or below `name`."""
        pending, listed = [os.path.normpath(name)], set()
        while pending:
            name = pending.pop()
            try:
                path = self._inside(name)
                if not path.is_dir():
                    yield name
                elif path not in listed:  # Links may form a cycle.
                    listed.add(path)
                    entries = sorted(os.listdir(path), reverse=True)
                    pending += [os.path.join(name, entry) for entry in entries]
            except (OSError, ValueError) as error:
                Node(self.audit, name).warn(Concern.UNREAD, f"cannot be read: {_reason(error)}")

    def _inside(self, name: str) -> Path:
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root):
            raise ValueError("it leads outside the audited directory")
        path.stat()
        return path


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    return getattr(error, "strerror", None) or str(error)


def _reject(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
