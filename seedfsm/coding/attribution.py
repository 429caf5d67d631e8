"""Who made each difference between the disk and the seal."""

import os
import re
from collections.abc import Collection

from attrs import define, field

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes
from seedfsm.coding.git import Git, roots_of
from seedfsm.coding.provenance.edits import Version, marks
from seedfsm.coding.provenance.judge import CommitJudge
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.seal import Differences
from seedfsm.coding.vault import blob_of

_DROPS_CHANGES = re.compile(r"reset:|.*\(abort\)")


@define
class Attribution:
    """What is in neither `history` nor `operator` is the agent's, or it cannot be told whose.
    `beneath` is history too, but the disk holds something else, so a difference will remain."""

    history: dict[str, str | None] = field(factory=dict)
    operator: dict[str, str | None] = field(factory=dict)
    beneath: dict[str, str | None] = field(factory=dict)


def attribute(
    context: ProjectContext,
    judge: CommitJudge,
    compared: Differences,
    moved: bool,
    between_turns: bool,
) -> Attribution:
    """`moved`: some ref has moved since this store last compared. Of the files that a lock has
    covered, only those count that HEAD has changed."""
    covered = compared.covered if moved else {}
    if not (found := {**compared.uncovered, **covered}):
        return Attribution()
    project, commits, kept = context.project, judge.commits, context.kept
    git, seal, tip, result = project.git, project.seal, commits.head, Attribution()
    sealed, unmerged = seal.files(context), commits.unmerged()
    heads, lasts = commits.versions(tip, found), commits.versions(kept.head, found)
    disks = {path: seal.version(entry) for path, entry in found.items() if path not in covered}
    as_head = _as_in_head(git, disks, heads)
    absent = [path for path in as_head if found[path] is None and not lasts[path]]
    # git never removes a file that it ignores, unless the worktree is new and never had it.
    as_head -= git.would_ignore(absent) if absent and not kept.inherited else set()
    activity = project.provenance.activity
    spans = activity.spans() if between_turns else []

    def may_displace(path: str, old: Version) -> bool:
        """A sealed version that is not committed goes only into a commit, or by a reset."""
        if kept.inherited or not judge.drops(path, old, disks.get(path, heads[path])):
            return True
        if not moved:
            return False
        was_known = (
            heads[path] or lasts[path] or (old and git.stored("blob", blob_of(sealed[path])))
        )
        is_reset = was_known and _DROPS_CHANGES.match(commits.last_move())
        return bool(is_reset) or judge.is_committed(path, old)

    def is_operators(path: str, old: Version, new: Version) -> bool:
        """An edit on top of the agent's is not the operator's alone."""
        versions = [new, *([seal.version(kept.breach[path])] if path in kept.breach else [])]
        return (
            between_turns
            and not activity.touched(project.site.root, path, spans, observed=True)
            and not any(judge.copies_unapproved(path, marks(old, v), v) for v in versions)
        )

    for path, entry in found.items():
        old, head = seal.version(sealed.get(path)), heads[path]
        nested = git.submodule(path).removesuffix("/")
        if nested:  # HEAD records only which commit the submodule is at
            link = commits.at(tip, nested)
            is_clean = not judge.is_tainted(nested, tip, link, link)
        else:
            is_clean = not judge.is_tainted(path, tip, old, head)
        is_clean &= f"{entry} {path}" not in kept.tainted
        is_history = is_clean and (bool(nested) or may_displace(path, old))
        if path in disks and path not in unmerged and entry != UNREADABLE:
            new = disks[path]
            if is_history and (
                path in as_head
                or judge.copies_pending(path, tip, new)
                or judge.copies_commit(path, tip, new)
            ):
                result.history[path] = entry
                continue
            if (is_clean or (head == lasts[path] and not nested)) and is_operators(path, old, new):
                result.operator[path] = entry
                continue
        # The disk holds more than HEAD's change. The seal follows HEAD all the same, so that a
        # restore or a revert takes away only the rest.
        if is_history and head not in (lasts[path], old) and not judge.is_pending(path, old):
            # What a lock covers is no breach, so nothing else would tell of this change.
            into = result.history if path in covered else result.beneath
            into[path] = _entry(context, judge, tip, path)
    return result


