"""Showing the operator what `accept` would seal, and holding it to that."""

import copy

from attrs import field, frozen

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes, differences, overlay
from seedfsm.coding.seal import without_lost_rules
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE
from seedfsm.coding.vault import Files
from seedfsm.engine.events import Signal
from seedfsm.errors import WorkspaceError
lazy from seedfsm.coding.project import Project


@frozen
class Acceptance(Signal):
    """The operator has agreed to these changes of the seal, and to no others."""

    shown: Changes = field(factory=dict)


def sealable(breach: Changes) -> Changes:
    """A breach, as it would be sealed."""
    return without_lost_rules(breach) if breach.get(SPEC_FILE, "") is None else breach


def preview(project: Project) -> tuple[Files, Files]:
    """The seal as it is, and as accepting the disk would leave it. Nothing is sealed.

    Raises InputError if the rules on disk do not load.
    """
    _, context = project.draft(project.store.read())
    if context.kept.refs is None:
        project.seal.rescope(context, None)
    found = project.seal.compare(context)
    before = project.vault.files(context.kept.seal)
    if not found.uncovered:
        return before, before
    changes = {**found.prose, **sealable(found.uncovered)}
    if any(path.startswith(f"{SPEC_DIRECTORY}/") for path in changes):
        project.rules.load(overlay(before, changes), stored=False)
    return before, _seal_after(context, changes)


def check(context: ProjectContext, changes: Changes) -> None:
    """Raise unless sealing these changes gives what the operator was shown, if they were."""
    if not isinstance(event := context.event, Acceptance):
        return
    after = _seal_after(context, changes)
    coming = differences(after, context.project.vault.files(context.kept.seal))
    if coming.keys() - event.shown.keys() or any(after.get(p) != e for p, e in event.shown.items()):
        raise WorkspaceError(
            "The files changed after they were shown, so nothing was accepted."
            " Run `seedfsm accept` again."
        )


def _seal_after(context: ProjectContext, changes: Changes) -> Files:
    """New rules may guard more files, which are then sealed with them."""
    trial = copy.copy(context)
    trial.evidence = {}
    context.project.seal.adopt(trial, changes)
    return context.project.vault.files(trial.kept.seal)
