"""A governed project on disk."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from seedfsm.core.surfaces import Atlas
from seedfsm.governor.governor import Governor
from seedfsm.governor.snapshot import decode
from seedfsm.governor.vetting import vet
from seedfsm.store import SQLiteStore
from seedfsm.workspace.ceremony import Ceremony
from seedfsm.workspace.files import WorkTree
from seedfsm.workspace.rules import Rules
from seedfsm.workspace.seal import Seal
from seedfsm.workspace.site import Site
from seedfsm.workspace.vault import Files, Vault
from seedfsm.workspace.workspace import Workspace


class Project:
    """Holds what is worth keeping between events: open files and caches, never the truth."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.store = SQLiteStore(site.database)
        self.vault = Vault(site.vault)
        self.tree = WorkTree(site.root, self.vault)
        self.seal = Seal(self.tree)
        self.rules = Rules(site, self.vault)

    def sealed(self) -> tuple[Atlas, Files]:
        """The spec in force, and the files as they are sealed."""
        memory = decode(self.store.read().snapshot).memory
        return self.workspace().atlas(memory), self.vault.files(memory["seal"])

    def workspace(
        self,
        environ: Mapping[str, str] = os.environ,
        progress: Callable[[str], None] = lambda _: None,
    ) -> Workspace:
        """Tests and git run with `environ`. `progress` hears of each test as it starts."""
        ceremony = Ceremony(self.site, self.tree, self.seal, environ, progress)
        return Workspace(ceremony, self.rules, lambda spec: vet(spec, self.site))

    def governor(
        self,
        environ: Mapping[str, str] = os.environ,
        progress: Callable[[str], None] = lambda _: None,
        **extensions: Any,
    ) -> Governor:
        return Governor(self.workspace(environ, progress), self.store, **extensions)


def open_project(directory: str | os.PathLike[str], **extensions: Any) -> Governor:
    """The governor of the project at or above a directory, where `seedfsm init` has run.

    Takes the `tools`, `facts`, `effects` and `work` of `Governor`.
    """
    return Project(Site.require(Path(directory))).governor(**extensions)
