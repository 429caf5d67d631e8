"""Checking a branch's changes to guarded files, by the rules of the branch that it is to join.

It needs no store. Tests run in a temporary checkout of HEAD, so the user's files stay as they are.
"""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from attrs import evolve, frozen

from seedfsm.coding import suite
from seedfsm.coding.files import replace_file
from seedfsm.coding.git import Git, roots_of, split
from seedfsm.coding.install import PROGRAM
from seedfsm.coding.provenance.commits import SUBMODULE, Commits
from seedfsm.coding.provenance.edits import is_alike
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import test_timeout
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec
lazy from seedfsm.check.diff import Diff, diff

_TRAILERS = "%(trailers:key=Seedfsm-Lock,key=Seedfsm-Landed,unfold,separator=%x01)"
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


@frozen
class BranchCommit:
    """`claims` is what its trailers say: "close", "review", or None if they name no lock."""

    id: str
    subject: str
    claims: str | None


@frozen
class GuardedChange:
    path: str
    kind: str  # added, changed or removed
    plugin: str | None
    commits: tuple[BranchCommit, ...]

    @property
    def claims_a_close(self) -> bool:
        return bool(self.commits) and all(commit.claims for commit in self.commits)


@frozen
class PluginRun:
    """One run of a plugin's tests on HEAD's code. `tests` is "head" or "base"."""

    plugin: str
    tests: str
    commands: list[dict[str, object]]
    failures: list[str]
    not_run: list[str]


@frozen
class BranchReview:
    """`fork` is the commit at which the branch left the base."""

    base: str
    fork: str
    head: str
    changes: list[GuardedChange]
    runs: list[PluginRun]
    untested: list[str]
    spec_diff: Diff | None
    spec_problem: str | None

    @property
    def ok(self) -> bool:
        is_no_looser = not self.spec_problem and (self.spec_diff is None or self.spec_diff.ok)
        return is_no_looser and not any(run.failures for run in self.runs)


def review(
    directory: Path, base: str, environ: Mapping[str, str], progress: Callable[[str], None]
) -> BranchReview:
    if (here := Site.at(directory)) is None:
        raise InputError(f"{directory} is not in a git repository")
    verify = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{base}^{{commit}}")
    if not (tip := Git(here.top, environ)._run(*verify, ok=(0, 1, 128)).strip()):
        raise InputError(f"git knows no commit {base!r}. In CI, fetch it first")
    for root in (path for path in (here.root, *here.root.parents) if path.is_relative_to(here.top)):
        git = Git(root, environ)
        if Commits(root, git.environ).tree(tip, [SPEC_FILE]):
            return _Branch(evolve(here, root=root), git, base, tip, progress).review()
    raise InputError(f"{base} has no {SPEC_FILE}, so there are no rules to judge the branch by")


