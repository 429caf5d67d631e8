"""Asking is a dry run of the step, and the approving answer is the step."""

import hashlib
import json

from attrs import evolve

from seedfsm.core.evaluate import View, function
from seedfsm.core.plan import Refusal
from seedfsm.core.step import Step
from seedfsm.engine.arguments import Attempt, attempt, takes_argument
from seedfsm.engine.events import Answer, Ask, Option, Request
from seedfsm.engine.proposals import Proposal, parse_question
from seedfsm.engine.teach import fill
from seedfsm.engine.transaction import Facts, Transaction

MAX_LENGTH = 100_000
_WAITING = 32  # a dialog that is dismissed sends no answer, so the oldest requests lapse
_REMEMBERED = 1000


def ask(transaction: Transaction, event: Ask) -> None:
    spec = transaction.spec
    proposals = (parse_question(spec, text[:MAX_LENGTH]) for text in (event.text, *event.beside))
    proposal = next(filter(None, proposals), None)
    if proposal is None:
        transaction.record("question")
        return
    wanted = _attempt(transaction, proposal)
    facts = transaction.facts(wanted.facts)
    flaw = _flaw(transaction, event, proposal)
    result = (
        Step(transaction.state, flaw)
        if flaw
        else transaction.judge(wanted.trigger, facts, wanted.job)
    )
    # The floor comes last: a longer text is wasted on a question that would be refused anyway.
    if refusal := result.refusal or _too_short(transaction, proposal):
        transaction.refuse(wanted.trigger, refusal, facts, wanted.subject)
        return

    approve = approving_label(transaction, wanted.trigger, result)
    options = _options(transaction, wanted, approve, facts)
    about = _about(transaction, wanted, facts)
    request = Request(
        transaction.serial,
        event.text,
        options,
        approve,
        wanted.trigger,
        transaction.session,
        event.id,
        about,
    )
    waiting = transaction.snapshot.requests
    same = next((each for each in waiting if evolve(each, id=request.id) == request), None)
    if same is None:
        others = [each for each in waiting if _key(each) != _key(request)]
        transaction.snapshot = evolve(transaction.snapshot, requests=(*others, request)[-_WAITING:])
    transaction.reply.request = same or request
    transaction.record(f"ask.{wanted.trigger}", wanted.subject)


def approved(transaction: Transaction, event: Answer) -> tuple[Attempt, Request] | None:
    """What an answer approves. If nothing, the answer is refused or ignored here."""
    request = _waiting(transaction, event)
    proposal = parse_question(
        transaction.spec, request.text if request else event.text[:MAX_LENGTH]
    )
    if proposal is None and request is None and event.request is None:
        transaction.record("answer")
        return None
    if proposal is None or request is None:
        transaction.refuse("answer", Refusal("form", "not_asked"), transaction.facts())
        return None
    transaction.session = request.session
    wanted = _attempt(transaction, proposal)
    facts = transaction.facts(wanted.facts)
    if event.answer != request.approve:
        flaw = "not_approved"
    elif proposal.trigger != request.trigger or _about(transaction, wanted, facts) != request.about:
        flaw = "outdated"
    else:
        return wanted, request
    spend(transaction, request)
    transaction.refuse(wanted.trigger, Refusal("form", flaw), facts, wanted.subject)
    return None


def spend(transaction: Transaction, request: Request) -> None:
    snapshot = transaction.snapshot
    answered = (*snapshot.answered, _key(request)) if request.call else snapshot.answered
    requests = tuple(each for each in snapshot.requests if each != request)
    transaction.snapshot = evolve(snapshot, requests=requests, answered=answered[-_REMEMBERED:])


def approving_label(transaction: Transaction, trigger: str, result: Step) -> str:
    labels = [rule.table.approve for rule in result.rows if rule.table.approve]
    return labels[0] if labels else transaction.spec.document.questions[trigger].approve


def _attempt(transaction: Transaction, proposal: Proposal) -> Attempt:
    return attempt(transaction, transaction.spec.events[proposal.trigger], proposal.argument)


def _key(request: Request) -> str:
    return _fingerprint(request.session, request.call, request.text)


def _fingerprint(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _waiting(transaction: Transaction, event: Answer) -> Request | None:
    requests = transaction.snapshot.requests
    if event.request is not None:
        return next((each for each in requests if each.id == event.request), None)
    key = _fingerprint(transaction.session, event.id, event.text)
    return next((each for each in requests if _key(each) == key and not event.subagent), None)


def _flaw(transaction: Transaction, event: Ask, proposal: Proposal) -> Refusal | None:
    declared = transaction.spec.events[proposal.trigger]
    transaction.reply.details.update(argument=declared.arg or "job", max_length=f"{MAX_LENGTH:,}")
    key = _fingerprint(transaction.session, event.id, event.text)
    flaws = {
        "answers_filled_in": event.prefilled,
        "from_subagent": event.subagent,
        "not_alone": event.beside,
        "too_long": len(event.text) > MAX_LENGTH,
        "no_argument": takes_argument(declared) and proposal.argument is None,
        "not_asked": key in transaction.snapshot.answered,
    }
    return next((Refusal("form", name) for name, found in flaws.items() if found), None)


def _too_short(transaction: Transaction, proposal: Proposal) -> Refusal | None:
    floor = transaction.spec.document.questions[proposal.trigger].min_words
    cover = transaction.spec.voice.cover.get(proposal.trigger, "what you want and why")
    transaction.reply.details |= {"words": proposal.words, "min_words": floor, "cover": cover}
    return Refusal("form", "too_short") if proposal.words < floor else None


def _about(transaction: Transaction, wanted: Attempt, facts: Facts) -> str:
    term = transaction.spec.events[wanted.trigger].about
    return json.dumps([function(term)(View.of(transaction.state, facts)), wanted.subject])


def _options(
    transaction: Transaction, wanted: Attempt, approve: str, facts: Facts
) -> tuple[Option, ...]:
    """Rejection comes first, because a bare Enter picks the first option."""
    spec, view = transaction.spec, View.of(transaction.state, facts)
    declared, question = spec.events[wanted.trigger], spec.document.questions[wanted.trigger]
    purpose = declared.description or wanted.trigger
    means = [
        f"{wanted.subject}: {purpose}."
        if wanted.subject
        else f"{purpose[:1].upper()}{purpose[1:]}."
    ]
    means += [
        fill(c.name, spec, transaction.state, {})
        for c in declared.cautions
        if function(c.test)(view)
    ]
    return (
        Option(question.reject, "Nothing changes."),
        Option(approve, " ".join(means)),
        *(Option(label, "Nothing changes; say what you want instead.") for label in question.also),
    )
