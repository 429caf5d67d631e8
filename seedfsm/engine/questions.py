"""Asking is a dry run of the step, and the approving answer is the step."""

import hashlib
import json

from attrs import evolve

from seedfsm.core.evaluate import View, function
from seedfsm.core.plan import Refusal
from seedfsm.core.step import Step, missing, step
from seedfsm.engine import requests
from seedfsm.engine.arguments import attempt, takes_argument
from seedfsm.engine.decision import Draft
from seedfsm.engine.events import Answer, Ask, Option, Request
from seedfsm.engine.facts import Facts
from seedfsm.engine.proposals import Proposal, parse_question
from seedfsm.engine.runtime import Attempt
from seedfsm.engine.teach import fill
from seedfsm.spec.resolved import Spec

MAX_LENGTH = 100_000
_REMEMBERED = 64


def ask(draft: Draft, event: Ask) -> None:
    spec = draft.spec
    proposals = (parse_question(spec, text[:MAX_LENGTH]) for text in (event.text, *event.beside))
    proposal = next(filter(None, proposals), None)
    if proposal is None and event.for_grant:
        prefixes = (question.prefix for question in spec.document.questions.values())
        draft.context.details["prefixes"] = ", ".join(prefixes) or "(none)"
        draft.refuse(Attempt("question"), Refusal("form", "no_prefix"), draft.facts())
        return
    if proposal is None:
        draft.record("question")
        return
    wanted = _attempt(draft, proposal)
    facts = draft.facts(wanted.facts)
    flaw = _flaw(draft, event, proposal)
    result = (
        Step(draft.state, flaw)
        if flaw
        else draft.note(wanted, facts, step(spec, draft.state, wanted.event, facts, wanted.job))
    )
    # The floor comes last: a longer text is wasted on a question that would be refused anyway.
    if refusal := result.refusal or (None if event.by_host else _too_short(draft, proposal)):
        draft.refuse(wanted, refusal, facts)
        return

    approve = approving_label(spec, wanted.event, result)
    try:
        options, about = _options(draft, wanted, approve, facts), _about(draft, wanted, facts)
    except KeyError as error:
        draft.refuse(wanted, missing(spec, error), facts)
        return
    request = Request(
        draft.serial,
        event.text,
        options,
        approve,
        wanted.event,
        draft.context.session,
        event.id,
        about,
        asked=draft.context.now,
    )
    earlier = next((each for each in draft.snapshot.requests if _key(each) == _key(request)), None)
    if earlier and evolve(earlier, id=request.id) == request:
        draft.request = earlier
    else:
        if earlier:
            requests.replace(draft, earlier, None)
        requests.file(draft, request)
    draft.record(f"ask.{wanted.event}", wanted.subject)


def approved(
    draft: Draft, event: Answer, request: Request | None
) -> tuple[Attempt, Request] | None:
    """What an answer approves. If nothing, the answer is refused or ignored here."""
    proposal = parse_question(draft.spec, request.text if request else event.text[:MAX_LENGTH])
    if proposal is None and request is None and event.request is None:
        draft.record("answer")
        return None
    if proposal is None or request is None:
        draft.refuse(Attempt("answer"), Refusal("form", "not_asked"), draft.facts())
        return None
    draft.context.session = request.session
    if event.by:
        draft.context.evidence["by"] = event.by
    wanted = _attempt(draft, proposal)
    facts = draft.facts(wanted.facts)
    try:
        if event.answer != request.approve:
            flaw = "not_approved"
        elif proposal.trigger != request.trigger or _about(draft, wanted, facts) != request.about:
            flaw = "outdated"
        else:
            return wanted, request
    except KeyError as error:
        draft.refuse(wanted, missing(draft.spec, error), facts)  # and the request still waits
        return None
    spend(draft, request)
    draft.refuse(wanted, Refusal("form", flaw), facts)
    return None


def spend(draft: Draft, request: Request) -> None:
    snapshot = draft.snapshot
    answered = (*snapshot.answered, _key(request)) if request.call else snapshot.answered
    draft.snapshot = evolve(snapshot, answered=answered[-_REMEMBERED:])
    requests.replace(draft, request, None)


def approving_label(spec: Spec, trigger: str, result: Step) -> str:
    labels = [row.table.approve for row in result.rows if row.table.approve]
    return labels[0] if labels else spec.document.questions[trigger].approve


def _attempt(draft: Draft, proposal: Proposal) -> Attempt:
    return attempt(
        draft.runtime, draft.context, draft.spec.events[proposal.trigger], proposal.argument
    )


def _key(request: Request) -> str:
    return _fingerprint(request.session, request.call, request.text)


def _fingerprint(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def waiting(draft: Draft, event: Answer) -> Request | None:
    filed = draft.snapshot.requests
    if event.request is not None:
        return next((each for each in filed if each.id == event.request), None)
    key = _fingerprint(draft.context.session, event.id, event.text)
    return next((each for each in filed if _key(each) == key and not event.subagent), None)


def _flaw(draft: Draft, event: Ask, proposal: Proposal) -> Refusal | None:
    declared = draft.spec.events[proposal.trigger]
    draft.context.details.update(argument=declared.arg or "job", max_length=f"{MAX_LENGTH:,}")
    key = _fingerprint(draft.context.session, event.id, event.text)
    flaws = {
        "answers_filled_in": event.prefilled,
        "from_subagent": event.subagent,
        "not_alone": event.beside,
        "too_long": len(event.text) > MAX_LENGTH,
        "no_argument": takes_argument(declared) and proposal.argument is None,
        "not_asked": key in draft.snapshot.answered,
    }
    return next((Refusal("form", name) for name, found in flaws.items() if found), None)


def _too_short(draft: Draft, proposal: Proposal) -> Refusal | None:
    floor = draft.spec.document.questions[proposal.trigger].min_words
    cover = draft.spec.voice.cover.get(proposal.trigger, "what you want and why")
    draft.context.details |= {"words": proposal.words, "min_words": floor, "cover": cover}
    return Refusal("form", "too_short") if proposal.words < floor else None


def _about(draft: Draft, wanted: Attempt, facts: Facts) -> str:
    term = draft.spec.events[wanted.event].about
    return json.dumps([function(term)(View.of(draft.state, facts)), wanted.subject])


def _options(draft: Draft, wanted: Attempt, approve: str, facts: Facts) -> tuple[Option, ...]:
    """Rejection comes first, because a bare Enter picks the first option."""
    spec, view = draft.spec, View.of(draft.state, facts)
    declared, question = spec.events[wanted.event], spec.document.questions[wanted.event]
    purpose = declared.description or wanted.event
    means = [
        f"{wanted.subject}: {purpose}."
        if wanted.subject
        else f"{purpose[:1].upper()}{purpose[1:]}."
    ]
    means += [
        fill(c.name, spec, draft.state, draft.context.details)
        for c in declared.cautions
        if function(c.test)(view)
    ]
    return (
        Option(question.reject, "Nothing changes."),
        Option(approve, " ".join(means)),
        *(Option(label, "Nothing changes; say what you want instead.") for label in question.also),
    )
