"""Reading commits. Nothing here runs a hook, a merge driver or a diff driver."""

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from seedfsm.coding.provenance.edits import ABSENT, Version, parts, version
from seedfsm.coding.vault import LINK
from seedfsm.errors import WorkspaceError

SUBMODULE = "160000"
_GIT = ("git", "--literal-pathspecs", "--no-optional-locks", "--no-replace-objects")
_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--relative", "--root")
_LOG = ("log", "--no-show-signature", "--no-color", "--no-notes")
_FORMAT = "--format=%H %ct <%ce> %P"
_CANDIDATES = 500  # commits of other branches that an edit may be a copy of
_FETCH_LINE = re.compile(r"^([0-9a-f]{40,64})\t.*\t(?:.*?' of )?(.*)$", re.MULTILINE)
_FETCHED = re.compile(r"(fetch|pull)\b(?!.*refs/remotes/)")
_MADE = re.compile(
    r"(commit|cherry-pick|am|revert)\b(?!: fast-forward)|.*: Merge made"
    r"|(rebase|pull).*\((pick|continue|reword|edit|squash|fixup|merge)\)"
)


class Commit(NamedTuple):
    id: str
    time: int
    committer: str
    parents: tuple[str, ...]


class Fetch(NamedTuple):
    address: str
    file: str  # the FETCH_HEAD that lists it, from the git directory


