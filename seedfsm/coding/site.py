"""Where a project and its store are. Finding them starts no process."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from attrs import frozen

from seedfsm.coding.real_disk import linked_from_home
from seedfsm.coding.surfaces import Places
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
    def at(cls, directory: Path) -> Site | None:
        """The site that `init` would use here; None outside a git work tree."""
        return cls._at(os.path.realpath(directory))

    @classmethod
    def _at(cls, root: str) -> Site | None:
        for top in _upwards(root):
            link = os.path.join(top, ".git")
            if os.path.isfile(link):
                target = os.fsdecode(Path(link).read_bytes()).removeprefix("gitdir:").strip()
                return _site(root, top, os.path.realpath(os.path.join(top, target)))
            if os.path.isdir(link):
                return _site(root, top, os.path.realpath(link) if os.path.islink(link) else link)
        return None

    @classmethod
    def find(cls, start: Path | str) -> Site | None:
        """The nearest governed project at or above a directory."""
        sites = map(cls._at, _upwards(os.path.realpath(start)))
        return next((site for site in sites if site and site.is_governed()), None)

    def is_governed(self) -> bool:
        """Whether `init` has run for this project, in any worktree."""
        return os.path.isdir(self.vault) or (self.first_store / "vault").is_dir()

    @property
    def first_store(self) -> Path:
        """Where release 0.1.0 kept the store, which for a linked worktree is no longer so."""
        return self.below(self.git_directory / "seedfsm")

    @classmethod
    def require(cls, *starts: Path | str) -> Site:
        for start in starts:
            if site := cls.find(start):
                return site
        raise WorkspaceError(
            f"{starts[0]} is not in a governed project. The operator runs `seedfsm init` at the"
            " project's root; each clone needs its own."
        )

    @classmethod
    def of_session(cls, named: str | None, call: str, client: str) -> Site:
        """The site that judges a session: in the directory that its client names as the project,
        else in that of the call. Of a project's worktrees it is the one that the client runs in,
        since a session that only visits another keeps its own state."""
        site = cls.require(*filter(None, [named, call, client]))
        own = None if named or call == client else cls.find(client)
        return own if own and own.shared == site.shared else site

    @functools.cached_property
    def worktree(self) -> str:
        """git's name for this linked worktree; empty for the main one."""
        return self.git_directory.name if self.git_directory != self.common_directory else ""

    @functools.cached_property
    def shared(self) -> Path:
        """What all worktrees of the project share. It is also the main worktree's store."""
        return self.below(self.common_directory / "seedfsm")

    @functools.cached_property
    def store(self) -> Path:
        return self.shared / "worktrees" / self.worktree if self.worktree else self.shared

    def below(self, directory: Path) -> Path:
        """This project's part of a directory that is the whole repository's."""
        if self.root == self.top:
            return directory
        return directory / "projects" / quote(os.fsencode(self.root.relative_to(self.top)), safe="")

    @property
    def database(self) -> Path:
        return self.store / "state.db"

    @functools.cached_property
    def vault(self) -> Path:
        return self.shared / "vault"

    @property
    def bin(self) -> Path:
        """Holds only the `seedfsm` launcher, so that putting it on a PATH shadows nothing else."""
        return self.shared / "bin"

    @functools.cached_property
    def common_directory(self) -> Path:
        """The git directory that all worktrees share."""
        link = self.git_directory / "commondir"
        shared = os.fsdecode(link.read_bytes()).strip() if link.is_file() else "."
        return (self.git_directory / shared).resolve()

    def tops(self) -> tuple[str, ...]:
        """The top directory of each of the repository's work trees, this one first."""
        common, found = self.common_directory, [str(self.top)]
        if common.name == ".git":
            found.append(str(common.parent))
        with contextlib.suppress(FileNotFoundError):
            for entry in os.scandir(f"{common}/worktrees"):
                with contextlib.suppress(OSError), open(f"{entry.path}/gitdir", "rb") as file:
                    link = os.path.join(entry.path, os.fsdecode(file.read()).removesuffix("\n"))
                    found.append(os.path.realpath(os.path.dirname(link)))
        return tuple(dict.fromkeys(found))

    def other_roots(self) -> list[Path]:
        """Where this project lies in the other work trees."""
        return [top / self.root.relative_to(self.top) for top in map(Path, self.tops()[1:])]

    def places(self, environ: Mapping[str, str]) -> Places:
        package = Path(__file__).parent.parent
        anchors = [
            ("{store}", self.common_directory / "seedfsm"),
            ("{git}", self.common_directory),
            ("{git}", self.top / ".git"),
            ("{program}", package),
            ("{program}", package / "specs"),
            ("{program}", Path(sys.executable).with_name("seedfsm")),
            *(("{config}", Path(environ[name])) for name in _CONFIG_VARIABLES if environ.get(name)),
        ]
        home = os.path.realpath(environ.get("HOME") or Path.home())
        return Places(
            str(self.root),
            home,
            (*((anchor, str(path.resolve())) for anchor, path in anchors), *linked_from_home(home)),
            ignore_case=(self.top / ".GIT").exists(),
            worktrees=tuple(map(str, self.other_roots())),
        )


# Every event looks for its project, and building `Path`s would cost more than judging it.
@functools.lru_cache(maxsize=64)
def _site(root: str, top: str, git_directory: str) -> Site:
    return Site(Path(root), Path(top), Path(git_directory))


def _upwards(directory: str) -> Iterator[str]:
    yield directory
    while directory != (directory := os.path.dirname(directory)):
        yield directory
