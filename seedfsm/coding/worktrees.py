"""Giving a worktree a state of its own, when the project is governed in another."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from seedfsm.coding.site import Site
from seedfsm.coding.vault import Vault
from seedfsm.engine.runtime import Moment
from seedfsm.store import Ledger, SQLiteStore
lazy from seedfsm.coding.project import Project


def set_up(project: Project) -> None:
    """It starts from another worktree's seal, so that what differs here is judged, not trusted."""
    site = project.site
    if _is_ready(site) or not site.is_governed():
        return
    (site.common_directory / "seedfsm").mkdir(0o700, exist_ok=True)
    site.store.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(site.common_directory / "seedfsm", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)  # two sessions may start at once
        if _is_ready(site):
            return
        if site.worktree and (site.first_store / site.database.name).exists():
            _move_first_store(project)
        elif site.worktree or not project.vault.last_seal():
            _inherit(project)
        mark(site)
    finally:
        os.close(descriptor)


def mark(site: Site) -> None:
    """git reuses a removed worktree's name. This file goes with the worktree, and so tells a new
    one from the one whose store has that name."""
    if site.worktree:
        site.first_store.mkdir(parents=True, exist_ok=True)
        (site.first_store / "in-use").touch()


def _is_ready(site: Site) -> bool:
    return (site.first_store / "in-use" if site.worktree else site.database).exists()


def _inherit(project: Project) -> None:
    site = project.site
    others = sorted(site.vault.glob("refs/seals/*"), key=lambda ref: -ref.stat().st_mtime)
    names = ["", *(ref.name for ref in others if ref.name != site.worktree), site.worktree]
    seals = (Vault(site.vault, name).last_seal() for name in names)
    if (seal := next(filter(None, seals), None)) is None:
        return  # the first `init` has not finished
    project.store.close()
    if site.worktree and site.store.exists():  # its journal is kept
        (site.shared / "removed").mkdir(exist_ok=True)
        site.store.rename(tempfile.mkdtemp(prefix=f"{site.worktree}-", dir=site.shared / "removed"))
    site.store.mkdir(0o700, exist_ok=True)
    SQLiteStore.create(site.database).close()

    def change(ledger: Ledger) -> tuple[Ledger, Sequence[str]]:
        own = project.vault.keep_seal(project.vault.files(seal))
        draft, context = project.draft(ledger, seal=own, refs="", inherited=True)
        context.evidence["seal"] = own
        draft.record("init")
        draft.observe(Moment.ARRIVAL)
        return draft.decision().change

    project.store.update(change)


def _move_first_store(project: Project) -> None:
    """Out of the worktree's git directory, which `git worktree remove` deletes."""
    site = project.site
    old = Vault(site.first_store / "vault")
    Vault.create(site.vault)
    for part in ("objects", "refs/displaced", "refs/first", "moved"):
        if (old.path / part).is_dir():
            shutil.copytree(old.path / part, site.vault / part, symlinks=True, dirs_exist_ok=True)
    if seal := old.last_seal():
        project.vault.keep_seal(old.files(seal))
    site.store.mkdir(0o700, exist_ok=True)
    left: list[Path] = [site.first_store / name for name in ("vault", "bin", "projects")]
    # The database goes last, so that a move which is cut short is taken up again.
    for path in sorted(site.first_store.iterdir(), key=lambda p: p.name == site.database.name):
        if path not in left:
            path.rename(site.store / path.name)