class Commits:
    """All paths are relative to `root`. Answers are remembered, so make one for each event."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root, self._environ = root, {**environ, "GIT_NO_LAZY_FETCH": "1"}
        self._blobs: dict[str, Version] = {"": ABSENT}
        self._entries: dict[tuple[str, str], str] = {}
        self._elsewhere: dict[str, dict[str, list[tuple[str, str]]]] = {}
        self.parents = functools.cache(self._parents)
        self.base, self.ancestors = functools.cache(self._base), functools.cache(self._ancestors)

    @functools.cached_property
    def head(self) -> str:
        """Empty before the first commit."""
        return self._text("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)).strip()

    def tips(self, more: Iterable[str]) -> set[str]:
        """Every commit that a ref, a reflog or a worktree's HEAD names, and those of `more`."""
        return set(self._list(more, (), "--no-walk=unsorted", "--all", "--reflog"))

    def between(self, old: Collection[str], new: Collection[str]) -> list[Commit]:
        """What `new` reaches and `old` does not, each commit after its parents."""
        return _commits("\n".join(self._list(new, old, "--date-order", "--reverse", _FORMAT)))

    def reached(self, tips: Collection[str], old: Collection[str] = ()) -> set[str]:
        return set(self._list(tips, old))

    def changed(self, commits: Iterable[Commit], roots: Collection[str]) -> dict[str, set[str]]:
        """The paths in which each commit differs from any of its parents."""
        ids = "".join(f"{commit.id}\n" for commit in commits)
        flags = ("--stdin", "-m", "--ignore-submodules=none", *_RAW)
        found: dict[str, set[str]] = {}
        for commit, path, _, new in _raw(self._text("diff-tree", *flags, "--", *roots, given=ids)):
            found.setdefault(commit, set()).add(path)
            self._entries[commit, path] = new
        return found

    def elsewhere(
        self, path: str, tip: str, roots: Collection[str], more: Iterable[str]
    ) -> list[tuple[str, Version]]:
        """The latest commits to a file that do not lead to `tip`, each with what it replaced."""
        if tip not in self._elsewhere:
            flags = ("--ignore-missing", "--all", "--reflog", "--stdin", "--full-history", *_RAW)
            only = ("--no-merges", "--no-follow", f"-{_CANDIDATES}", "--format=%H", "--", *roots)
            listed = self._text(*_LOG, *flags, *only, given=_revisions(more, [tip]))
            by_path = self._elsewhere[tip] = {}
            for commit, each, old, new in _raw(listed):
                by_path.setdefault(each, []).append((commit, old))
                self._entries[commit, each] = new
        found = self._elsewhere[tip].get(path, [])
        self._load(e for commit, old in found for e in (old, self._entries[commit, path]))
        return [(commit, self._blobs[old]) for commit, old in found]

    def at(self, commit: str, path: str) -> Version:
        return self.versions(commit, [path])[path]

    def versions(self, commit: str, paths: Collection[str]) -> dict[str, Version]:
        if unknown := [path for path in paths if (commit, path) not in self._entries]:
            self._entries |= {(commit, path): "" for path in unknown}
            # Top directories fit on a command line however many the paths are.
            roots = unknown if len(unknown) < 100 else {p.partition("/")[0] for p in unknown}
            self._entries |= {(commit, p): e for p, e in self.tree(commit, roots).items()}
        self._load(self._entries[commit, path] for path in paths)
        return {path: self._blobs[self._entries[commit, path]] for path in paths}

    def tree(self, commit: str, roots: Collection[str]) -> dict[str, str]:
        """The mode and id of each file at or under the roots."""
        listed = self._text("ls-tree", "-rz", commit, "--", *roots) if commit and roots else ""
        lines = (line.partition("\t") for line in listed.split("\0")[:-1])
        return {path: " ".join(about.split()[::2]) for about, _, path in lines}

    def is_submodule(self, commit: str, path: str) -> bool:
        """Of a path that `changed` has given."""
        return self._entries[commit, path].startswith(SUBMODULE)

    @functools.cached_property
    def stashes(self) -> list[Commit]:
        return _commits(self._text(*_LOG, "-g", _FORMAT, "refs/stash", "--", ok=(0, 128)))

    @functools.cached_property
    def autostashes(self) -> list[str]:
        """What a stopped rebase or merge has set aside. The list of stashes does not have it."""
        own = Path(self._text("rev-parse", "--absolute-git-dir").removesuffix("\n"))
        found = [file.read_text(errors="replace") for file in own.glob("rebase-*/autostash")]
        found.append(self._text("rev-parse", "--quiet", "--verify", "MERGE_AUTOSTASH", ok=(0, 1)))
        return self._list(map(str.strip, found), (), "--no-walk")

    def _parents(self, commit: str) -> list[str]:
        return "".join(self._list([commit], (), "--no-walk", "--parents")).split()[1:]

    def checked_out(self, commit: str, path: str) -> tuple[str, bytes] | None:
        """The mode and bytes that a checkout gives a file, through the user's filters."""
        if not (entry := self.tree(commit, [path]).get(path)):
            return None
        how = "blob" if entry.startswith(LINK) else "--filters"
        return entry[:6], os.fsencode(self._text("cat-file", how, f"{commit}:./{path}"))

    def last_move(self) -> str:
        """What HEAD's reflog says of it."""
        return self._text(*_LOG, "-g", "-1", "--format=%gs", "HEAD", "--", ok=(0, 128))

    def unmerged(self) -> set[str]:
        lines = self._text("ls-files", "-z", "--unmerged").split("\0")[:-1]
        return {line.partition("\t")[2] for line in lines}

    def remotes(self) -> dict[str, str]:
        """Each remote's address, as FETCH_HEAD gives it."""
        lines = re.findall(r"^(.*)\t(.*) \(fetch\)", self._text("remote", "-v"), re.MULTILINE)
        return {name: address(url) for name, url in lines}

    def reflogs(self, remotes: Collection[str]) -> tuple[set[str], set[str], set[str]]:
        """The commits that were fetched from these remotes, those made here, and those pushed."""
        fetched, made, pushed = set(), set(), set()
        tracking = tuple(f"refs/remotes/{name}/" for name in remotes)
        for line in self._text(*_LOG, "-g", "--all", "--format=%H %gD %gs").split("\n")[:-1]:
            commit, ref, message = line.split(" ", 2)
            if ref.startswith(tracking) and _FETCHED.match(message):
                fetched.add(commit)
            elif _MADE.match(message):
                made.add(commit)
            elif message == "update by push":
                pushed.add(commit)
        return fetched, made, pushed

    def committer(self) -> str:
        """The address under which a commit would be made here."""
        found = re.search("<(.*)>", self._text("var", "GIT_COMMITTER_IDENT", ok=(0, 128)))
        return found[1] if found else ""

    def merged(self, base: Version, ours: Version, theirs: Version) -> Version | None:
        """What git makes of two edits to one version; None if they conflict."""
        if (plain := _plainly_merged(base, ours, theirs)) is not None or not (ours and theirs):
            return plain
        modes, contents = zip(*map(parts, (base, ours, theirs)), strict=True)
        if (mode := _plainly_merged(*modes)) is None:
            return None
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, name) for name in ("base", "ours", "theirs")]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content)
            done = self._run("merge-file", "-p", *map(str, (files[1], files[0], files[2])))
        return mode + done.stdout if done.returncode == 0 else None

    def _base(self, one: str, other: str) -> str:
        both = one and other
        return both and self._text("merge-base", one, other, ok=(0, 1, 128)).strip()

    def _ancestors(self, tip: str, among: frozenset[str]) -> set[str]:
        """Those of the commits that lead to `tip`, or are it."""
        if not (tip and among):
            return set()
        return set(self._list(among, (), "--no-walk=unsorted")) - self.reached(among, [tip])

    def _load(self, entries: Iterable[str]) -> None:
        wanted = sorted(set(entries) - self._blobs.keys())
        # A submodule's commit, or a blob that a partial clone lacks, is known by its id.
        self._blobs |= {entry: version(entry[:6], entry[7:].encode()) for entry in wanted}
        if files := [entry for entry in wanted if not entry.startswith(SUBMODULE)]:
            ids = "".join(f"{entry[7:]}\n" for entry in files)
            output, start = self._run("cat-file", "--batch", given=ids).stdout, 0
            for entry in files:
                header = output[start : output.find(b"\n", start)]
                start += len(header) + 1
                if size := header.partition(b" blob ")[2]:
                    self._blobs[entry] = version(entry[:6], output[start : start + int(size)])
                    start += int(size) + 1

    def _list(self, tips: Iterable[str], old: Iterable[str], *flags: str) -> list[str]:
        listing = ("rev-list", "--ignore-missing", *flags, "--stdin")
        return self._text(*listing, given=_revisions(tips, old)).split("\n")[:-1]

    def _text(self, *arguments: str, given: str = "", ok: Collection[int] = (0,)) -> str:
        done = self._run(*arguments, given=given)
        if done.returncode not in ok:
            raise WorkspaceError(f"git {arguments[0]}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)

    def _run(self, *arguments: str, given: str = "") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                [*_GIT, *arguments],
                cwd=self._root,
                env=self._environ,
                input=os.fsencode(given),
                capture_output=True,
            )
        except OSError as error:
            raise WorkspaceError(f"git cannot start: {error.strerror}") from None


