"""The user's repository, through the `git` program, so that their configuration is honoured."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from seedfsm.coding import process
from seedfsm.errors import WorkspaceError

# Set inside a git hook, these would point every command at some other tree or index.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_PATH_MODES = tuple(f"GIT_{mode}_PATHSPECS" for mode in ("LITERAL", "GLOB", "NOGLOB", "ICASE"))
_STOPPED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_SUBMODULE = "160000"
_GIT = ("git", "--literal-pathspecs", "--no-optional-locks")
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class _TreeItem(NamedTuple):
    path: str
    tag: str
    mode: str
    blob: str
    stage: str


class Git:
    """All paths, given or returned, are relative to `root`.

    A question about a path in a submodule is put to the submodule. Nothing is committed there.
    """

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root = root
        self.environ = {k: v for k, v in environ.items() if k not in _REDIRECTS + _PATH_MODES}

    def head(self) -> str | None:
        return self._run("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)).strip() or None

    def tracked(self, *paths: str) -> list[str]:
        return split(self._run("ls-files", "-z", "--recurse-submodules", "--", *paths))

    def submodule(self, path: str) -> str:
        """The directory, with its slash, of the nested repository that holds a path; else ""."""
        while path := path.rpartition("/")[0]:
            if os.path.lexists(f"{self.root}/{path}/.git"):
                return path + "/"
        return ""

    def named(self, globs: Collection[str]) -> list[str]:
        """The files that match, ignored ones too, except those inside an ignored directory."""
        listing = ("--no-literal-pathspecs", "ls-files", "-z", "--exclude-standard")
        patterns = ["--", *(f":(glob){pattern}" for pattern in globs)]
        kinds = ["--recurse-submodules", "--others", "--others --ignored --directory"]
        found = (self._run(*listing, *kind.split(), *patterns) for kind in kinds if globs)
        return split("".join(found))

    def ignored(self, *paths: str) -> list[str]:
        """What is untracked and a pattern ignores. A directory's path ends in a slash."""
        flags = ("--porcelain", "-z", "--ignored=matching", "--untracked-files=normal")
        lines = split(self._run("status", *flags, "--no-renames", "--", *paths))
        found = [line[3:] for line in lines if line.startswith("!!")]
        prefix = self._prefix() if found else ""
        return [path.removeprefix(prefix) for path in found]

    def would_ignore(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that git would not track, whether or not they exist."""
        arguments = ("--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
        return {
            prefix + path.removeprefix("./")
            for prefix, git, inner in self._by_repository(paths)
            for path in split(git._run(*arguments, paths=map("./".__add__, inner), ok=(0, 1, 128)))
        }

    def exclude(self, path: str) -> None:
        """Keep an untracked file out of commits, without touching any file that is committed."""
        if not self.would_ignore([path]) and not self.tracked(path):
            excludes, line = self._exclusion(path)
            excludes.parent.mkdir(exist_ok=True)
            with excludes.open("ab") as file:
                file.write(line)

    def include(self, path: str) -> None:
        """Undo `exclude`."""
        excludes, line = self._exclusion(path)
        if excludes.is_file() and line in (listed := excludes.read_bytes()):
            excludes.write_bytes(listed.replace(line, b"\n"))

    def dirty(self, *paths: str) -> dict[str, str]:
        """The files that differ from HEAD or from the index, each with git's two-letter status."""
        return dict(self._status(paths))

    def drafts(self, *paths: str) -> list[str]:
        """The files for which the index holds a change that is not what is on disk."""
        starts = [f"{path}/." if (self.root / path).is_dir() else path for path in paths]
        return [
            prefix + path
            for prefix, git, inner in self._by_repository(starts)
            for path, code in git._status(inner)
            if _is_draft(code) or (code == "D " and os.path.lexists(git.root / path))
        ]

    def staged(self, paths: Collection[str]) -> dict[str, str]:
        """The blob that the index holds for each of the paths, conflicts aside."""
        entries = self._index(roots_of(paths)) if paths else ()
        return {e.path: e.blob for e in entries if e.stage == "0" and e.path in paths}

    @contextlib.contextmanager
    def revealing(self, paths: Collection[str]) -> Iterator[None]:
        """Lift the marks by which git overlooks changes to these files, and put them back after."""
        entries = [e for e in self._index(roots_of(paths)) if e.path in paths] if paths else []
        marked = {
            "skip-worktree": [e.path for e in entries if e.tag in "Ss"],
            "assume-unchanged": [e.path for e in entries if e.tag.islower()],
        }
        for mark, files in marked.items():
            if files:
                self._run("update-index", f"--no-{mark}", "-z", "--stdin", paths=files)
        try:
            yield
        finally:
            for mark, files in marked.items():
                if kept := [path for path in files if os.path.lexists(self.root / path)]:
                    self._run("update-index", f"--{mark}", "-z", "--stdin", paths=kept)

    def commit(self, status: Mapping[str, str], message: str, timeout: float) -> str | None:
        """Commit these dirty files and nothing else that is staged. Returns why git would not."""
        new = [path for path, code in status.items() if code == "??"]
        try:
            if new:
                self._run("add", "--intent-to-add", *_FROM_STDIN, paths=new)
        except WorkspaceError as error:
            return str(error)
        with tempfile.NamedTemporaryFile() as listing:
            # `--literal-pathspecs` would leak into the user's hooks through the environment.
            listing.write(_joined(f":(literal){path}" for path in status))
            listing.flush()
            paths = (f"--pathspec-from-file={listing.name}", "--pathspec-file-nul")
            command = ("git", "commit", "--quiet", "--only", "--message", message, *paths)
            outcome = process.run(command, self.root, self.environ, timeout)
        if outcome.status == 0:
            return None
        self.unstage(new)
        return outcome.output or f"git commit ended with status {outcome.status}"

    def interrupted(self) -> str | None:
        """The operation that has stopped for a conflict or an edit, if one has."""
        merging, applying = self.own_files("rebase-merge", "rebase-apply")
        if merging.is_dir():
            return "rebase"
        if applying.is_dir():
            return "am" if (applying / "applying").exists() else "rebase"
        # In a reftable repository these are no files.
        answers = self._run("cat-file", "--batch-check", "-z", paths=_STOPPED).splitlines()
        told = zip(_STOPPED.values(), answers, strict=True)
        return next((name for name, answer in told if not answer.endswith("missing")), None)

    def way_back(self) -> str:
        """The command that leaves a conflict. A stash or a squash has no `--abort`."""
        stopped = self.interrupted()
        return f"git {stopped} --abort" if stopped else "git reset --merge"

    def unmerged(self, paths: Collection[str]) -> set[str]:
        entries = self._index(roots_of(paths)) if paths else ()
        return {each.path for each in entries if each.stage != "0" and each.path in paths}

    def stage(self, paths: Collection[str]) -> None:
        if paths:
            self._run("update-index", "--add", "--remove", "-z", "--stdin", paths=paths)

    def undo_commit(self, commit: str) -> None:
        """Take back the commit at HEAD. The index and the files stay."""
        parent = self._run("rev-parse", "--quiet", "--verify", f"{commit}^", ok=(0, 1)).strip()
        self._run("update-ref", *(("HEAD", parent) if parent else ("-d", "HEAD")), commit)

    def stored(self, kind: str, id_: str) -> bytes:
        """The bytes of an object; none if the repository lacks it."""
        return os.fsencode(self._run("cat-file", kind, id_, ok=(0, 128)))

    def only_staged(self, paths: Collection[str]) -> dict[str, bytes]:
        """The versions that are neither in HEAD nor on disk, and that `unstage` would drop."""
        return {
            prefix + path: git.stored("blob", f":./{path}")
            for prefix, git, inner in self._by_repository(paths)
            for path, code in git.dirty(*roots_of(inner)).items()
            if _is_draft(code) and prefix + path in paths
        }

    def unstage(self, paths: Collection[str]) -> str | None:
        """Returns why git would not."""
        try:
            for _, git, inner in self._by_repository(paths):
                git._run("reset", "--quiet", *_FROM_STDIN, paths=inner)
        except WorkspaceError as error:
            return str(error)
        return None

    def _exclusion(self, path: str) -> tuple[Path, bytes]:
        [(_, git, [path])] = self._by_repository([path])
        pattern = re.sub(r"([*?\[\\])", r"\\\1", f"/{git._prefix()}{path}")
        return git._own_file("info/exclude"), os.fsencode(f"\n{pattern}\n")

    def _status(self, paths: Iterable[str]) -> list[tuple[str, str]]:
        flags = ("--porcelain", "-z", "--untracked-files=all", "--no-renames")
        lines = split(self._run("status", *flags, "--ignore-submodules=dirty", "--", *paths))
        prefix = self._prefix() if lines else ""
        return [(line[3:].removeprefix(prefix), line[:2]) for line in lines]

    def _by_repository(self, paths: Iterable[str]) -> list[tuple[str, Self, list[str]]]:
        """Each repository that holds some of the paths: its prefix, and the paths without it."""
        groups: dict[str, list[str]] = {}
        for path in paths:
            groups.setdefault(prefix := self.submodule(path), []).append(path.removeprefix(prefix))
        return [
            (at, type(self)(self.root / at, self.environ), inner) for at, inner in groups.items()
        ]

    def _index(self, paths: Iterable[str]) -> Iterator[_TreeItem]:
        for line in split(self._run("ls-files", "-z", "-v", "--stage", "--", *paths)):
            about, _, path = line.partition("\t")
            yield _TreeItem(path, *about.split())

    def own_files(self, *names: str) -> list[Path]:
        """Where git keeps these files of its own."""
        asked = (word for name in names for word in ("--git-path", name))
        paths = self._run("rev-parse", *asked).removesuffix("\n").split("\n")
        # A line break in the repository's own path makes the answer ambiguous.
        if len(paths) != len(names):
            return [self._own_file(name) for name in names]
        return [self.root / path for path in paths]

    def _own_file(self, name: str) -> Path:
        return self.root / self._run("rev-parse", "--git-path", name).removesuffix("\n")

    def _prefix(self) -> str:
        return self._run("rev-parse", "--show-prefix").removesuffix("\n")

    def _run(self, *arguments: str, paths: Iterable[str] = (), ok: Collection[int] = (0,)) -> str:
        try:
            done = subprocess.run(
                [*_GIT, *arguments],
                cwd=self.root,
                env=self.environ,
                input=_joined(paths),
                capture_output=True,
            )
        except OSError as error:
            raise WorkspaceError(f"git cannot start: {error.strerror}") from None
        if done.returncode not in ok:
            raise WorkspaceError(f"git {arguments[0]}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)


def _is_draft(status: str) -> bool:
    return status[0] in "AMT" and status[1] in "MDT"


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def roots_of(paths: Iterable[str]) -> list[str]:
    """Their top directories, which fit on a command line however many the paths are."""
    return sorted({path.partition("/")[0] for path in paths})


def split(output: str) -> list[str]:
    return output.split("\0")[:-1]
