"""What each kind of event asks of the machines."""

import posixpath

from attrs import evolve

from seedfsm.coding import permits
from seedfsm.coding.events import Accept, Batch, Done, DropHooks, Read, Run, Write
from seedfsm.coding.integrity import compare
from seedfsm.coding.tables import tables
from seedfsm.core.plan import Refusal
from seedfsm.engine import events, questions, teach
from seedfsm.engine.arguments import Attempt, attempt, takes_argument
from seedfsm.engine.proposals import title
from seedfsm.engine.transaction import Transaction
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import EventType

_REMEMBERED = 64


def handle(transaction: Transaction) -> bool:
    """Judge the transaction's event. True: a trigger was fired first, and the event must return."""
    if (reason := transaction.snapshot.handled.get(_key(transaction))) is not None:
        transaction.reply.reason = transaction.reply.reason or reason
        return False
    if (first := _dispatch(transaction)) is None:
        _pass_on_notices(transaction)
        return False
    transaction.forget_steps()
    judged = transaction.state
    compare(transaction)
    # A breach that shows only now may make the event illegal, and then nothing must run for it.
    if transaction.state == judged:
        transaction.reply.first = first
        transaction.offer(first)
    return True


def remember(transaction: Transaction) -> None:
    """Note an event that moved something, so that its repeat moves nothing."""
    if transaction.event.id is not None:
        handled = {**transaction.snapshot.handled, _key(transaction): transaction.reply.reason}
        recent = dict(list(handled.items())[-_REMEMBERED:])
        transaction.snapshot = evolve(transaction.snapshot, handled=recent)


def is_remembered(transaction: Transaction) -> bool:
    return _key(transaction) in transaction.snapshot.handled


def _pass_on_notices(transaction: Transaction) -> None:
    """The operator sees neither a command's output nor the reply to a session's end."""
    event, reply, memory = transaction.event, transaction.reply, transaction.memory
    from_command = isinstance(event, events.Fire) and event.session is None
    if (from_command or isinstance(event, events.SessionEnd)) and any(reply.to_operator):
        untold = [*memory.get("untold", ()), *filter(None, reply.to_operator)]
        memory["untold"] = untold[-_REMEMBERED:]
    elif isinstance(event, Done | events.Prompt | events.SessionStart):
        reply.to_operator[:0] = memory.pop("untold", ())


def _key(transaction: Transaction) -> str:
    event = transaction.event
    what = event.trigger if isinstance(event, events.Fire) else type(event).__name__
    return f"{what} {event.session} {event.id}"


def _dispatch(transaction: Transaction) -> str | None:
    """Returns the trigger that must be fired first, if any."""
    match event := transaction.event:
        case Write() | Read() | Run() | Batch():
            if transaction.memory.get("breach"):
                compare(transaction)  # someone may have mended it
            return permits.judge(transaction, list(permits.needs(transaction, event)), "call")
        case events.SessionEnd():
            return permits.judge(transaction, [permits.Need("session.end", {})], "session.end")
        case DropHooks():
            return permits.judge(transaction, [permits.Need("session.drop_hooks", {})], "settings")
        case events.Fire(trigger, argument):
            declared = _agents_trigger(transaction, trigger, argument)
            compare(transaction)
            return _fire(transaction, attempt(transaction, declared, argument))
        case Accept():
            if "accept_changes" not in transaction.spec.events:
                raise InputError("this spec has no trigger accept_changes")
            compare(transaction)
            transaction.reply.to_agent, transaction.reply.to_operator = [], []
            return _fire(transaction, Attempt("accept_changes", {}))
        case events.Answer():
            compare(transaction)
            approved = questions.approved(transaction, event)
            return _fire(transaction, *approved) if approved else None
        case events.Ask():
            compare(transaction)
            questions.ask(transaction, event)
        case Done(command):
            _done(transaction, command)
        case events.Prompt(text, human):
            compare(transaction, history=human)
            _tell(
                transaction,
                "human_prompt" if human else None,
                "prompt",
                name=title(text) or "untitled",
            )
            _brief(transaction)
        case events.SessionStart():
            compare(transaction, history=True)
            transaction.record("session.start")
            spec, state = transaction.spec, transaction.state
            transaction.reply.to_agent.append(teach.fill(spec.voice.primer, spec, state, {}))
            _brief(transaction)
        case events.Stop():
            compare(transaction)
            _tell(transaction, "end_turn", "stop")
        case _:
            raise InputError(f"{event!r:.80} is not an event")
    return None


def _agents_trigger(transaction: Transaction, trigger: str, argument: str | None) -> EventType:
    spec = transaction.spec
    if trigger not in spec.events:
        raise InputError(unknown("trigger", trigger, spec.document.triggers.agent))
    declared = spec.events[trigger]
    if trigger in spec.document.triggers.agent and takes_argument(declared) != bool(argument):
        wanted = f"needs an argument: {declared.arg or 'a job id'}"
        raise InputError(f"{trigger} {'takes no argument' if argument else wanted}")
    return declared


def _fire(
    transaction: Transaction, wanted: Attempt, request: events.Request | None = None
) -> str | None:
    trigger, facts = wanted.trigger, transaction.facts(wanted.facts)
    if (
        isinstance(transaction.event, events.Fire)
        and trigger not in transaction.spec.document.triggers.agent
    ):
        transaction.refuse(trigger, Refusal("form", "not_the_agents"), facts)
        return None
    if transaction.event.overlapping:
        transaction.refuse(trigger, Refusal("form", "overlapping"), facts)
        return None
    result = transaction.judge(trigger, facts, wanted.job)
    if result.first and not transaction.reply.first:
        return result.first

    refusal = Refusal("interlock", result.first) if result.first else result.refusal
    if request:
        questions.spend(transaction, request)
        if (
            not refusal
            and questions.approving_label(transaction, trigger, result) != request.approve
        ):
            refusal = Refusal("form", "outdated")
    if refusal:
        transaction.refuse(trigger, refusal, facts, wanted.subject)
        return None
    transaction.apply(trigger, result, facts, wanted.subject)
    if request is None:
        remember(transaction)
    if transaction.memory.get("breach") or isinstance(transaction.event, Accept):
        compare(transaction)
    return None


def _tell(transaction: Transaction, trigger: str | None, otherwise: str, **facts: str) -> None:
    if trigger and transaction.offer(trigger, facts):
        remember(transaction)
    else:
        transaction.record(otherwise)


def _done(transaction: Transaction, command: str | None) -> None:
    moved_in_git = False
    if command is not None and len(command) < 10_000:
        shell = tables(transaction.spec).shell
        analysis = permits.analyse(transaction, transaction.event, command)
        atlas = transaction.atlas
        written = (atlas.locate(posixpath.normpath(path)) for path in analysis.writes)
        only_git = analysis.classes - {shell.harmless, *shell.beside_history} == {shell.history}
        moved_in_git = only_git and not any(map(atlas.is_sealed, written))
    compare(transaction, history=moved_in_git)
    transaction.record("done")


def _brief(transaction: Transaction) -> None:
    briefing = teach.briefing(transaction.spec, transaction.state, transaction.facts())
    transaction.reply.to_agent.append(briefing)
