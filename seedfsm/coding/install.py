"""Putting a directory under governance. Each step can be repeated, so a second run ends a first."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from attrs import evolve

from seedfsm.coding.files import add_files, overlay
from seedfsm.coding.git import Git
from seedfsm.coding.project import Project
from seedfsm.coding.scaffold import scaffold
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import FILE, Vault
from seedfsm.coding.vetting import vet
from seedfsm.engine.context import Context
from seedfsm.engine.events import Event
from seedfsm.engine.snapshot import decode, encode
from seedfsm.engine.transaction import Reply, Transaction
from seedfsm.errors import InputError, StoreError, WorkspaceError
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec
from seedfsm.store import Ledger, NewerFormat, SQLiteStore

PLATFORMS = ("linux", "darwin")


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
        if "seal" in decode(ledger.snapshot).memory:
            return True
    elif not Vault(site.vault).last_seal():
        return False
    raise StoreError(
        f"The store {site.database} is missing or has lost its seal."
        " The operator rebuilds it with `seedfsm repair`."
    )


def require_spec(site: Site) -> None:
    """A second `init` keeps the sealed rules, and without their files would end in a breach."""
    if not (site.root / SPEC_FILE).exists():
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
    exists = (site.root / SPEC_FILE).exists()
    files = {} if exists else scaffold(source, Git(site.root, environ))
    folder = site.root / SPEC_DIRECTORY
    files = {name: data for name, data in files.items() if not (folder / name).exists()}

    def read(path: Path) -> bytes | None:
        if not path.is_relative_to(folder):
            raise InputError(f"{path}: a project's spec must consist of files in {SPEC_DIRECTORY}/")
        return files.get(path.relative_to(folder).as_posix()) or sources.read_file(path)

    spec = load_spec(site.root / SPEC_FILE, read=read)
    for root in [SPEC_DIRECTORY, *Atlas(spec).guarded_roots()]:
        if os.path.realpath(site.root / root) != str(site.root / root):
            raise InputError(f"{root} is reached through a symbolic link, so it cannot be sealed")
    # A bundled spec was verified before its release; exploring it again would only cost time.
    if exists or source not in sources.bundled():
        vet(spec, site)
    return spec, files


def create(site: Site, files: Mapping[str, bytes]) -> Project:
    site.store.mkdir(0o700, parents=True, exist_ok=True)
    (site.git_directory / "seedfsm").chmod(0o700)
    add_files(site.root / SPEC_DIRECTORY, files)
    SQLiteStore.create(site.database)
    Vault.create(site.vault)
    return Project(site)


def take_seal(project: Project, spec: Spec, environ: Mapping[str, str]) -> None:
    atlas = Atlas(spec, project.site.places(environ))
    seal = project.vault.keep_seal(overlay({}, project.tree.save(project.seal.on_disk(atlas))))

    def change(ledger: Ledger) -> tuple[Ledger, list[str]]:
        snapshot = decode(ledger.snapshot)
        sealed = evolve(snapshot, memory={"seal": seal, **snapshot.memory})
        return _journaled(
            project,
            environ,
            evolve(ledger, snapshot=encode(sealed)),
            "init",
            lambda c: c.evidence.update(seal=seal),
        )

    project.store.update(change)


def reseal(
    project: Project,
    environ: Mapping[str, str],
    event: str,
    path: str,
    edit: Callable[[bytes], bytes],
) -> None:
    """Make the same edit to a file's seal as to the file, so that no other change slips in."""

    def renew(context: Context) -> None:
        entry = project.seal.files(context).get(path)
        if path in tables(context.spec).harness_settings:
            data = edit(project.vault.data(entry) if entry else b"")
            project.seal.renew(context, {path: project.vault.add(FILE, data)})

    project.store.update(lambda ledger: _journaled(project, environ, ledger, event, renew))


def _journaled(
    project: Project,
    environ: Mapping[str, str],
    ledger: Ledger,
    event: str,
    act: Callable[[Context], None],
) -> tuple[Ledger, list[str]]:
    transaction = Transaction(
        project.workspace(environ), ledger, Event(session="operator"), Reply()
    )
    act(transaction.context())
    transaction.record(event)
    return transaction.result()
