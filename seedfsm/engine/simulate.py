"""Trying a spec on a recorded conversation, through a real `Governor`.

The recording goes on whatever the verdicts are, so each result is applied even if its call would
have been refused, and each approval is taken as given.
"""

from collections.abc import Iterator
from typing import Literal

from attrs import evolve, frozen

from seedfsm.engine.events import Call, Prompt, Result
from seedfsm.engine.governor import Governor
from seedfsm.engine.recordings import RecordedCall, RecordedResult, Recording
from seedfsm.errors import InputError, SeedError
from seedfsm.store import MemoryStore

BAD_ARGUMENTS = "bad_arguments"


@frozen
class JudgedCall:
    """`cause` is what refused the call, or the first approval that it waited for."""

    call: RecordedCall
    verdict: Literal["allowed", "asked", "refused"]
    cause: str | None = None
    reason: str = ""


def simulate(governor: Governor, recording: Recording) -> list[JudgedCall]:
    """The ruling on each call, from a fresh start. `governor` lends its spec and its clock."""
    try:
        return list(_rulings(governor.on(MemoryStore()), recording))
    except SeedError as error:
        raise InputError(f"line {recording.line}: {error}") from None


def _rulings(governor: Governor, recording: Recording) -> Iterator[JudgedCall]:
    sent: dict[RecordedCall, Call] = {}
    for event in recording.events:
        match event:
            case RecordedCall(_, tool, arguments):
                # Its own id may be a repeat, which the governor would take for the same call.
                call = sent[event] = Call(tool, arguments or {}, id=str(len(sent)))
                yield _ruling(governor, event, call)
            case RecordedResult(recorded, value, failed):
                call = sent[recorded]
                governor.handle(Result(value, id=call.id, failed=failed, call=call))
            case str():
                governor.handle(Prompt(event))


def _ruling(governor: Governor, recorded: RecordedCall, call: Call) -> JudgedCall:
    if recorded.arguments is None:
        return JudgedCall(
            recorded, "refused", BAD_ARGUMENTS, "The arguments are not a JSON object."
        )
    ruling, verdict = JudgedCall(recorded, "allowed"), governor.handle(call)
    for _ in governor.spec.approvals:
        if request := verdict.request:
            ruling = evolve(ruling, verdict="asked", cause=ruling.cause or verdict.cause)
            for person in range(request.people):
                governor.resolve(request.id, request.approve, str(person), request.role or ())
            verdict = governor.handle(call)
    return ruling if verdict else JudgedCall(recorded, "refused", verdict.cause, verdict.reason)