class _Branch:
    def __init__(
        self, site: Site, git: Git, base: str, tip: str, progress: Callable[[str], None]
    ) -> None:
        self._site, self._git, self._base, self._progress = site, git, base, progress
        self._commits = Commits(site.root, git.environ)
        self._head = self._commits.head
        self._fork = self._commits.base(tip, self._head)
        if not self._fork:
            raise InputError(
                f"HEAD shares no commit with {base}. In CI, fetch all history (fetch-depth: 0)"
            )
        self._atlas = Atlas(self._spec(tip, base))
        roots = roots_of(self._atlas.guarded_roots())  # a submodule may lie above them
        self._old, self._new = (self._commits.tree(c, roots) for c in (self._fork, self._head))

    def review(self) -> BranchReview:
        changes = list(self._changes())
        plugins = sorted({change.plugin for change in changes if change.plugin})
        files = self._old.keys() | self._new.keys()
        tested = [name for name in plugins if suite.has_tests(self._atlas, name, files)]
        spec_diff, problem = None, None
        if any(change.path.startswith(f"{SPEC_DIRECTORY}/") for change in changes):
            try:
                # What the base has changed since the fork is not this branch's doing.
                old = self._spec(self._fork, self._base) if SPEC_FILE in self._old else None
                spec_diff = diff(old or self._atlas.spec, self._spec(self._head, "HEAD"))
            except InputError as error:
                problem = str(error)
        runs = [run for name in tested for run in self._runs(name)]
        untested = [name for name in plugins if name not in tested]
        return BranchReview(
            self._base, self._fork, self._head, changes, runs, untested, spec_diff, problem
        )

    def _spec(self, commit: str, name: str) -> Spec:
        files = self._commits.tree(commit, [SPEC_DIRECTORY])

        def read(path: Path) -> bytes | None:
            entry = files.get(path.as_posix())
            return self._git.stored("blob", entry.partition(" ")[2]) if entry else None

        try:
            spec = load_spec(Path(SPEC_FILE), read=read, stored=name != "HEAD")
        except InputError as error:
            raise InputError(f"in {name}: {error}") from None
        return evolve(spec, name=name)

    def _changes(self) -> Iterator[GuardedChange]:
        atlas, at = self._atlas, self._commits.at
        for path in sorted(self._old.keys() | self._new.keys()):
            old, new = self._old.get(path), self._new.get(path)
            is_nested = str(new or old).startswith(SUBMODULE) and any(
                Path(path).is_relative_to(root) or Path(root).is_relative_to(path)
                for root in atlas.guarded_roots()
            )
            if old == new or not (is_nested or atlas.is_guarded(path)):
                continue
            if not is_alike(atlas, path, at(self._fork, path), at(self._head, path)):
                kind = "changed" if old and new else "added" if new else "removed"
                plugin = atlas.owner(f"{path}/any" if is_nested else path)
                yield GuardedChange(path, kind, plugin, tuple(self._makers(path, plugin)))

    def _makers(self, path: str, plugin: str | None) -> Iterator[BranchCommit]:
        """The branch's commits to a file. A merge counts only if it does more than merge."""
        flags = ("-z", "--reverse", "--no-show-signature", f"--format=%H %P%n{_TRAILERS}%n%s")
        # By default git leaves out a merge that keeps one side's version, and all of the other.
        every = ("--no-follow", "--full-history")
        span = (self._head, f"^{self._fork}", "--", path)
        for entry in split(self._git._run("log", *every, *flags, *span)):
            ids, trailers, subject = entry.split("\n", 2)
            commit, *parents = ids.split()
            if len(parents) == 2:
                sides = (self._commits.base(*parents), *parents)
                merged = self._commits.merged(*(self._commits.at(side, path) for side in sides))
                if merged == self._commits.at(commit, path):
                    continue
            lines = trailers.split("\x01")
            names_lock = any(line.rpartition(" ")[0] == f"Seedfsm-Lock: {plugin}" for line in lines)
            route = "review" if "Seedfsm-Landed: review" in lines else "close"
            yield BranchCommit(commit, subject, route if names_lock else None)

    def _runs(self, plugin: str) -> Iterator[PluginRun]:
        old, new = (
            {path: entry for path, entry in files.items() if self._is_test(plugin, path)}
            for files in (self._old, self._new)
        )
        yield self._run(plugin, "head", new, new)
        if old != new and suite.has_tests(self._atlas, plugin, self._old):
            yield self._run(plugin, "base", old, new)

    def _is_test(self, plugin: str, path: str) -> bool:
        atlas = self._atlas
        is_its = atlas.owner(path) == plugin or atlas.matches(atlas.declared(plugin).tests, path)
        return is_its and atlas.is_test(atlas.locate(path))

    def _run(
        self, plugin: str, which: str, tests: Mapping[str, str], present: Mapping[str, str]
    ) -> PluginRun:
        """Each run has a checkout of its own, so that none can prepare the ground for the next."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            git = self._check_out(Path(scratch, "checkout").resolve())
            if tests != present:
                given = ("--pathspec-from-file=-", "--pathspec-file-nul")
                restore = ("restore", "--source", self._fork, "--staged", "--worktree", *given)
                git._run(*_NO_HOOKS, *restore, paths={*tests, *present})
            launcher = Path(scratch, "bin", "seedfsm")
            script = f'#!/bin/sh\nexec {shlex.join(PROGRAM)} "$@"\n'
            replace_file(launcher, os.fsencode(script), 0o700)
            run = suite.run_plugin(
                self._atlas,
                plugin,
                sorted(self._new.keys() - present.keys() | tests.keys()),
                git.root,
                suite.test_environment(git.environ, launcher.parent),
                test_timeout(self._atlas.spec),
                self._progress,
            )
        return PluginRun(plugin, which, run.commands, run.failures, run.not_run)

    def _check_out(self, top: Path) -> Git:
        """HEAD's files, with links to what git does not hold: environments, builds, submodules."""
        site, source = self._site, Git(self._site.top, self._git.environ)
        hashes = source._run("rev-parse", "--show-object-format").strip()
        source._run("init", "--quiet", "--template=", f"--object-format={hashes}", str(top))
        objects = os.fsencode(site.common_directory / "objects")
        replace_file(top / ".git/objects/info/alternates", objects + b"\n")
        if (edge := site.common_directory / "shallow").exists():
            edge.copy(top / ".git/shallow")
        Git(top, source.environ)._run(*_NO_HOOKS, "checkout", "--quiet", "--detach", self._head)
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = [path for path in split(source._run(*listing)) if path.endswith("/")]
        nested = [each.path for each in source._index(["."]) if each.mode == SUBMODULE]
        for path in (*ignored, *nested):
            if path in nested and (top / path).is_dir():
                (top / path).rmdir()
            if (top / path).parent.is_dir() and not os.path.lexists(top / path):
                (top / path).symlink_to(site.top / path)
        root = top / site.root.relative_to(site.top)
        root.mkdir(parents=True, exist_ok=True)
        return Git(root, source.environ)