def fetch_heads(common: Path) -> dict[str, Fetch]:
    """The commits of each worktree's last fetch."""
    files = [*common.glob("FETCH_HEAD"), *common.glob("worktrees/*/FETCH_HEAD")]
    return {
        commit: Fetch(address(url), file.relative_to(common).as_posix())
        for file in files
        for commit, url in _FETCH_LINE.findall(os.fsdecode(file.read_bytes()))
    }


def address(url: str) -> str:
    """git leaves the user, the password and `.git` out of FETCH_HEAD."""
    return re.sub(r"(^|(?<=://))[^/]*@", "", url).rstrip("/").removesuffix(".git").rstrip("/")


def _commits(output: str) -> list[Commit]:
    found = re.findall(r"^(\w+) (\d*) <(.*)> (.*)$", output, re.MULTILINE)
    return [Commit(id_, int(time or 0), by, tuple(rest.split())) for id_, time, by, rest in found]


def _plainly_merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    return theirs if ours in (base, theirs) else ours if theirs == base else None


def _revisions(tips: Iterable[str], old: Iterable[str]) -> str:
    return "".join([*(f"{tip}\n" for tip in tips if tip), *(f"^{tip}\n" for tip in old if tip)])


def _raw(output: str) -> Iterator[tuple[str, str, str, str]]:
    """The commit, the path, and the old and new mode and id; "" for a file that is absent."""
    commit, fields = "", iter(output.split("\0")[:-1])
    for field in map(str.strip, fields):
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old, new, _ = field[1:].split()
        yield commit, next(fields), _entry(old_mode, old), _entry(new_mode, new)


def _entry(mode: str, id_: str) -> str:
    return f"{mode} {id_}" if int(mode) else ""
