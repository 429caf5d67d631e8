"""What the user's commits say about a file."""

import functools
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from seedfsm.coding.git import Git, roots_of, split

# `--ignore-missing` makes an unborn HEAD an empty history.
_LOG = ("log", "--first-parent", "--no-show-signature", "--no-follow", "--ignore-missing")
_USUAL_COMMITS = 32  # asking for fewer would only mean a second walk
_INCOMING = ("MERGE_HEAD", "CHERRY_PICK_HEAD")
_RECENT = 20  # entries of the reflog


class History(Git):
    def head_with(self, line: str) -> str | None:
        """The commit at HEAD, if its message has this line."""
        commit, *message = self._run(*_LOG, "-1", "--format=%H%n%B", "HEAD", "--").split("\n")
        return commit if line in message else None

    def commits_since(self, history: str, directory: str, most: int) -> list[str]:
        """First-parent commits to a directory since the last one to its history, newest first."""
        [(_, git, [directory])] = self._by_repository([f"{directory}/."])
        last = self._last_change(history)[1]
        span = ["HEAD", f"^{last}"] if last else ["HEAD"]
        limit = f"-{max(most, _USUAL_COMMITS)}"
        return split(git._log(limit, "-z", "--format=%h %s", *span, "--", directory))[:most]

    def was_ever_committed(self, path: str) -> bool:
        return bool(self._last_change(path)[1])

    def hides_history(self, path: str) -> bool:
        """Whether a file's last change may lie beyond the edge of a shallow clone."""
        git, last = self._last_change(path)
        edge = git._own_file("shallow")
        return edge.is_file() and (not last or last in edge.read_text().split())

    def matching_head(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that are on disk as they are in HEAD, or absent from both. While a
        merge or a cherry-pick waits, the commit that is coming in counts as HEAD does."""
        roots = roots_of(paths)
        # A file marked assume-unchanged or skip-worktree looks clean whatever it holds.
        index = {each.path: each.tag for each in self._index(roots)}
        dirty = self._less_incoming(self.dirty(*roots), roots)
        clean = {path for path, tag in index.items() if tag == "H" and path not in dirty}
        # So does an ignored file, and one in a submodule that is not checked out.
        unknown = [path for path in paths if path not in index and path not in dirty]
        absent = {path for path in unknown if not os.path.lexists(self.root / path)}
        found = clean.intersection(paths) | (absent - self.would_ignore(absent))
        for prefix, git, inner in self._by_repository(paths):
            if prefix:
                found -= {prefix + path for path in inner}
                if prefix[:-1] in clean:  # it is at the commit that HEAD records for it
                    found |= {prefix + path for path in {".git", *git.matching_head(inner)}}
        return found.intersection(paths)

    def uncommitted(self, blobs: Mapping[str, str]) -> set[str]:
        """The paths whose blob is in none of the commits that HEAD has lately been at."""
        left, roots = set(blobs), roots_of(blobs)
        recent = self._run("rev-list", "-g", f"-{_RECENT}", "HEAD", "--", ok=(0, 128)).split()
        for commit in dict.fromkeys(recent):
            for line in split(self._run("ls-tree", "-rz", commit, "--", *roots)) if left else ():
                about, _, path = line.partition("\t")
                if path in left and about.endswith(blobs[path]):
                    left.remove(path)
        return left

    def _less_incoming(self, dirty: dict[str, str], roots: list[str]) -> Collection[str]:
        """The dirty files, less those that were taken whole from the commit that is coming in."""
        staged = {path for path, code in dirty.items() if code in ("M ", "A ", "D ")}
        for incoming in _INCOMING if staged else ():
            if self._own_file(incoming).is_file():
                flags = ("--cached", "--name-only", "--relative", "-z")
                differing = split(self._run("diff-index", *flags, incoming, "--", *roots))
                return dirty.keys() - staged.difference(differing)
        return dirty

    def _last_change(self, path: str) -> tuple[History, str]:
        [(_, git, inner)] = self._by_repository([path])
        return git, git._log("-1", "--format=%H", "HEAD", "--", *inner).strip()

    def _log(self, *arguments: str) -> str:
        """One lock asks the same several times, and each walk may cross the whole history."""
        asked = ("rev-parse", "--git-path", "shallow", "--quiet", "--verify", "HEAD")
        name, _, head = self._run(*asked, ok=(0, 1)).partition("\n")
        edge = (self.root / name).read_bytes() if (self.root / name).is_file() else b""
        return _remembered_log(self.root, tuple(self.environ.items()), arguments, (head, edge))


@functools.lru_cache(maxsize=16)
def _remembered_log(
    root: Path, environ: tuple[tuple[str, str], ...], arguments: tuple[str, ...], history: object
) -> str:
    """`history` names the commits that there are, so that no answer outlives them."""
    return Git(root, dict(environ))._run(*_LOG, *arguments)
