"""The files that `init` writes into `.seedfsm/`."""

import os
from pathlib import Path
from typing import Any

from attrs import asdict
lazy import tomlkit
lazy from tomlkit.items import InlineTable

from seedfsm.coding.tables import CodingDocument, Plugin
from seedfsm.errors import InputError
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec

_BASE = "base.toml"
_SPEC = "# This project's rules. Tables here are merged over those of the spec that it extends.\n"
_INVARIANTS = "# What the rules must guarantee. Add your own as [invariants.NAME].\n"
_VOICE = "# Reword any refusal or notice here. Words never change a verdict.\n"
_TEST = '#!/usr/bin/env bash\nexec seedfsm verify --once "$(dirname "$0")/../spec.toml"\n'
_HISTORY = "# How these rules came to be\n\nWritten by `seedfsm init`.\n"


def scaffold(source: str) -> dict[str, bytes]:
    """The contents of `.seedfsm/` for a bundled spec, or for a copy of the user's own."""
    is_bundled = source in sources.bundled()
    copied = {} if is_bundled else _copy(Path(source))
    own = _SPEC + tomlkit.dumps({"extends": source if is_bundled else _BASE})
    # Pinned, so that a change to the spec's `extends` cannot swap the invariants as well.
    pinned = {"extends": source} if is_bundled else _nearest_bundled(Path(source))
    texts = {
        sources.INVARIANTS: _INVARIANTS + tomlkit.dumps(pinned),
        sources.VOICE: _VOICE,
        "tests/test-spec.sh": _TEST,
        "docs/evolution.md": _HISTORY,
        # Last, because its presence says that all is written.
        "spec.toml": own,
    }
    defaults = {path: text.encode() for path, text in texts.items() if path not in copied}
    return copied | defaults


def _copy(file: Path) -> dict[str, bytes]:
    copied = {}

    def read(path: Path) -> bytes | None:
        if (data := sources.read_file(path)) is not None:
            name = _BASE if path == file else os.path.relpath(path, file.parent)
            if name.startswith("../") or name == "spec.toml" or (name == _BASE and path != file):
                raise InputError(
                    f"{path} cannot be copied: keep a spec's parts below its folder,"
                    f" under other names than spec.toml and {_BASE}"
                )
            copied[name] = data
        return data

    load_spec(file, read=read)
    return copied


def _nearest_bundled(file: Path) -> dict[str, str]:
    chain = sources.lineage(sources.File(file, sources.read_file))
    names = [each.path.parent.name for each, _ in chain if each.is_bundled]
    return {"extends": names[-1]} if names else {}


def amended(text: str, old: CodingDocument, new: CodingDocument) -> str:
    """A spec file with what was discovered written into it. Its comments and order stay."""
    document = tomlkit.parse(text)

    def put(value: object, *keys: str) -> None:
        table: Any = document
        for key in keys[:-1]:
            if not isinstance(table.get(key), dict):
                is_inline = isinstance(table, InlineTable)
                table[key] = tomlkit.inline_table() if is_inline else tomlkit.table(key != keys[-2])
            table = table[key]
        table[keys[-1]] = list(value) if isinstance(value, tuple) else value

    for name, plugin in new.plugins.items():
        before = asdict(old.plugins.get(name, Plugin()), recurse=False)
        for key, value in asdict(plugin, recurse=False).items():
            if value != before[key]:
                put(value, "plugins", name, key)
    for link in [link for link in new.layout.links if link not in old.layout.links]:
        put(new.layout.links[link], "layout", "links", link)
    if new.layout.external != old.layout.external:
        put(new.layout.external, "layout", "external")
    if new.suite.project != old.suite.project:
        put(new.suite.project, "suite", "project")
    return tomlkit.dumps(document)
