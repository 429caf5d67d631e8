"""The user's repository, through the `git` program, so that their configuration is honoured."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from seedfsm.errors import WorkspaceError
from seedfsm.workspace import process

# Set inside a git hook, these would point every command at some other tree or index.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_GIT = ("git", "--literal-pathspecs", "--no-optional-locks")
_LOG = ("log", "--first-parent", "--no-show-signature", "--no-follow", "--no-color")
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class Git:
    """All paths, given or returned, are relative to `root`."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root = root
        self.environ = {name: value for name, value in environ.items() if name not in _REDIRECTS}

    def head(self) -> str | None:
        return self._run("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)).strip() or None

    def commits_since(self, history: str, directory: str, most: int) -> list[str]:
        """First-parent commits to a directory since the last one to its history, newest first."""
        # `--ignore-missing` makes an unborn HEAD an empty history.
        log = (*_LOG, "--ignore-missing")
        last = self._run(*log, "-1", "--format=%H", "HEAD", "--", history).strip()
        span = ["HEAD", f"^{last}"] if last else ["HEAD"]
        found = self._run(*log, f"-{most}", "-z", "--format=%h %s", *span, "--", directory)
        return _split(found)

    def tracked(self, *paths: str) -> list[str]:
        return _split(self._run("ls-files", "-z", "--", *paths))

    def named(self, globs: Collection[str]) -> list[str]:
        """The files that match, ignored ones too, except those inside an ignored directory."""
        listing = ("--no-literal-pathspecs", "ls-files", "-z", "--exclude-standard", "--others")
        patterns = ["--", *(f":(glob){pattern}" for pattern in globs)]
        kinds = [("--cached",), ("--ignored", "--directory")] if globs else []
        return [path for kind in kinds for path in _split(self._run(*listing, *kind, *patterns))]

    def ignored(self, *paths: str, whole_directories: bool = False) -> list[str]:
        flags = [
            "--others",
            "--ignored",
            "--exclude-standard",
            *["--directory"] * whole_directories,
        ]
        return _split(self._run("ls-files", "-z", *flags, "--", *paths))

    def would_ignore(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that git would not track, whether or not they exist."""
        arguments = ("--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
        found = self._run(*arguments, paths=[f"./{path}" for path in paths], ok=(0, 1, 128))
        return {path.removeprefix("./") for path in _split(found)}

    def exclude(self, path: str, common_directory: Path) -> None:
        """Keep an untracked file out of commits, without touching any file that is committed."""
        if not self.would_ignore([path]) and not self.tracked(path):
            pattern = re.sub(r"([*?\[\\])", r"\\\1", f"/{self._prefix()}{path}")
            (common_directory / "info").mkdir(exist_ok=True)
            with (common_directory / "info/exclude").open("ab") as file:
                file.write(os.fsencode(f"\n{pattern}\n"))

    def dirty(self, *paths: str) -> dict[str, str]:
        """The files that differ from HEAD or from the index, each with git's two-letter status."""
        flags = ("--porcelain", "-z", "--untracked-files=all", "--no-renames")
        lines = _split(self._run("status", *flags, "--", *paths))
        prefix = self._prefix() if lines else ""
        return {line[3:].removeprefix(prefix): line[:2] for line in lines}

    def matching_head(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that are on disk as they are in HEAD, or absent from both."""
        roots = sorted({path.partition("/")[0] for path in paths})
        # A file marked assume-unchanged or skip-worktree looks clean whatever it holds.
        listed = _split(self._run("ls-files", "-z", "-v", "--", *roots))
        blind = {line[2:] for line in listed if line[0] != "H"}
        return set(paths) - blind - self.dirty(*roots).keys() - self.would_ignore(paths)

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

    def undo_commit(self, parent: str | None) -> None:
        """Take back the commit just made. The index and the files stay."""
        self._run("update-ref", *(("HEAD", parent) if parent else ("-d", "HEAD")))

    def unstage(self, paths: Collection[str]) -> str | None:
        """Returns why git would not."""
        try:
            if paths:
                self._run("reset", "--quiet", *_FROM_STDIN, paths=paths)
        except WorkspaceError as error:
            return str(error)
        return None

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


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _split(output: str) -> list[str]:
    return output.split("\0")[:-1]
