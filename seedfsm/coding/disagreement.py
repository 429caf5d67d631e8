"""Telling the operator where the disk, the seal and HEAD disagree, and how to end that."""

import shlex
from collections.abc import Collection, Sequence

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.provenance.edits import is_alike
from seedfsm.coding.provenance.judge import CommitJudge
from seedfsm.coding.seal import Differences
from seedfsm.coding.site import SPEC_DIRECTORY
from seedfsm.core.text import listing, one_line

_NAMED = 10  # paths in a command; the next `status` names the rest


def lines(
    context: ProjectContext, judge: CommitJudge, found: Differences, breach: Collection[str]
) -> list[str]:
    told = []
    if conflicts := context.project.git.unmerged(breach):
        told.append(
            f"git stopped at a conflict in {listing(sorted(conflicts))}. It is resolved under the"
            " plugin's lock; or resolve it yourself, and then run `seedfsm accept`."
            f" `{context.project.git.way_back()}` goes back."
        )
    if breach := [path for path in breach if path not in conflicts]:
        undo = "" if context.kept.incoming else "; `seedfsm fire restore` undoes it"
        told.append(
            f"{listing(breach)} changed outside a lock."
            f" `seedfsm accept` shows the change and keeps it{undo}."
        )
    if context.kept.rules_away:
        told.append(
            f"This checkout has no {SPEC_DIRECTORY}/, so the rules that were sealed before apply."
            " They come back with a branch that has them."
        )
    seal, tip = context.project.seal, judge.commits.head
    sealed, in_motion = seal.files(context), {*found.uncovered, *found.covered}
    dirty = context.project.git.dirty(*context.atlas.guarded_roots())
    paths = [
        path
        for path, code in dirty.items()
        if (path in sealed or "D" in code)
        and path not in in_motion
        and context.atlas.is_guarded(path)
    ]
    unapproved, uncommitted, behind = [], [], []
    for path, head in judge.commits.versions(tip, paths).items():
        version = seal.version(sealed.get(path))
        if path not in sealed and context.atlas.is_unwatched(path):
            continue
        if is_alike(context.atlas, path, head, version):
            continue
        if judge.is_tainted(path, tip, version, head):
            unapproved.append(path)
        elif judge.is_pending(path, version):
            uncommitted.append(path)
        else:
            behind.append(path)
    if unapproved:
        told.append(
            f"The seal and HEAD disagree: HEAD holds an unapproved change to {listing(unapproved)}."
            f" To drop it, commit the sealed version: `git commit {_words(unapproved)}`."
            f" To keep it, run `git checkout HEAD {_words(unapproved)}`, then `seedfsm accept`."
        )
    if behind:
        told.append(
            f"The seal and HEAD disagree: HEAD has another version of {listing(behind)}."
            f" To take it, run `git checkout HEAD {_words(behind)}`."
        )
    if uncommitted:
        told.append(
            f"The seal and HEAD disagree: {listing(uncommitted)} is sealed and not committed."
            f" Run `git add {_words(uncommitted)}`, then `git commit`."
        )
    return told


def _words(paths: Sequence[str]) -> str:
    return one_line(shlex.join(["--", *paths[:_NAMED]]))
