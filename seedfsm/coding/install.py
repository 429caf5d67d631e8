"""Putting a directory under governance. Each step can be repeated, so a second run ends a first."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from seedfsm.coding.files import Changes, add_files, overlay, replace_file
from seedfsm.coding.git import Git
from seedfsm.coding.locked import hidden_state
from seedfsm.coding.project import Project
from seedfsm.coding.scan import UNREADABLE, Scanner
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import FILE, Vault
from seedfsm.coding.vetting import vet
from seedfsm.engine.governor import Governor
from seedfsm.engine.runtime import Moment
from seedfsm.engine.snapshot import decode
from seedfsm.errors import InputError, StoreError, WorkspaceError
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec
from seedfsm.store import Ledger, NewerFormat, SQLiteStore
lazy from seedfsm.coding.discovery import discover
lazy from seedfsm.coding.scaffold import amended, scaffold

PLATFORMS = ("linux", "darwin")
# -E and -P keep the environment and the current directory from slipping in another seedfsm.
PROGRAM = (sys.executable, "-E", "-P", "-m", "seedfsm")
_LAUNCHER = """#!/bin/sh
case $1 in fire | status | ask | log | doctor)
  if [ -d {store} ] && [ ! -w {store} ]; then
    echo "seedfsm: the sandbox shuts out the store. Use the tools of the MCP server seedfsm:" \\
      "fire, status and ask." >&2
    exit 1
  fi
