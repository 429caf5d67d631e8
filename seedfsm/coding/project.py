"""A governed project on disk."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from seedfsm.coding.ceremony import Ceremony
from seedfsm.coding.files import WorkTree
from seedfsm.coding.rules import Rules
from seedfsm.coding.seal import Seal
from seedfsm.coding.site import Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import Files, Vault
from seedfsm.coding.vetting import vet
from seedfsm.coding.workspace import Workspace
from seedfsm.engine.governor import Governor
from seedfsm.engine.snapshot import decode
from seedfsm.store import SQLiteStore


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
