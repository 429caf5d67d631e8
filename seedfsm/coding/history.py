"""What the user's commits say about a file."""

import functools
from pathlib import Path

from seedfsm.coding.git import Git, split

# `--ignore-missing` makes an unborn HEAD an empty history.
_LOG = ("log", "--first-parent", "--no-show-signature", "--no-follow", "--ignore-missing")
_USUAL_COMMITS = 32  # asking for fewer would only mean a second walk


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
