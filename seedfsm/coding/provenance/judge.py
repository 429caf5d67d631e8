"""Judging commits and versions by who made them.

A commit is other people's if it was there at the first look, was fetched, or appeared while the
agent was not acting. Any other is the agent's, and each edit that it makes to a guarded file is
unapproved, unless git would produce exactly that from approved edits. Whoever copies an unapproved
edit, the copy is unapproved too. Only a close or the operator approves one.
"""

import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from attrs import define, field

from seedfsm.coding.git import roots_of
from seedfsm.coding.provenance.activity import Span
from seedfsm.coding.provenance.commits import Commit, Commits, Fetch
from seedfsm.coding.provenance.edits import (
    ABSENT,
    Marks,
    Version,
    digest,
    includes,
    is_alike,
    marks,
    overlaps,
    telling,
)
from seedfsm.coding.provenance.record import Findings, Pending, Unapproved
from seedfsm.coding.surfaces import Atlas


@define
class CommitJudge:
    findings: Findings
    commits: Commits
    atlas: Atlas
    fetched: Mapping[str, Fetch]  # by commit
    _unjudged: set[str] = field(factory=set, init=False)

    def look(
        self,
        quiet: bool,
        spans: Callable[[], Sequence[Span]],
        wrote: Callable[[str], Collection[Version]],
        touched: Callable[[str], bool],
    ) -> None:
        """Judge the commits that are new. `quiet`: the agent has not acted since the last look.
        `wrote` gives the versions of a file that it left where no seal covers them, and
        `touched` tells whether it was the last to change one of git's own files."""
        tips, seen = self.commits.tips(self.fetched), self.findings.seen()
        remotes = self.findings.trusted_remotes(
            self.commits.remotes(), lambda: quiet or seen is None or not touched("config")
        )
        self.findings.see(tips)
        if seen is None:
            self._await_stashes(tips)
            return
        new = self.commits.between(seen, tips - seen) if tips - seen else []
        if not (changed := self._changed(new)):
            return
        trusted = [
            commit
            for commit, fetch in self.fetched.items()
            if fetch.address in remotes.values() or not touched(fetch.file)
        ]
        logged, made, pushed = self.commits.reflogs(remotes)
        # FETCH_HEAD also lists what was pushed from here a moment before.
        fetched = self.commits.reached(logged, seen) | self.commits.reached(trusted, seen) - pushed
        fetched -= made
        is_own = _during(spans(), self.commits.committer())

        def is_agents(commit: Commit, path: str) -> bool:
            if commit.id in fetched:
                return is_own(commit)
            if not quiet or (commit.id not in made and is_own(commit)):
                return True
            return any(left == self.commits.at(commit.id, path) for left in wrote(path))

        edits = [(commit, path) for commit in new for path in sorted(changed.get(commit.id, ()))]
        agents = dict.fromkeys(edit for edit in edits if is_agents(*edit))
        others = [edit for edit in edits if edit not in agents]
        self._unjudged = {commit.id for commit, _ in agents}
        # Twice, because each side may have copied from the other since the last look.
        self._inherit(others)
        for commit, path in agents:
            if commit.id in self._unjudged:
                self._read(commit, changed[commit.id])
                self._unjudged.remove(commit.id)
            self._examine(commit, path)
        self._inherit(others)
        self._await_stashes(changed)

    def is_tainted(self, path: str, tip: str, sealed: Version, found: Version) -> bool:
        """Whether a step from one version to another that `tip` holds brings in anything of an
        unapproved edit."""
        whole = marks(sealed, found)
        return any(
            edit.result == digest(found) or overlaps(whole, edit.marks)
            for edit in self._leading_to(tip, path)
        )

    def read_blamed(self, paths: Collection[str], since: str) -> list[str]:
        """Those of the files to which HEAD has gained an unapproved edit since then. What `undone`
        will ask for, one by one, is fetched at once."""
        commits, gained = self.commits, dict[str, list[str]]()
        for path in paths:
            for edit in self._leading_to(commits.head, path):
                if edit not in self._leading_to(since, path):
                    gained.setdefault(edit.commit, []).append(path)
        for commit, changed in gained.items():
            for parent in commits.parents(commit):
                for each in (commits.head, parent, commits.base(since, parent)):
                    commits.versions(each, changed)
        return sorted(set().union(*gained.values()))

    def undone(self, path: str, since: str, sealed: Version) -> str | None:
        """The commit whose approved change an unapproved one has undone, on HEAD's way from
        `since`. The seal never had that change, so no comparison with it shows the loss."""
        commits, earlier = self.commits, self._leading_to(since, path)
        for edit in self._leading_to(commits.head, path):
            for parent in commits.parents(edit.commit) if edit not in earlier else ():
                had, fork = commits.at(parent, path), commits.at(commits.base(since, parent), path)
                lost = edit.marks & marks(had, commits.at(commits.head, path))
                if (
                    lost & telling(edit.marks)
                    and lost & marks(had, sealed) & marks(had, fork)
                    and not self.is_tainted(path, parent, sealed, had)
                ):
                    return parent
        return None

    def is_ahead(self, path: str, since: str, sealed: Version) -> bool:
        """Whether HEAD has gained an approved change since then that the sealed version lacks."""
        commits, tip = self.commits, self.commits.head
        head, fork = commits.at(tip, path), commits.at(commits.base(since, tip), path)
        return not (
            any(is_alike(self.atlas, path, other, head) for other in (sealed, fork))
            or self.is_tainted(path, tip, sealed, head)
            or self.copies_pending(path, tip, sealed)
            or self.copies_commit(path, tip, sealed)
        )

    def copies_unapproved(self, path: str, whole: Marks, result: Version) -> list[Unapproved]:
        edits = self.findings.unapproved(path) if whole else ()
        return [e for e in edits if e.result == digest(result) or includes(whole, e.marks)]

    def copies_pending(self, path: str, tip: str, new: Version) -> bool:
        """Whether applying an approved edit that is not committed to `tip` gives this version."""
        return any(
            self._gives(path, tip, new, each.head, each.old, each.new)
            for each in self.findings.pending(path)
        )

    def copies_commit(self, path: str, tip: str, new: Version, but: str = "") -> bool:
        """Whether applying a trusted commit of another branch to `tip` gives this version."""
        blamed = {but, *self._unjudged, *(e.commit for e in self.findings.unapproved(path))}
        return any(
            self._gives(path, tip, new, commit, old, self.commits.at(commit, path))
            for commit, old in self._elsewhere(path, tip)
            if commit not in blamed
        )

    def brings_others_work(self, path: str, since: str, sealed: Version) -> bool:
        """Whether HEAD has changed a file in a way that is neither sealed nor unapproved."""
        at, edits = self.commits.at, self._leading_to(self.commits.head, path)
        new = at(self.commits.head, path)
        unexplained = marks(sealed, new) - set().union(*(edit.marks for edit in edits))
        if not unexplained:
            return False
        # The seal may be at one side of a merge, and so lack the other side's work.
        sides = (self.commits.parents(edit.commit) for edit in edits)
        return bool(unexplained & marks(at(since, path), new)) or any(
            at(side, path) == sealed for both in sides if len(both) > 1 for side in both
        )

    def is_pending(self, path: str, sealed: Version) -> bool:
        """Whether a sealed version has yet to be committed, even as part of a later one."""
        return self.drops(path, sealed, self.commits.at(self.commits.head, path))

    def drops(self, path: str, sealed: Version, new: Version) -> bool:
        """Whether a new version lacks the pending edit that made the sealed one."""
        return any(
            edit.new == sealed and not includes(marks(edit.old, new), marks(edit.old, sealed))
            for edit in self.findings.pending(path)
        )

    def is_committed(self, path: str, wanted: Version) -> bool:
        """Whether a stash or a recent commit holds this version."""
        others = (commit for commit, _ in self._elsewhere(path, ""))
        stashes = (
            each for stash in self.commits.stashes for each in (stash.id, *stash.parents[2:])
        )
        holders = (*others, *stashes, *self.commits.autostashes)
        return any(self.commits.at(commit, path) == wanted for commit in holders)

    def approve(self, path: str, sealed: Version, new: Version) -> None:
        """A close or the operator has replaced one sealed version with another."""
        whole, here = marks(sealed, new), self._leading_to(self.commits.head, path)
        for edit in self.findings.unapproved(path):
            if edit.result == digest(new) or (not edit.commit and includes(whole, edit.marks)):
                self.findings.clear(path, edit)
            elif edit in here and not whole.isdisjoint(edit.marks):
                self.findings.clear(path, edit)
                if rest := edit.marks - whole:
                    self.findings.blame(path, edit._replace(marks=rest))
        self.findings.stop_awaiting(path, sealed)
        self.await_commit(path, new)

    def reject(self, path: str, sealed: Version, found: Version) -> None:
        """The agent, or nobody knows who, has put this version in place of the sealed one."""
        head = self.commits.at(self.commits.head, path)
        if found != head:
            own = marks(sealed, found) & marks(head, found)
            self.findings.blame(path, Unapproved("", digest(found), own))
        if self.is_tainted(path, self.commits.head, sealed, head):
            self.await_commit(path, sealed)  # to commit the sealed version again is no new edit

    def suspect_head(self, path: str, sealed: Version, rejected: Version) -> None:
        """A version was rejected before there was any record of commits. HEAD may hold it."""
        if rejected != sealed and rejected == self.commits.at(self.commits.head, path):
            edit = Unapproved(self.commits.head, digest(rejected), marks(sealed, rejected))
            self.findings.blame(path, edit)

    def await_commit(self, path: str, new: Version) -> None:
        if (old := self.commits.at(self.commits.head, path)) != new:
            self.findings.await_commit(path, Pending(self.commits.head, old, new))

    def settle(self) -> None:
        """An edit that HEAD holds is pending no longer."""
        if paths := self.findings.pending_paths():
            for path, held in self.commits.versions(self.commits.head, paths).items():
                self.findings.stop_awaiting(path, held)

    def _changed(self, commits: Sequence[Commit]) -> dict[str, set[str]]:
        """The guarded files, and the submodules that may hold some, that each commit changes."""
        roots = roots_of(self.atlas.guarded_roots())  # a submodule may lie above them
        changed = self.commits.changed(commits, roots) if commits and roots else {}
        is_submodule = self.commits.is_submodule
        guarded = {
            commit: {p for p in paths if self.atlas.is_guarded(p) or is_submodule(commit, p)}
            for commit, paths in changed.items()
        }
        return {commit: paths for commit, paths in guarded.items() if paths}

    def _examine(self, commit: Commit, path: str) -> None:
        """Blame the agent for what its commit holds beyond a merge or a copy."""
        at, (first, *others) = self.commits.at, commit.parents or ("",)
        old, new = at(first, path), at(commit.id, path)
        expected: Version | None = old
        own = marks(old, new)
        for other in others[:1]:
            base, theirs = at(self.commits.base(first, other), path), at(other, path)
            expected = self.commits.merged(base, old, theirs)
            own = (own - marks(base, theirs)) | (marks(theirs, new) - marks(base, old))
        if new == expected or (expected is not None and is_alike(self.atlas, path, expected, new)):
            return
        if not own and any(new == at(parent, path) for parent in commit.parents):
            return  # it settles a conflict by keeping the side that has all of both
        # A merge that holds just one of the other side's commits has dropped the rest.
        may_be_copy = new != old and (not others or commit in self.commits.stashes)
        if not (
            self.copies_pending(path, first, new)
            or (may_be_copy and self.copies_commit(path, first, new, commit.id))
        ):
            self.findings.blame(path, Unapproved(commit.id, digest(new), own))

    def _inherit(self, edits: Iterable[tuple[Commit, str]]) -> None:
        for commit, path in edits:
            if not self.findings.unapproved(path):
                continue
            new = self.commits.at(commit.id, path)
            # Of a stash, the second parent is the index, which holds the same edit.
            parents = commit.parents[:1] if commit in self.commits.stashes else commit.parents
            each = (marks(self.commits.at(parent, path), new) for parent in parents or [""])
            whole = functools.reduce(lambda one, other: one & other, each)
            if copied := self.copies_unapproved(path, whole, new):
                own = whole & set().union(*(edit.marks for edit in copied))
                self.findings.blame(path, Unapproved(commit.id, digest(new), own))

    def _await_stashes(self, among: Collection[str]) -> None:
        """A stash is gone once it is popped, so its approved edits are noted beforehand."""
        stashes = [stash for stash in self.commits.stashes if stash.id in among]
        changed = self._changed(stashes)
        for stash in stashes:
            self._read(stash, changed.get(stash.id, ()))
            for path in changed.get(stash.id, ()):
                head = stash.parents[0]
                old, new = self.commits.at(head, path), self.commits.at(stash.id, path)
                blamed = {edit.commit for edit in self.findings.unapproved(path)}
                if old != new and blamed.isdisjoint([stash.id, *stash.parents[1:]]):
                    self.findings.await_commit(path, Pending(head, old, new))

    def _gives(
        self, path: str, tip: str, wanted: Version, commit: str, old: Version, new: Version
    ) -> bool:
        """Whether an edit on `commit`'s branch gives this version when it is applied to `tip`:
        by itself, as a cherry-pick is, or with all that leads to it, as a squash is."""
        ours = self.commits.at(tip, path)
        added = {mark for mark in marks(ours, wanted) if mark.startswith("+")}
        if ours == wanted or not added <= marks(ABSENT, new):
            return False
        if self.commits.merged(old, ours, new) == wanted:
            return True
        base = self.commits.at(self.commits.base(tip, commit), path)
        return (
            base != old
            and self.commits.merged(base, ours, new) == wanted
            and not self.is_tainted(path, commit, base, new)
        )

    def _elsewhere(self, path: str, tip: str) -> list[tuple[str, Version]]:
        return self.commits.elsewhere(path, tip, self.atlas.guarded_roots(), self.fetched)

    def _read(self, commit: Commit, paths: Collection[str]) -> None:
        """Fetch at once the versions that judging a commit will ask for one by one."""
        base = [self.commits.base(*commit.parents[:2])] if len(commit.parents) > 1 else []
        for each in (commit.id, *commit.parents[:2], *base):
            self.commits.versions(each, paths)

    def _leading_to(self, tip: str, path: str) -> list[Unapproved]:
        edits = [edit for edit in self.findings.unapproved(path) if edit.commit]
        ancestors = self.commits.ancestors(tip, frozenset(edit.commit for edit in edits))
        return [edit for edit in edits if edit.commit in ancestors]


def _during(spans: Sequence[Span], committer: str) -> Callable[[Commit], bool]:
    """Whether a commit was made under this user's name during a call, perhaps in another clone."""
    return lambda commit: (
        commit.committer == committer
        and any(math.floor(span.began) <= commit.time <= span.ended for span in spans)
    )