def passed_over(context: ProjectContext, judge: CommitJudge, compared: Differences) -> Attribution:
    """The approved versions that HEAD has moved to, or past, without their reaching the disk, as
    in `git reset --soft` or `git merge -s ours`. Once they are sealed, their loss is a difference
    like any other, whichever branch the call began on."""
    commits, seal = judge.commits, context.project.seal
    since = context.kept.last_head or context.kept.head
    if not since or commits.head in (since, ""):
        return Attribution()
    sealed, roots = seal.files(context), context.atlas.guarded_roots()
    before, now = commits.tree(since, roots), commits.tree(commits.head, roots)
    changed = {
        path
        for path in before.keys() | now.keys()
        if now.get(path) not in (before.get(path), sealed.get(path))
        and context.atlas.is_guarded(path)
    }.difference(compared.uncovered, compared.covered)
    # A filter or a sparse checkout also makes the disk unlike HEAD, and git knows of those.
    stayed = changed.intersection(context.project.git.dirty(*roots)) if changed else set()
    sources = {
        path: commits.head
        for path in commits.versions(commits.head, stayed)
        if judge.is_ahead(path, since, seal.version(sealed.get(path)))
    }
    blamed = [path for path in judge.findings.blamed_paths() if context.atlas.is_guarded(path)]
    for path in judge.read_blamed(blamed, since):
        if commit := judge.undone(path, since, seal.version(sealed.get(path))):
            sources[path] = commit
    return Attribution(beneath={p: _entry(context, judge, c, p) for p, c in sources.items()})


def _entry(context: ProjectContext, judge: CommitJudge, commit: str, path: str) -> str | None:
    content = judge.commits.checked_out(commit, path)
    return content and context.project.vault.add(*content)


def is_incoming(context: ProjectContext, judge: CommitJudge, breach: Changes) -> bool:
    """Whether putting back the sealed files would take away someone else's commit."""
    seal = context.project.seal
    sealed = seal.files(context)
    for commit in (context.kept.head, judge.commits.head):
        judge.commits.versions(commit, breach)  # one process for them all
    return not judge.commits.unmerged().isdisjoint(breach) or any(
        judge.brings_others_work(path, context.kept.head, seal.version(sealed.get(path)))
        for path in breach
    )


def _as_in_head(git: Git, disks: dict[str, Version], heads: dict[str, Version]) -> set[str]:
    """git is asked where the bytes cannot tell: of a filtered file, or one in a submodule."""
    same = {p for p, held in disks.items() if held == heads[p] and not git.submodule(p)}
    doubtful = [p for p in disks.keys() - same if (disks[p] and heads[p]) or git.submodule(p)]
    return same | (_unchanged(git, doubtful) if doubtful else set())


def _unchanged(git: Git, paths: Collection[str]) -> set[str]:
    """Those of the paths that git finds as they are in HEAD, or absent from both."""
    roots = roots_of(paths)
    # A file marked assume-unchanged or skip-worktree looks clean whatever it holds.
    index = {each.path: each.tag for each in git._index(roots)}
    dirty = git.dirty(*roots)
    clean = {path for path, tag in index.items() if tag == "H" and path not in dirty}
    # So does an ignored file, and one in a submodule that is not checked out.
    unknown = [path for path in paths if path not in index and path not in dirty]
    absent = {path for path in unknown if not os.path.lexists(git.root / path)}
    found = clean.intersection(paths) | (absent - git.would_ignore(absent))
    for prefix, nested, inner in git._by_repository(paths):
        if prefix:
            found -= {prefix + path for path in inner}
            if prefix[:-1] in clean:  # it is at the commit that HEAD records for it
                found |= {prefix + path for path in {".git", *_unchanged(nested, inner)}}
    return found.intersection(paths)
