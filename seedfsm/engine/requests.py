"""The requests that wait for an answer. None leaves the list without a journal entry."""

from attrs import evolve

from seedfsm.engine.decision import Draft, terms
from seedfsm.engine.events import Request

MAX_WAITING = 100  # a dialog that is dismissed sends no answer, so the list needs a limit


def file(draft: Draft, request: Request) -> None:
    draft.snapshot = evolve(draft.snapshot, requests=(*draft.snapshot.requests, request))
    draft.request = request


def replace(draft: Draft, old: Request, new: Request | None) -> None:
    requests = (new if each == old else each for each in draft.snapshot.requests)
    draft.snapshot = evolve(draft.snapshot, requests=tuple(filter(None, requests)))


def lapse(draft: Draft) -> None:
    """Close the requests that have expired or are outdated, and the oldest if too many wait."""
    requests, now = draft.snapshot.requests, draft.context.now
    offered = [terms(approval) for approval in draft.spec.approvals.values()]
    for index, request in enumerate(requests):
        if request.has_expired(now):
            why = "has expired"
        elif (
            request.trigger.startswith("call.") and request.about.rpartition(" ")[0] not in offered
        ):
            why = "was closed, because the spec now asks for another approval"
        elif index < len(requests) - MAX_WAITING:
            why = f"was closed unanswered, because more than {MAX_WAITING} were waiting"
        else:
            continue
        replace(draft, request, None)
        draft.record("lapse", request.id)
        draft.to_operator.append(f"seedfsm: request {request.id} ({request.trigger}) {why}.")
