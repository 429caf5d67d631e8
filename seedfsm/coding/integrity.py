"""Comparing the disk with the seal, and the facts and actions that a difference leads to."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from seedfsm.coding import ceremony, permits
from seedfsm.coding.context import ProjectContext
from seedfsm.coding.events import Done, Run
from seedfsm.coding.files import Changes, inside, overlay
from seedfsm.coding.site import SPEC_DIRECTORY
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import blob_of
from seedfsm.coding.vetting import vet
from seedfsm.core.state import adapt, pending_work
from seedfsm.core.text import listing, printable, shorten
from seedfsm.engine import events
from seedfsm.engine.runtime import Attempt, Moment
from seedfsm.errors import InputError
from seedfsm.spec.terms import Value


def observe(context: ProjectContext, moment: Moment) -> Iterator[Attempt]:
    """Compare wherever a change may have happened, or may have been mended."""
    event = context.event
    is_routine = moment is Moment.ARRIVAL and isinstance(event, events.Act | events.SessionEnd)
    is_own_move = moment is Moment.MOVE and not isinstance(event, events.Signal)
    if context.kept.breach or not (is_routine or is_own_move):
        yield from compare(context, history=moment is Moment.ARRIVAL and _may_be_history(context))


def compare(context: ProjectContext, *, history: bool = False) -> Iterator[Attempt]:
    """`history`: this is a moment at which a change can have arrived through git."""
    if not _is_comparable(context):
        return
    seal = context.project.seal
    found = seal.uncovered(context)
    if history and found and (pulled := _from_history(context, found)):
        before = context.kept.seal
        yield from _differs(context, {path: found[path] for path in sorted(pulled)}, True)
        if context.kept.seal != before:
            yield from compare(context, history=True)  # the rest, under the spec now in force
            return
    if found:
        yield from _differs(context, found, False)
        seal.taint(context, context.kept.breach)
    else:
        context.keep(breach={})
        yield Attempt("seal_matches")


def status(context: ProjectContext) -> Mapping[str, Any]:
    """The breach as the disk is now, less what the next prompt will find to come from git."""
    if not _is_comparable(context):
        return {"breach": list(context.kept.breach)}
    found = context.project.seal.uncovered(context)
    return {"breach": sorted(found.keys() - _from_history(context, found))}


def _is_comparable(context: ProjectContext) -> bool:
    """While work is under way the files are in motion, and the worker compares when it is done."""
    return "seal_differs" in context.spec.events and not pending_work(context.spec, context.state)


def _may_be_history(context: ProjectContext) -> bool:
    event = context.event
    if isinstance(event, events.Result) and event.call:
        match context.project.acts(event.call, lambda: context.spec).actions:
            case [Run(command, cwd=cwd)]:
                event = Done(command, cwd=cwd)
    match event:
        case events.Prompt(human=True) | events.SessionStart():
            return True
        case Done(str(command)) if len(command) < 10_000:
            shell, atlas = tables(context.spec).shell, context.atlas
            analysis = permits.analyse(context, event, command)
            written = (atlas.locate(posixpath.normpath(path)) for path in analysis.writes)
            only_git = analysis.classes - {shell.harmless, *shell.beside_history} == {shell.history}
            return only_git and not any(map(atlas.is_sealed, written))
    return False


def _from_history(context: ProjectContext, changes: Changes) -> set[str]:
    paths = context.project.seal.untainted(context, changes)
    return context.project.git.matching_head(paths) if paths else set()


def _differs(context: ProjectContext, changes: Changes, from_history: bool) -> Iterator[Attempt]:
    known = context.kept.breach
    context.keep(breach=changes)
    context.details["paths"] = listing(changes)
    # A breach is news when it grows, and to each new session.
    if changes.keys() - known.keys() or isinstance(context.event, events.SessionStart):
        yield Attempt("seal_differs", {"from_history": from_history}, listing(changes))


def spec_sound(context: ProjectContext) -> bool:
    """Judges the spec that the seal would hold next, so that no unverified mixture can form."""
    project, breach = context.project, context.kept.breach
    sealed = project.seal.files(context)
    coming = overlay(sealed, breach)
    if not breach:
        coming = overlay(coming, ceremony.seal_after_lock(context))
    try:
        if inside(coming, SPEC_DIRECTORY) != inside(sealed, SPEC_DIRECTORY):
            spec = project.rules.load(coming)
            adapt(spec, context.state)
            vet(spec, project.site)
    except InputError as error:
        context.details["spec_problem"] = shorten(printable(str(error)), 4000)
        return False
    return True


def seal_breach(context: ProjectContext) -> None:
    if context.facts["from_history"]:
        _keep_uncommitted(context, context.kept.breach)
    context.project.seal.renew(context, context.kept.breach)
    context.keep(breach={})


def save_and_restore(context: ProjectContext) -> None:
    expected = context.project.seal.expected(context)
    ceremony.restore(context, {path: expected.get(path) for path in context.kept.breach})


def _keep_uncommitted(context: ProjectContext, replaced: Changes) -> None:
    """Save the sealed versions that were never committed: the seal was their last copy."""
    project = context.project
    sealed = project.seal.files(context)
    blobs = {path: blob_of(sealed[path]) for path in replaced if path in sealed}
    if lost := {path: sealed[path] for path in project.git.uncommitted(blobs)}:
        context.evidence["saved"] = saved = project.vault.keep_displaced(lost)
        context.details["recovery"] = (
            f"What was sealed and never committed is saved: `seedfsm recover {saved} DIR`."
        )


FACTS: dict[str, Callable[[ProjectContext], Value]] = {"spec_sound": spec_sound}
ACTIONS: dict[str, Callable[[ProjectContext], object]] = {
    "seal": seal_breach,
    "save_and_restore": save_and_restore,
}
SLOW = frozenset({"save_and_restore"})  # the resident leaves these to its caller
