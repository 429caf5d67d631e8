"""Merging seedfsm's hooks and server into a harness's settings, and taking them out again."""

import functools
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import asdict, field, frozen
lazy import tomlkit

from seedfsm.coding.files import replace_file
from seedfsm.coding.git import Git
from seedfsm.coding.install import Edits
from seedfsm.coding.settings import parse_settings
from seedfsm.coding.site import Site
from seedfsm.errors import InputError
from seedfsm.harnesses.command import SERVER, hook_command, hook_script
from seedfsm.harnesses.harness import NAMES, Harness, Json, Setup
from seedfsm.spec.resolved import Spec

SERVER_TABLES = ("mcpServers", "mcp_servers")
LINES = "lines"  # the one key of a file that is a list of lines, such as `.geminiignore`
_OURS = re.compile(rf"seedfsm\b.*\bhook\W+({'|'.join(NAMES)})\b")


@frozen
class Additions:
    """What `init` added to each file, as distinct from what the user had there, and how."""

    files: Mapping[str, Json] = field(factory=dict)
    root: str = ""
    over_mcp: bool = False


@frozen
class Hooks:
    """A harness's wiring, as the installer asks for it. A choice that is not made stays as it is.

    With `clone`, the committed files are left alone: another release may have written them.
    """

    harness: Harness
    shared: bool = False
    over_mcp: bool | None = None
    clone: bool = False

    def setup(self, site: Site, spec: Spec) -> Setup:
        shared = self.shared or is_shared(self.harness, site)
        over_mcp = receipt(self.harness, site).over_mcp if self.over_mcp is None else self.over_mcp
        if over_mcp and (shared or not self.harness.hooks_over_mcp):
            raise InputError("the hook can go over MCP only under Claude Code, and not if shared")
        return Setup(site, spec, shared, over_mcp)

    def edits(self, site: Site, spec: Spec | None) -> Edits:
        old, new = receipt(self.harness, site).files, self._wanted(site, spec)
        edits = {}
        for name in dict.fromkeys([*old, *new]):
            path = site.root / name
            if self.clone and name not in self.harness.unshared:
                continue
            if not path.resolve().is_relative_to(site.root):
                raise InputError(f"{name} is a link out of the project, so it cannot be sealed")
            edit = functools.partial(_edited, path, old.get(name, {}), new.get(name, {}))
            edit(_data(path))  # raises now, before anything has changed
            edits[name] = edit
        return edits

    def write(self, site: Site, spec: Spec | None, environ: Mapping[str, str]) -> None:
        harness, edits = self.harness, self.edits(site, spec)
        if spec:
            self._record(setup := self.setup(site, spec))
            local = harness.unshared if setup.shared else list(edits)
            git = Git(site.root, environ)
            for name in edits:
                real = (site.root / name).resolve().relative_to(site.root).as_posix()
                (git.exclude if name in local else git.include)(real)
        for name, edit in edits.items():
            path = (site.root / name).resolve()
            if not (data := edit(_data(path))):
                path.unlink(missing_ok=True)
            elif data != _data(path):
                replace_file(path, data)
        if not spec:
            _receipt_file(harness, site).unlink(missing_ok=True)
            if not site.worktree:
                hook_script(site, harness.name).unlink(missing_ok=True)

    def files(self, site: Site) -> list[str]:
        return list(receipt(self.harness, site).files)

    def advice(self, site: Site, git: Git) -> list[str]:
        """What is left for the operator to do after `init`."""
        harness, lines = self.harness, list(self.harness.next_steps)
        shared = is_shared(harness, site)
        if (harness.unshared or not shared) and git.tracked(harness.settings):
            lines.append(
                f"git tracks {harness.settings}, which now holds this machine's paths:"
                " leave that change out of commits."
            )
        if not shared:
            return [
                *lines,
                "Commit .seedfsm/ to share the rules. `--shared` shares the hooks.",
            ]
        names = [name for name in self.files(site) if name not in harness.unshared]
        return [*lines, f"Commit .seedfsm/, {', '.join(names)} to govern every clone."]

    def _wanted(self, site: Site, spec: Spec | None) -> Mapping[str, Json]:
        return self.harness.wiring(self.setup(site, spec)) if spec else {}

    def _record(self, setup: Setup) -> None:
        harness, site = self.harness, setup.site
        old, added = receipt(harness, site).files, {}
        for name, new in harness.wiring(setup).items():
            is_committed = self.clone and name not in harness.unshared
            users = {} if is_committed else _without(read(site.root / name), old.get(name, {}))
            added[name] = _without(new, users, handlers=False)
        record = Additions(added, str(site.root), setup.over_mcp)
        replace_file(_receipt_file(harness, site), json.dumps(asdict(record)).encode())
        script = f"#!/bin/sh\nexec {hook_command(harness.name, harness.project_variable)}\n"
        replace_file(hook_script(site, harness.name), os.fsencode(script), 0o700)


def read(path: Path) -> Json:
    return parse(path, _data(path))


def parse(path: Path, data: bytes) -> Json:
    try:
        if path.suffix in (".json", ".toml"):
            return parse_settings(path.name, data)
        return {LINES: data.decode("utf-8-sig").splitlines()} if data else {}
    except ValueError as error:
        raise InputError(f"{path} cannot be read as settings: {error}") from None


def is_installed(harness: Harness, site: Site) -> bool:
    return _receipt_file(harness, site).exists()


