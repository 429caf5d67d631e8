"""What is kept between a tool's call and its result, and what the result then does.

A call that moved something is noted until its result comes, so that sending it again is harmless.
After the result, its id means a new call: some models number their calls afresh in each turn.
"""

import contextlib

from attrs import evolve

from seedfsm.core.memory import DataError, Inputs, Memory
from seedfsm.core.step import Step, step
from seedfsm.core.text import one_line, shorten
from seedfsm.engine import approvals
from seedfsm.engine.decision import Draft
from seedfsm.engine.events import Call, Result
from seedfsm.engine.facts import Facts
from seedfsm.engine.runtime import Attempt
from seedfsm.engine.snapshot import Awaited
from seedfsm.spec.resolved import Spec

MAX_AWAITED = 200
_MARK = 16  # characters
_MARKS = 4000  # characters: one string of marks costs less to store than a list
_ANSWERED = "-" * _MARK


def begin(draft: Draft, call: Call) -> Attempt | None:
    """The spec's event for a call, unless it has none or this very call was allowed already."""
    if (event := draft.spec.tool_event("call", call.tool)) is None:
        return None
    draft.inputs = Inputs(call.tool, call.arguments, now=draft.context.now)
    is_listed = event[5:] == call.tool
    draft.context.details["tool"] = tool = (
        call.tool if is_listed else shorten(one_line(call.tool), 200)
    )
    if call.id is not None and (mark := _mark(draft)):
        if mark == _digest(draft):
            return None
        _set_mark(draft, None)
    return Attempt(event, subject="" if is_listed else tool)


def allow(draft: Draft, attempt: Attempt, facts: Facts, result: Step) -> bool:
    """Take an allowed call's step. Returns whether that made a journal entry."""
    spec, tool = draft.spec, str(draft.inputs.tool)
    used = approvals.spend(draft, facts) if spec.approvals else False
    remember(draft, attempt.event)
    if result.rows or used:
        draft.apply(attempt, facts, result)
    is_awaited = _matters(spec, str(spec.tool_event("result", tool)))
    if is_awaited:
        _await(draft, tool)
    if draft.event.id is not None and (result.rows or used or is_awaited):
        _set_mark(draft, _digest(draft))
    return bool(result.rows or used)


def end(draft: Draft, event: Result) -> None:
    """A result that failed, or that has come before, changes nothing."""
    spec, awaited = draft.spec, _take_awaited(draft, event)
    tool = event.call.tool if event.call else awaited.tool if awaited else None
    mark = None if event.id is None else _mark(draft)
    name = spec.tool_event("result", tool) if tool else None
    if name is None or event.failed or mark == _ANSWERED or not _matters(spec, name):
        if mark and mark != _ANSWERED:
            _set_mark(draft, None)
        draft.record("done")
        return
    arguments = event.call.arguments if event.call else awaited and awaited.arguments
    draft.inputs = Inputs(tool, arguments or {}, event.value, now=draft.context.now)
    attempt, facts = Attempt(name), draft.facts()
    result = draft.note(attempt, facts, step(spec, draft.state, name, facts))
    if result.flaw:
        flaw = f"{result.flaw.kind}: {result.flaw.name}"
        draft.to_operator.append(f"seedfsm: a machine could not follow {name} [{flaw}].")
    remember(draft, name)
    draft.apply(attempt, facts, result)
    if event.id is not None:
        _set_mark(draft, _ANSWERED)


def remember(draft: Draft, event: str) -> None:
    if draft.spec.memory and draft.spec.remembers(event):
        memory = Memory(draft.snapshot.memory).after(draft.spec, event, draft.inputs)
        draft.snapshot = evolve(draft.snapshot, memory=memory.text)


def _matters(spec: Spec, result: str) -> bool:
    """Whether a result can move a machine or be remembered."""
    if (found := spec.compiled.get(key := (_matters, result))) is None:
        named = (machine.keys_for(spec.events[result]) for machine in spec.machines.values())
        found = spec.compiled[key] = spec.remembers(result) or any(named)
    return bool(found)


def _await(draft: Draft, tool: str) -> None:
    arguments = ""
    with contextlib.suppress(DataError):  # then a fact that reads them says what is missing
        arguments = draft.arguments
    awaited = (
        *draft.snapshot.awaited,
        Awaited(draft.event.session, draft.event.id, tool, arguments),
    )
    for lost in awaited[:-MAX_AWAITED]:
        draft.record("lapse", f"result of {lost.tool}")
        draft.to_operator.append(
            f"seedfsm: over {MAX_AWAITED} calls have had no result, so that of {lost.tool} is no"
            " longer awaited. Send a Result after each call."
        )
    draft.snapshot = evolve(draft.snapshot, awaited=awaited[-MAX_AWAITED:])


def _take_awaited(draft: Draft, event: Result) -> Awaited | None:
    awaited = draft.snapshot.awaited
    for index in reversed(range(len(awaited))):
        each = awaited[index]
        is_its_tool = event.call is None or event.call.tool == each.tool
        if each.id == event.id and event.session in (None, each.session) and is_its_tool:
            draft.snapshot = evolve(draft.snapshot, awaited=awaited[:index] + awaited[index + 1 :])
            draft.context.session = each.session or draft.context.session
            return each
    return None


def _digest(draft: Draft) -> str | None:
    try:
        return draft.fingerprint[:_MARK]
    except DataError:
        return None


def _name(draft: Draft) -> str:
    """A repr holds no line break, so no id can pass for a part of another."""
    return f"\n{draft.context.session!r} {draft.event.id!r}\t"


def _mark(draft: Draft) -> str:
    """The digest of the call that is under way with the event's id, or that it has its result."""
    return draft.snapshot.calls.partition(_name(draft))[2][:_MARK]


def _set_mark(draft: Draft, mark: str | None) -> None:
    before, _, after = draft.snapshot.calls.partition(name := _name(draft))
    calls = before + after[_MARK:] + (name + mark if mark else "")
    draft.snapshot = evolve(draft.snapshot, calls=calls[-_MARKS:])
