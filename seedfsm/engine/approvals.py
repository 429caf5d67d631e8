"""Approvals of one exact call.

A request names the approval, the session, the tool and its arguments. Once enough people have
approved it, it stays in the snapshot as a grant, until a call is allowed by it.
"""

import json

from attrs import evolve

from seedfsm.core.plan import Refusal
from seedfsm.core.text import one_line
from seedfsm.core.values import Budget, encode
from seedfsm.engine import requests
from seedfsm.engine.decision import Draft
from seedfsm.engine.events import Answer, Option, Request
from seedfsm.engine.facts import Facts
from seedfsm.engine.questions import MAX_LENGTH
from seedfsm.engine.runtime import Attempt
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Approval

APPROVE, REJECT = "Approve", "Reject"


def ask(draft: Draft, attempt: Attempt, approval: Approval, facts: Facts) -> None:
    """Refuse the call for now. The same call again finds the same request."""
    refusal, now = Refusal("approval", approval.name), draft.context.now
    if request := draft.request_for(approval):
        draft.request = request
    elif len(text := _shown(draft)) > MAX_LENGTH:
        draft.context.details["max_length"] = f"{MAX_LENGTH:,}"
        refusal = Refusal("form", "too_long")
    else:
        means = approval.description or "The call may be made once, with exactly these arguments."
        request = Request(
            id=draft.serial,
            text=text,
            options=(Option(REJECT, "The call is not made."), Option(APPROVE, means)),
            approve=APPROVE,
            trigger=attempt.event,
            session=draft.context.session,
            call=draft.event.id,
            about=draft.about(approval),
            asked=now,
            expires=approval.expires and now + approval.expires,
            role=approval.role,
            people=approval.people,
        )
        requests.file(draft, request)
    draft.context.details["request"] = request.id if request else ""
    draft.refuse(attempt, refusal, facts)


def answer(draft: Draft, event: Answer, request: Request) -> None:
    """An answer from somebody who may not give it leaves the request waiting."""
    if not all(isinstance(role, str) for role in event.roles):
        raise InputError(f"`roles` must list names, not {event.roles!r:.60}")
    person, attempt = " ".join((event.by or "").split()), Attempt("answer", subject=request.id)
    draft.context.evidence["by"], draft.context.details["role"] = person, request.role
    if request.role and request.role not in (person, *event.roles):
        flaw = "wrong_role"
    elif event.answer != request.approve:
        flaw = "not_approved"
        requests.replace(draft, request, None)
    elif request.people > 1 and not person:
        flaw = "no_name"
    elif person.casefold() in map(str.casefold, request.approved_by) or request.is_granted:
        flaw = "not_asked" if request.is_granted else "same_person"
    else:
        approved = evolve(request, approved_by=(*request.approved_by, person))
        requests.replace(draft, request, approved)
        draft.request = None if approved.is_granted else approved
        draft.record(f"approve.{request.trigger}", request.id)
        if approved.is_granted:
            call = request.text.partition("\n")[0]
            draft.to_agent.append(f"{call} is approved. Make the call again, unchanged.")
        return
    draft.refuse(attempt, Refusal("form", flaw), draft.facts())


def spend(draft: Draft, facts: Facts) -> list[Request]:
    """Use up the grants that an allowed call relied on."""
    used = [
        request
        for approval in draft.spec.approvals.values()
        if facts.get(approval.fact) and (request := draft.request_for(approval))
    ]
    for request in used:
        requests.replace(draft, request, None)
    if used:
        draft.context.evidence["requests"] = [request.id for request in used]
    return used


def _shown(draft: Draft) -> str:
    """The tool, then each argument on a line of its own, so that none can pass for another."""
    arguments = draft.inputs.read("args")
    assert isinstance(arguments, dict)
    lines = [
        f"  {name if name.isidentifier() else json.dumps(name)}: "
        + (json.dumps(value, ensure_ascii=False) if type(value) is str else encode(value, Budget()))
        for name, value in arguments.items()
    ]
    return "\n".join(map(one_line, [str(draft.inputs.tool), *lines]))
