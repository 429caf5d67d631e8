"""Where a project and its store are. Finding them starts no process."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from attrs import frozen

from seedfsm.core.surfaces import Places
from seedfsm.errors import WorkspaceError

SPEC_DIRECTORY = ".seedfsm"
SPEC_FILE = f"{SPEC_DIRECTORY}/spec.toml"
_CONFIG_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME")


@frozen
class Site:
    VARIABLES: ClassVar = ("HOME", *_CONFIG_VARIABLES)  # all that `places` reads

    root: Path  # where `init` ran
    top: Path  # of the git work tree
    git_directory: Path

    @classmethod
    def at(cls, directory: Path) -> "Site | None":
        """The site that `init` would use here; None outside a git work tree."""
        root = directory.resolve()
        for top in (root, *root.parents):
            link = top / ".git"
            if link.is_dir():
                return cls(root, top, link.resolve())
            if link.is_file():
                target = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
                return cls(root, top, (top / target).resolve())
        return None

    @classmethod
    def find(cls, start: Path) -> "Site | None":
        """The nearest governed project at or above a directory."""
        start = start.resolve()
        sites = (cls.at(directory) for directory in (start, *start.parents))
        return next((site for site in sites if site and site.vault.is_dir()), None)

    @classmethod
    def require(cls, *starts: Path) -> "Site":
        for start in starts:
            if site := cls.find(start):
                return site
        raise WorkspaceError(
            f"{starts[0]} is not in a governed project. The operator runs `seedfsm init` at the"
            " project's root; each clone and each worktree elsewhere needs its own."
        )

    @property
    def store(self) -> Path:
        own = self.git_directory / "seedfsm"
        if self.root == self.top:
            return own
        return own / "projects" / quote(os.fsencode(self.root.relative_to(self.top)), safe="")

    @property
    def database(self) -> Path:
        return self.store / "state.db"

    @property
    def vault(self) -> Path:
        return self.store / "vault"

    @property
    def bin(self) -> Path:
        """Holds only the `seedfsm` launcher, so that putting it on a PATH shadows nothing else."""
        return self.store / "bin"

    @property
    def common_directory(self) -> Path:
        """The git directory that all worktrees share."""
        link = self.git_directory / "commondir"
        shared = os.fsdecode(link.read_bytes()).strip() if link.is_file() else "."
        return (self.git_directory / shared).resolve()

    def places(self, environ: Mapping[str, str]) -> Places:
        package = Path(__file__).parent.parent
        anchors = [
            ("{store}", self.git_directory / "seedfsm"),
            ("{git}", self.common_directory),
            ("{git}", self.top / ".git"),
            ("{program}", package),
            ("{program}", package / "specs"),
            ("{program}", Path(sys.executable).with_name("seedfsm")),
            *(("{config}", Path(environ[name])) for name in _CONFIG_VARIABLES if environ.get(name)),
        ]
        return Places(
            str(self.root),
            os.path.realpath(environ.get("HOME") or Path.home()),
            tuple((anchor, str(path.resolve())) for anchor, path in anchors),
            ignore_case=(self.top / ".GIT").exists(),
        )
