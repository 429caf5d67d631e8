"""What is kept between a tool's call and its result, and what the result then does.

A call that moved something is noted until its result comes, so that sending it again spends
nothing. If the state has changed meanwhile, the repeat must still be legal. After the result, its
id means a new call: some models number their calls afresh in each turn.
"""

import contextlib
import hashlib
import math

from attrs import evolve

from seedfsm.core.memory import DataError, Inputs, Memory
from seedfsm.core.step import Step, step
from seedfsm.core.text import listing, one_line, shorten
from seedfsm.engine import approvals
from seedfsm.engine.decision import Draft
from seedfsm.engine.events import Call, Result
from seedfsm.engine.facts import Facts
from seedfsm.engine.runtime import Attempt
from seedfsm.engine.snapshot import Awaited
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec

MAX_AWAITED = 200
_MARKS = 4000  # characters: one string of marks costs less to store than a list
_ANSWERED = "answered"


def begin(draft: Draft, call: Call) -> Attempt | None:
    """The spec's event for a call. None if it has none, or if nothing new is to be judged."""
    if (event := draft.spec.tool_event("call", call.tool)) is None:
        return None
    draft.inputs = Inputs(call.tool, call.arguments, now=draft.context.now)
    is_listed = event[5:] == call.tool
    tool = draft.context.details["tool"] = call.tool if is_listed else _shown(call.tool)
    attempt = Attempt(event, subject="" if is_listed else tool)
    match _mark(draft, call).split():
        case [digest, position, until, *approved] if digest == _digest(
            draft
        ) and draft.context.now < float(until):
            draft.is_repeat = True
            is_same = position == _position(draft)
            return None if is_same else attempt._replace(facts=dict.fromkeys(approved, True))
        case [_, *_]:
            _set_mark(draft, call, None)
    return attempt


def allow(draft: Draft, attempt: Attempt, facts: Facts, result: Step) -> bool:
    """Take an allowed call's step. Returns whether that made a journal entry."""
    if draft.is_repeat:
        return False
    spec, call = draft.spec, draft.event
    assert isinstance(call, Call)
    grants = approvals.spend(draft, facts) if spec.approvals else []
    is_kept = remember(draft, attempt.event)
    if has_moved := bool(result.rows or grants):
        draft.apply(attempt, facts, result)
    if is_awaited := _matters(spec, str(spec.tool_event("result", call.tool))):
        _await(draft, call.tool)
    if (has_moved or is_kept or is_awaited) and (digest := _digest(draft)):
        until = min((each.expires or math.inf for each in grants), default=math.inf)
        approved = (each.fact for each in spec.approvals.values() if facts.get(each.fact))
        _set_mark(draft, call, " ".join([digest, _position(draft), str(until), *approved]))
    return has_moved


def end(draft: Draft, event: Result) -> None:
    """A result that failed, or that has come before, changes nothing."""
    spec, awaited = draft.spec, _take_awaited(draft, event)
    tool = event.call.tool if event.call else awaited.tool if awaited else None
    mark = _mark(draft, event.call)
    name = spec.tool_event("result", tool) if tool else None
    if name is None or event.failed or mark == _ANSWERED or not _matters(spec, name):
        if mark and mark != _ANSWERED:
            _set_mark(draft, event.call, None)
        draft.record("done")
        return
    arguments = event.call.arguments if event.call else awaited and awaited.arguments
    draft.inputs = Inputs(tool, arguments or {}, event.value, now=draft.context.now)
    attempt, facts = Attempt(name), draft.facts()
    result = draft.note(attempt, facts, step(spec, draft.state, name, facts))
    if result.flaw:
        flaw = f"{result.flaw.kind}: {result.flaw.name}"
        draft.to_operator.append(f"seedfsm: a machine could not follow {name} [{flaw}].")
    if unknown := facts.missing:
        draft.context.evidence["missing"] = unknown
        draft.to_operator.append(
            f"seedfsm: {listing(unknown)} could not be computed from {name}, so any machine that"
            f" needed it stayed where it was: {draft.context.details.get('missing', 'unknown')}"
        )
    remember(draft, name)
    draft.apply(attempt, facts, result)
    _set_mark(draft, event.call, _ANSWERED)


def remember(draft: Draft, event: str) -> bool:
    """Returns whether the spec keeps anything of this event."""
    if is_kept := bool(draft.spec.memory) and draft.spec.remembers(event):
        memory = Memory(draft.snapshot.memory).after(draft.spec, event, draft.inputs)
        draft.snapshot = evolve(draft.snapshot, memory=memory.text)
    return is_kept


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
    own = [each for each in awaited if event.session in (None, each.session)]
    if own and event.id is None and event.call is None:
        raise InputError(
            f"this Result has no id, so it cannot be told whether it is that of {own[-1].tool},"
            " which is awaited. Give it the id of its Call"
        )
    return None


def _shown(tool: str) -> str:
    return shorten(one_line(tool), 200)


def _digest(draft: Draft) -> str | None:
    try:
        return draft.fingerprint[:16]
    except DataError:
        return None


def _position(draft: Draft) -> str:
    """Names the state and the spec under which a call was allowed."""
    position = repr((draft.state.values, draft.state.job, draft.snapshot.spec))
    return hashlib.sha256(position.encode(errors="replace")).hexdigest()[:12]


def _name(draft: Draft, call: Call | None) -> str:
    """Under which the call's mark is kept, if it has one. A repr holds no line break or tab."""
    if draft.event.id is None or (call and not call.repeatable):
        return ""
    return f"\n{draft.context.session!r} {draft.event.id!r}\t"


def _mark(draft: Draft, call: Call | None) -> str:
    """What is noted of the call that has the event's id."""
    name = _name(draft, call)
    return name and draft.snapshot.calls.partition(name)[2].partition("\n")[0]


def _set_mark(draft: Draft, call: Call | None, mark: str | None) -> None:
    if name := _name(draft, call):
        before, _, after = draft.snapshot.calls.partition(name)
        calls = "".join([before, *after.partition("\n")[1:], name + mark if mark else ""])
        draft.snapshot = evolve(draft.snapshot, calls=calls[-_MARKS:])