def wired_site(harness: Harness, site: Site) -> Site:
    """The checkout in which `init` wrote the wiring that a session here loads."""
    if not site.worktree or is_installed(harness, site):
        return site
    is_loaded = harness.loads_from_main or any(handlers(read(site.root / harness.settings)))
    return main_site(site) if is_loaded else site


def main_site(site: Site) -> Site:
    main = Site.at(site.common_directory.parent / site.root.relative_to(site.top))
    return main if main and main.git_directory == site.common_directory else site


def was_ever_wired(site: Site) -> bool:
    return (site.shared / "wired").exists()


def is_shared(harness: Harness, site: Site) -> bool:
    found = handlers(read(site.root / harness.shared_settings))
    return any("--shared" in str(handler.get("command")) for _, _, handler in found)


def receipt(harness: Harness, site: Site) -> Additions:
    recorded = read(path := _receipt_file(harness, site))
    if "files" in recorded or not recorded:
        return Additions(**recorded)
    # Release 0.1.0 wired one file, and noted the project's place beside its receipt.
    return Additions({harness.settings: recorded}, os.fsdecode(_data(path.with_suffix(".root"))))


def outdated(harness: Harness, site: Site) -> str:
    """Words for the operator, if the wiring is that of release 0.1.0."""
    recorded = read(_receipt_file(harness, site))
    if not recorded or "files" in recorded:
        return ""
    return (
        f"seedfsm was upgraded. Run `seedfsm init --harness {harness.name}`: until then MCP tools"
        " are not judged, and an agent in a sandbox can make no move."
    )


def server(settings: Json) -> object:
    """seedfsm's entry among the MCP servers, if it has one."""
    tables = (settings.get(key) for key in SERVER_TABLES)
    return next((table.get(SERVER) for table in tables if isinstance(table, dict)), None)


def handlers(settings: Json) -> Iterator[tuple[str, Any, Json]]:
    """Each of seedfsm's handlers, after its event and its matcher."""
    hooks = settings.get("hooks")
    for event, groups in hooks.items() if isinstance(hooks, dict) else ():
        for group in groups if isinstance(groups, list) else ():
            if isinstance(group, dict) and isinstance(group.get("hooks"), list):
                yield from ((event, group.get("matcher"), h) for h in group["hooks"] if _is_ours(h))


def missing(harness: Harness, site: Site) -> list[str]:
    """The events whose handler is no longer as `init` wrote it."""
    path = site.root / harness.settings
    wanted = receipt(harness, site).files.get(harness.settings, {})
    try:
        settings = read(path)
        _rewired(path, settings, {}, wanted)  # a harness drops a file with an ill-typed value
    except InputError:
        settings = {}
    present = list(handlers(settings))
    return [wired[0] for wired in handlers(wanted) if wired not in present]


def _receipt_file(harness: Harness, site: Site) -> Path:
    return site.store / "wired" / f"{harness.name}.json"


def _data(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _edited(path: Path, old: Json, new: Json, data: bytes) -> bytes:
    """A file's bytes without the wiring `old`, and with `new`. Empty if nothing is left."""
    before = parse(path, data)
    after = _rewired(path, before, old, new)
    if after == before:
        return data
    if path.suffix == ".toml":
        return _with_server(data, server(after))
    if path.suffix == ".json":
        text = json.dumps(after, indent=2, ensure_ascii=False) + "\n" if after else ""
    else:
        text = "".join(f"{line}\n" for line in after.get(LINES, ()))
    return text.encode(errors="backslashreplace")


def _with_server(data: bytes, entry: object) -> bytes:
    """All that is wired in TOML is the server. The user's comments and layout stay."""
    document = tomlkit.parse(data.decode("utf-8-sig"))
    servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
    if entry:
        servers[SERVER] = entry
    else:
        del servers[SERVER]
        if not servers:
            del document["mcp_servers"]
    text = tomlkit.dumps(document).rstrip("\r\n")
    return f"{text}\n".encode() if text else b""


def _rewired(path: Path, settings: Json, old: Json, new: Json) -> Json:
    try:
        return dict(_merged(_without(settings, old), new))
    except TypeError as error:
        raise InputError(f"{path}: {error}. Mend that first; nothing was changed.") from None


def _is_ours(handler: object) -> bool:
    if not isinstance(handler, dict):
        return False
    if handler.get("type") == "mcp_tool":
        return handler.get("server") == SERVER
    return bool(_OURS.search(f"{handler.get('command')} {handler.get('args', '')}"))


def _merged(base: Any, extra: Any, key: str = "") -> Any:
    if type(base) is not type(extra):
        raise TypeError(f"{key} should be {'a list' if isinstance(extra, list) else 'an object'}")
    if isinstance(extra, list):
        return base + [item for item in extra if item not in base]
    if isinstance(extra, dict):
        return base | {k: _merged(base.get(k, type(v)()), v, k) for k, v in extra.items()}
    return extra


def _without(base: Any, gone: Any, *, handlers: bool = True, key: str = "") -> Any:
    """Less the items of `gone`, our handlers and server if `handlers`, and what is left empty."""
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
            (name, _without(value, inner.get(name), handlers=handlers, key=name))
            for name, value in base.items()
            if not (handlers and key in SERVER_TABLES and name == SERVER)
        ]
        return {name: value for name, value in trimmed if value or value == base[name]}
    return base
