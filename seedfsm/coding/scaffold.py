"""The files that `init` writes into `.seedfsm/`."""

import os
import posixpath
from pathlib import Path
from typing import Any

import tomli_w
from wcmatch import glob

from seedfsm.coding.git import Git
from seedfsm.coding.seal import sealed_paths
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.errors import InputError
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec

_MANIFEST = ".claude-plugin/plugin.json"
_BASE = "base.toml"
_SPEC = "# This project's rules. Tables here are merged over those of the spec that it extends.\n"
_INVARIANTS = "# What the rules must guarantee. Add your own as [invariants.NAME].\n"
_VOICE = "# Reword any refusal or notice here. Words never change a verdict.\n"
_TEST = '#!/usr/bin/env bash\nexec seedfsm verify --once "$(dirname "$0")/../spec.toml"\n'
_HISTORY = "# How these rules came to be\n\nWritten by `seedfsm init`.\n"


def scaffold(source: str, git: Git) -> dict[str, bytes]:
    """The contents of `.seedfsm/` for a bundled spec, or for a copy of the user's own."""
    is_bundled = source in sources.bundled()
    spec, copied = (load_spec(source), {}) if is_bundled else _copy(Path(source))
    own: dict[str, Any] = {"extends": source if is_bundled else _BASE}
    if layout := _layout(spec, git):
        own["layout"] = layout
    # Pinned, so that a change to the spec's `extends` cannot swap the invariants as well.
    pinned = {"extends": source} if is_bundled else _nearest_bundled(Path(source))
    texts = {
        sources.INVARIANTS: _INVARIANTS + tomli_w.dumps(pinned),
        sources.VOICE: _VOICE,
        "tests/test-spec.sh": _TEST,
        "docs/evolution.md": _HISTORY,
        "spec.toml": _SPEC + tomli_w.dumps(own),  # last: its presence says that all is written
    }
    defaults = {path: text.encode() for path, text in texts.items() if path not in copied}
    return copied | defaults


def _copy(file: Path) -> tuple[Spec, dict[str, bytes]]:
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

    return load_spec(file, read=read), copied


def _nearest_bundled(file: Path) -> dict[str, str]:
    chain = sources.lineage(sources.File(file, sources.read_file))
    names = [each.path.parent.name for each, _ in chain if each.is_bundled]
    return {"extends": names[-1]} if names else {}


def _layout(spec: Spec, git: Git) -> dict[str, Any]:
    """Plugins that the spec does not list, and ignored files that plugins keep for themselves."""
    atlas, plugins = Atlas(spec), dict[str, str]()
    if not tables(spec).layout.plugins:
        return {}
    taken = {*tables(spec).layout.plugins.values()}
    for manifest in sorted(set(git.named([f"*/**/{_MANIFEST}"]))):
        directory, location = manifest.removesuffix(f"/{_MANIFEST}"), atlas.locate(manifest)
        if directory != manifest and location.plugin is None and not atlas.is_unwatched(manifest):
            name = posixpath.basename(directory)
            namesake = atlas.directory(name)
            clash = name in taken or (namesake and (git.root / namesake).exists())
            plugins[directory] = directory.replace("/", "-") if clash else name
            taken.add(plugins[directory])

    roots = [*atlas.guarded_roots(), *plugins]

    def owner(path: str) -> str | None:
        return atlas.locate(path).plugin or next(
            (d for d in plugins if path.startswith(d + "/")), None
        )

    tracked = {owner(path) for path in git.tracked(*roots)} - {None}
    keep = sealed_paths(atlas)
    ignored = [
        glob.escape(path, unix=True) + "**" * path.endswith("/")
        for path in git.ignored(*roots, whole_directories=True)
        if owner(path) in tracked
        and not atlas.is_unwatched(path)
        and (keep(path) or owner(path) in plugins)
    ]
    layout = {"plugins": plugins, "unwatched": {"ignored": ignored} if ignored else {}}
    return {key: table for key, table in layout.items() if table}