esac
exec {program} "$@"
"""


Edits = Mapping[str, Callable[[bytes], bytes]]  # for each settings file, its new bytes from its old


class Wiring(Protocol):
    """How a harness is told to call seedfsm. With no spec, it is told to stop."""

    def edits(self, site: Site, spec: Spec | None) -> Edits:
        """What `write` will do. Raises InputError for settings that cannot take it."""

    def write(self, site: Site, spec: Spec | None, environ: Mapping[str, str]) -> None: ...


def init(site: Site, source: str, wiring: Wiring | None, environ: Mapping[str, str]) -> Project:
    """A second call keeps the state and the seal, and adds to the spec what has been wired since.

    What cannot work changes nothing.
    """
    project, is_new = Project(site).for_caller(environ), not is_sealed(site)
    if is_new:
        spec, files = draft_spec(site, source, environ)
        _check_readable(project, Atlas(spec, site.places(environ)))
    else:
        _require_spec(project)
        spec = project.sealed()[0].spec
    if wiring:
        wiring.edits(site, spec)  # which raises for settings that cannot take it
    if is_new:
        _create(site, files)
    else:
        _guard_the_rest(project)
        spec = project.sealed()[0].spec
    if wiring and not is_new:
        # The seal comes first: once the wiring is written, nothing says what the old one was.
        _reseal(project, "init", wiring.edits(site, spec))
    script = _LAUNCHER.format(store=shlex.quote(str(site.store)), program=shlex.join(PROGRAM))
    replace_file(site.bin / "seedfsm", os.fsencode(script), 0o700)
    if wiring:
        wiring.write(site, spec, environ)
    if is_new:
        _take_seal(project, spec)
    _exclude_hidden_state(project)
    return project


def init_project(
    directory: str | os.PathLike[str], spec: str | os.PathLike[str] = "seed", **extensions: Any
) -> Governor:
    """Govern a directory of a git repository, and return its governor. No harness is wired.

    A project that is governed already keeps its spec, state and seal. Takes the `tools`, `facts`,
    `effects` and `work` of `Governor`.
    """
    return init(site_for(Path(directory)), os.fspath(spec), None, os.environ).governor(**extensions)


def uninstall(project: Project, wiring: Wiring) -> None:
    """The hooks come out first, so that this works even when the store does not."""
    refuse_newer(project.site)
    edits = wiring.edits(project.site, None)
    wiring.write(project.site, None, project.environ)
    _reseal(project, "uninstall", edits)


def site_for(directory: Path) -> Site:
    """The governed project that a directory lies in, else a new one there."""
    if sys.platform not in PLATFORMS:
        raise InputError(
            f"seedfsm cannot enforce on {sys.platform}: it needs Linux (WSL will do) or macOS"
        )
    if (here := Site.at(directory)) is None:
        raise InputError(f"{directory} is not in a git repository; run `git init` first")
    found = Site.find(directory)
    return found if found and found.top == here.top else here


def is_sealed(site: Site) -> bool:
    """False before the first `init` has finished. A store that has lost its seal raises."""
    if site.database.exists():
        ledger = SQLiteStore(site.database).read()
        if ledger == Ledger():
            return False
        if decode(ledger.snapshot).kept.get("seal"):
            return True
    elif not Vault(site.vault, site.worktree).last_seal():
        return False
    raise StoreError(
        f"The store {site.database} is missing or has lost its seal."
        " The operator rebuilds it with `seedfsm repair`."
    )


def _require_spec(project: Project) -> None:
    """A second `init` keeps the sealed rules. Only a checkout that never had their files may lack
    them."""
    site, kept = project.site, decode(project.store.read().snapshot).kept
    if not (kept.get("rules_away") or (site.root / SPEC_FILE).exists()):
        raise InputError(
            f"this project has sealed rules, but {SPEC_FILE} is gone. `seedfsm fire restore` brings"
            f" it back. To start afresh, with no journal and no saved work, remove {site.store}"
        )


def refuse_newer(site: Site) -> None:
    """For a command that works with a damaged store, but may not touch one of a later release."""
    try:
        is_sealed(site)
    except NewerFormat as error:
        raise WorkspaceError(str(error)) from None
    except StoreError:
        pass


def draft_spec(
    site: Site, source: str, environ: Mapping[str, str]
) -> tuple[Spec, dict[str, bytes]]:
    """The spec that a first `init` would seal, and the files to write for it. Nothing changes."""
    folder, exists = site.root / SPEC_DIRECTORY, (site.root / SPEC_FILE).exists()
    if folder.is_symlink():
        raise InputError(f"{SPEC_DIRECTORY} is a symbolic link, so it cannot be sealed")
    files = {} if exists else scaffold(source)
    files = {name: data for name, data in files.items() if not (folder / name).exists()}

    def read(path: Path) -> bytes | None:
        if not path.is_relative_to(SPEC_DIRECTORY):
            raise InputError(f"{path}: a project's spec must consist of files in {SPEC_DIRECTORY}/")
        name = path.relative_to(SPEC_DIRECTORY).as_posix()
        return files.get(name) or sources.read_file(folder / name)

    spec = load_spec(Path(SPEC_FILE), read=read)
    written = read(Path(SPEC_FILE)) or b""
    if amended := _amended(Atlas(spec, site.places(environ)), Git(site.root, environ), written):
        files["spec.toml"] = amended
        spec = load_spec(Path(SPEC_FILE), read=read)
    # A bundled spec was verified before its release; exploring it again would only cost time.
    if exists or source not in sources.bundled():
        vet(spec, site)
    return spec, files


def _amended(atlas: Atlas, git: Git, written: bytes) -> bytes | None:
    """The spec file with all that the wiring leads to, or None if it lacks nothing."""
    old, new = tables(atlas.spec), discover(atlas, git).document
    return None if new == old else amended(written.decode("utf-8-sig"), old, new).encode()


def _check_readable(project: Project, atlas: Atlas) -> None:
    """Raises for a guarded file that could not be sealed."""
    for path, entry in project.watch.guarded(atlas, {}).items():
        if entry == UNREADABLE:
            Scanner(project.site.root).read(path)


def _guard_the_rest(project: Project) -> None:
    """Seal the amended spec and the files that only it guards, so that no other change slips in."""
    file, vault = project.site.root / SPEC_FILE, project.vault
    old, sealed = project.sealed()
    written = vault.data(sealed[SPEC_FILE])
    if not file.exists() or (text := _amended(old, project.git, written)) is None:
        return
    if file.read_bytes() not in (written, text):
        raise InputError(
            f"the wiring leads to files that are not guarded, but {SPEC_FILE} has a change that is"
            " not sealed. Close its lock or run `seedfsm accept`, then run `seedfsm init` again"
        )
    changes: Changes = {SPEC_FILE: vault.add(FILE, text)}
    new = Atlas(project.rules.load(overlay(sealed, changes)), old.places)
    vet(new.spec, project.site)
    _check_readable(project, new)

    def change(ledger: Ledger) -> tuple[Ledger, Sequence[str]]:
        draft, context = project.draft(ledger)
        replace_file(file, text)
        project.seal.renew(context, {**project.watch.rescoped(old, new, sealed), **changes})
        draft.record("init")
        return draft.decision().change

    project.store.update(change)


def _exclude_hidden_state(project: Project) -> None:
    """Untracked and not ignored, it would be lost to `git clean`, or published by `git add`."""
    atlas, sealed = project.sealed()
    for name in {atlas.owner(path) or "" for path in sealed} - {""}:
        for path in hidden_state(atlas, project.tree, name, sealed):
            project.git.exclude(path)


def _create(site: Site, files: Mapping[str, bytes]) -> None:
    site.store.mkdir(0o700, parents=True, exist_ok=True)
    (site.common_directory / "seedfsm").chmod(0o700)
    add_files(site.root / SPEC_DIRECTORY, files)
    SQLiteStore.create(site.database)
    Vault.create(site.vault)


def _take_seal(project: Project, spec: Spec) -> None:
    atlas = Atlas(spec, project.site.places(project.environ))
    seal = project.vault.keep_seal(overlay({}, project.tree.save(project.watch.guarded(atlas, {}))))

    def change(ledger: Ledger) -> tuple[Ledger, Sequence[str]]:
        draft, context = project.draft(ledger, seal=decode(ledger.snapshot).kept.get("seal", seal))
        context.evidence["seal"] = context.kept.seal
        draft.record("init")
        draft.observe(Moment.WORK)
        return draft.decision().change

    project.store.update(change)


def _reseal(project: Project, event: str, edits: Edits) -> None:
    """Make the same edits to the seal as to the files, so that no other change slips in."""

    def change(ledger: Ledger) -> tuple[Ledger, Sequence[str]]:
        draft, context = project.draft(ledger)
        sealed, vault = project.seal.files(context), project.vault
        renewed = {}
        for name, edit in edits.items():
            if context.atlas.is_guarded(path := context.atlas.real(name)):
                data = edit(vault.data(sealed[path]) if path in sealed else b"")
                renewed[path] = vault.add(FILE, data) if data else None
        project.seal.renew(context, renewed)
        draft.record(event)
        return draft.decision().change

    project.store.update(change)
