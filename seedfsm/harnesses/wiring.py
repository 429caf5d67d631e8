"""Merging seedfsm's hooks into a harness's JSON settings, and taking them out again."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from seedfsm.coding.files import replace_file
from seedfsm.coding.git import Git
from seedfsm.coding.install import Edits
from seedfsm.coding.settings import parse_settings
from seedfsm.coding.site import Site
from seedfsm.errors import InputError
from seedfsm.harnesses.harness import NAMES, Harness, Json
from seedfsm.spec.resolved import Spec

_OURS = re.compile(rf"seedfsm\b.*\bhook\W+({'|'.join(NAMES)})\b")


@frozen
class Hooks:
    """A harness's wiring, as the installer asks for it."""

    harness: Harness

    def edits(self, site: Site, spec: Spec | None) -> Edits:
        name = self.harness.settings
        path, old = site.root / name, installed(self.harness, site)
        if path.resolve() != path:
            raise InputError(f"{name} is reached through a symbolic link, so it cannot be sealed")
        wanted = self.harness.wiring(site, spec) if spec else {}
        rewired(read(path), old, wanted, path)

        def edit(data: bytes) -> bytes:
            before = parse(path, data)
            after = rewired(before, old, wanted, path)
            return data if after == before else encode(after)

        return {name: edit}

    def write(self, site: Site, spec: Spec | None, environ: Mapping[str, str]) -> None:
        _write(self.harness, site, self.harness.wiring(site, spec) if spec else {})
        if spec:
            Git(site.root, environ).exclude(self.harness.settings)


def read(path: Path) -> Json:
    return parse(path, path.read_bytes() if path.is_file() else b"")


def parse(path: Path, data: bytes) -> Json:
    try:
        return parse_settings(path.name, data)
    except ValueError as error:
        raise InputError(f"{path} cannot be read as settings: {error}") from None


def is_installed(harness: Harness, site: Site) -> bool:
    return _receipt(harness, site).exists()


def was_ever_wired(site: Site) -> bool:
    return (site.store / "wired").exists()


def installed(harness: Harness, site: Site) -> Json:
    """What `init` added to the settings, as distinct from what the user had there."""
    return read(_receipt(harness, site))


def installed_at(harness: Harness, site: Site) -> Path:
    """Where the project was when it was wired."""
    note = _receipt(harness, site).with_suffix(".root")
    return Path(os.fsdecode(note.read_bytes())) if note.exists() else site.root


def rewired(settings: Json, old: Json, new: Json, path: Path) -> Json:
    """The settings without the wiring `old`, and with `new`."""
    try:
        return dict(_merged(_without(settings, old), new))
    except TypeError as error:
        raise InputError(f"{path}: {error}. Mend that first; nothing was changed.") from None


def encode(settings: Json) -> bytes:
    return (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(
        errors="backslashreplace"
    )


def _write(harness: Harness, site: Site, new: Json) -> None:
    """Replace the installed wiring by `new`; by nothing, if that is empty."""
    path, receipt, old = (
        site.root / harness.settings,
        _receipt(harness, site),
        installed(harness, site),
    )
    before = read(path)
    after = rewired(before, old, new, path)
    if new:
        replace_file(receipt, encode(_without(new, _without(before, old), handlers=False)))
        replace_file(receipt.with_suffix(".root"), os.fsencode(site.root))
    if not after:
        path.unlink(missing_ok=True)
    elif after != before:
        replace_file(path, encode(after))
    if not new:
        receipt.unlink(missing_ok=True)


def handlers(settings: Json) -> Iterator[tuple[str, Any, Json]]:
    """Each of seedfsm's handlers, after its event and its matcher."""
    hooks = settings.get("hooks")
    for event, groups in hooks.items() if isinstance(hooks, dict) else ():
        for group in groups if isinstance(groups, list) else ():
            if isinstance(group, dict) and isinstance(group.get("hooks"), list):
                yield from ((event, group.get("matcher"), h) for h in group["hooks"] if _is_ours(h))


def missing(harness: Harness, site: Site) -> list[str]:
    """The events whose handler is no longer as `init` wrote it."""
    path, wanted = site.root / harness.settings, installed(harness, site)
    try:
        settings = read(path)
        rewired(settings, {}, wanted, path)  # a harness drops a file with an ill-typed value
    except InputError:
        settings = {}
    present = list(handlers(settings))
    return [wired[0] for wired in handlers(wanted) if wired not in present]


def _receipt(harness: Harness, site: Site) -> Path:
    return site.store / "wired" / f"{harness.name}.json"


def _is_ours(handler: object) -> bool:
    if not isinstance(handler, dict):
        return False
    return bool(_OURS.search(f"{handler.get('command')} {handler.get('args', '')}"))


def _merged(base: Any, extra: Any, key: str = "") -> Any:
    if type(base) is not type(extra):
        raise TypeError(f"{key} should be {'a list' if isinstance(extra, list) else 'an object'}")
    if isinstance(extra, list):
        return base + [item for item in extra if item not in base]
    if isinstance(extra, dict):
        return base | {k: _merged(base.get(k, type(v)()), v, k) for k, v in extra.items()}
    return extra


def _without(base: Any, gone: Any, *, handlers: bool = True) -> Any:
    """Less the items of `gone`, our handlers if `handlers`, and whatever that leaves empty."""
    if isinstance(base, list):
        kept = [
            item
            for item in base
            if not (isinstance(gone, list) and item in gone and isinstance(item, str))
        ]
        if not handlers:
            return kept
        trimmed = [(item, _without(item, None)) for item in kept if not _is_ours(item)]
        return [
            new for old, new in trimmed if new == old or not isinstance(new, dict) or "hooks" in new
        ]
    if isinstance(base, dict):
        inner = gone if isinstance(gone, dict) else {}
        trimmed = [
            (key, _without(value, inner.get(key), handlers=handlers)) for key, value in base.items()
        ]
        return {key: value for key, value in trimmed if value or value == base[key]}
    return base
