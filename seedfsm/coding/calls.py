"""Telling the record of activity when the agent's calls and turns begin and end."""

import contextlib
import time
from collections.abc import Iterator

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.events import Done, DropHooks
from seedfsm.coding.provenance.activity import Doing
from seedfsm.coding.tables import tables
from seedfsm.engine import events
from seedfsm.engine.runtime import Attempt, Moment


def begin(context: ProjectContext, needs: list[Attempt]) -> None:
    """A call with these needs will go ahead. What it is not known to do, it may do."""
    event, harmless = context.event, f"run.{tables(context.spec).shell.harmless}"
    acts = [n.event for n in needs if n.event != harmless and not n.event.startswith("read.")]
    if (needs and not acts) or isinstance(event, events.SessionEnd | DropHooks):
        return
    look(context)  # so that earlier commits are not taken for this call's
    only_writes = bool(acts) and all(act.startswith("write.") for act in acts)
    doing = Doing.WRITE if only_writes else Doing.CALL
    context.project.provenance.activity.begin(event.session, doing, event.id)


@contextlib.contextmanager
def tracked(context: ProjectContext, moment: Moment) -> Iterator[None]:
    """Around a comparison. What an event ends counts as running until its traces have been seen."""
    context.is_in_doubt |= moment is Moment.WORK
    context.refs = None
    activity, event = context.project.provenance.activity, context.event
    over, now = _ended(context) if moment is Moment.ARRIVAL else [], time.time()
    if over or (moment is Moment.ARRIVAL and isinstance(event, events.SessionEnd)):
        look(context)
    yield
    activity.close(over, now)
    if moment is Moment.ARRIVAL and isinstance(event, events.Prompt):
        activity.begin(event.session, Doing.TURN)


def look(context: ProjectContext) -> str:
    """Judge any new commits now, and name the state of the refs. It is empty if they are still
    moving. No process is started unless one has moved."""
    provenance = context.project.provenance
    context.refs = context.refs or provenance.refs()
    if context.refs is None:
        with context.judge():
            pass
        context.refs = provenance.refs()
    return context.refs or ""


def _ended(context: ProjectContext) -> list[str]:
    activity, tops = context.project.provenance.activity, context.project.site.tops
    match event := context.event:
        case Done(interrupted=True) | events.Stop(background=None):
            # Nothing says that a background task is over, so it lasts until the next prompt.
            over = activity.turn_ended(event.session, None, tops)
            return [name for name in over if not name.endswith(Doing.LEFT)]
        case events.CallEnd():
            background = isinstance(event, Done) and event.background
            return activity.call_ended(event.session, event.id, background, tops)
        case events.Stop():
            return activity.turn_ended(event.session, event.background, tops)
        case events.Prompt(human=True):
            return activity.turn_ended(event.session, None, tops)
        case events.SessionEnd():
            return activity.turn_ended(event.session, False, tops)
    return []
