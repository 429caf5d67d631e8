"""What each kind of event asks of the machines.

Deciding stores nothing and runs no work. If a step begins work, the decision says so, and the
driver brings the outcome back to `end_work`.
"""

from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve, frozen

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.memory import Inputs
from seedfsm.core.plan import Refusal
from seedfsm.core.state import pending_work
from seedfsm.core.step import step
from seedfsm.engine import approvals, calls, events, questions, requests, teach, timers
from seedfsm.engine.arguments import attempt, takes_argument
from seedfsm.engine.decision import Decision, Draft
from seedfsm.engine.facts import checked
from seedfsm.engine.journal import PROMPT_FACT
from seedfsm.engine.proposals import title
from seedfsm.engine.runtime import Attempt, Moment
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.terms import Const

_MAX_TIMERS = 10_000  # that one event fires; the next event fires the rest
_REMEMBERED = 64  # events whose repeat is harmless, and notices that wait for the operator


@frozen
class WorkDone:
    """How a piece of work ended: in a `trigger`, or with an `error`."""

    name: str
    began: int  # the journal entry that asked for it
    trigger: str = ""
    error: str = ""
    kept: Mapping[str, Any] = frozendict()  # what it changed of the domain's state
    evidence: Mapping[str, object] = frozendict()


def decide(draft: Draft, is_abandoned: Callable[[], bool] = lambda: False) -> Decision:
    """`is_abandoned` says whether nobody is running the work that a machine waits for."""
    event, first = draft.event, None
    repeated = draft.snapshot.handled.get(_key(event)) if event.id is not None else None
    if not draft.first:
        catch_up(draft)
        if draft.reason and not (draft.resumed and repeated is not None):
            # That was a timer's step or another event's work: news, and not this event's verdict.
            draft.to_agent.append(draft.reason)
            draft.reason, draft.cause = "", None
        work = None if draft.resumed else pending_work(draft.spec, draft.state)
        can_run = work in draft.runtime.work and not draft.dry
        if can_run and _waits_for_work(draft) and is_abandoned():
            draft.resumed, draft.interrupted, draft.work = True, not draft.work, work
            return draft.decision(again=True)
        draft.work = None
    if repeated is not None:
        draft.reason = draft.reason or repeated
        return draft.decision()

    draft.observe(Moment.ARRIVAL)
    match event:
        case events.Act():
            call = calls.begin(draft, event) if isinstance(event, events.Call) else None
            first = _permit(draft, list(draft.runtime.needs(draft.context)), "call", call)
        case events.SessionEnd():
            first = _permit(draft, [Attempt("session.end")], "session.end")
        case events.Fire() | events.Signal():
            first = _fire(draft, _wanted(draft, event))
        case events.Ask():
            questions.ask(draft, event)
        case events.Answer():
            request = questions.waiting(draft, event)
            if request and request.trigger.startswith("call."):
                approvals.answer(draft, event, request)
            elif approved := questions.approved(draft, event, request):
                first = _fire(draft, *approved)
        case events.Result():
            calls.end(draft, event)
        case events.CallEnd():
            draft.record("done")
        case events.Prompt(text, human):
            prompt = Attempt("human_prompt", {PROMPT_FACT: title(text) or "untitled"})
            draft.inputs = Inputs(prompt=text, now=draft.context.now)
            _report(draft, prompt if human else None, "prompt")
            if human:
                calls.remember(draft, "prompt")
            draft.to_agent.append(draft.briefing())
        case events.SessionStart():
            draft.record("session.start")
            draft.to_agent.append(teach.fill(draft.spec.voice.primer, draft.spec, draft.state, {}))
            draft.to_agent.append(draft.briefing())
        case events.Stop():
            _report(draft, Attempt("end_turn"), "stop")
        case _:
            raise InputError(f"{event!r:.80} is not an event")

    if len(draft.snapshot.requests) > requests.MAX_WAITING:
        requests.lapse(draft)
    if first:
        _fire_first(draft, first)
    elif not draft.work:
        _pass_on_notices(draft)
    return draft.decision(again=first is not None)


def catch_up(draft: Draft) -> None:
    """Bring the state up to now: close what has expired, and fire each timer at its own time."""
    if draft.snapshot.requests:
        requests.lapse(draft)
    if not timers.timed_rows(draft.spec):
        return
    context, now, seen = draft.context, draft.context.now, dict[object, float]()
    running = timers.started(draft.spec, draft.snapshot.timers, draft.state, (), now)
    draft.snapshot = evolve(draft.snapshot, timers=running)
    for _ in range(_MAX_TIMERS):
        for trigger, due in timers.deadlines(
            draft.spec, draft.snapshot.timers, draft.state
        ).items():
            context.now = max(due, draft.snapshot.moved)
            if due <= now and not draft.work and draft.offer(Attempt(trigger)):
                break
        else:
            break
        # Timers that have come full circle would only repeat that, so whole rounds are skipped.
        running = draft.snapshot.timers
        position = *draft.state.values.values(), *(context.now - t for t in running.values())
        if period := context.now - seen.setdefault(position, context.now):
            skipped = (now - context.now) // period * period
            later = {key: time + skipped for key, time in running.items()}
            draft.snapshot = evolve(draft.snapshot, timers=later, moved=context.now + skipped)
    context.now = max(now, draft.snapshot.moved)


def _waits_for_work(draft: Draft) -> bool:
    """A prompt is not kept waiting long, and a trigger that would give the work up not at all."""
    match draft.event:
        case events.Prompt():
            return pending_work(draft.spec, draft.state) in draft.runtime.brief
        case events.Fire() | events.Signal():
            trigger = draft.event.trigger
        case events.Act():
            trigger = draft.runtime.announced(draft.context) or ""
        case _:
            return True
    return not any(
        draft.state[machine.name] in machine.within[source]
        for machine in draft.spec.machines.values()
        if machine.work.get(str(draft.state.values.get(machine.name)))
        for row in machine.rows.get(trigger, ())
        for source in row.table.from_
    )


def end_work(draft: Draft, done: WorkDone, again: bool) -> Decision:
    """Fire the trigger that work ended in. After an error, the next event runs the work again."""
    draft.context.evidence = dict(done.evidence)
    if done.began != draft.snapshot.work:
        draft.record(f"work.{done.name}", cause="given_up")  # a trigger has moved the machine on
        draft.work = pending_work(draft.spec, draft.state)
    elif error := done.error or _flaw(draft, done):
        message = f"seedfsm: {done.name} failed, and the next event will run it again: {error}"
        draft.reason, draft.cause, draft.context.evidence = message, done.name, {"error": error}
        draft.to_operator.append(message)
        draft.record(f"work.{done.name}", cause="error")
    else:
        if done.evidence.get("resumed"):
            told = f"seedfsm: {done.name} had been interrupted, and was run again."
            draft.to_agent.append(told)
            draft.to_operator.append(told)
        draft.offer(Attempt(done.trigger))
        if _key(draft.event) in draft.snapshot.handled:
            _remember(draft)
        draft.observe(Moment.WORK)
    if not (again or draft.work):
        _pass_on_notices(draft)
    return draft.decision(again)


def _flaw(draft: Draft, done: WorkDone) -> str:
    spec, trigger = draft.spec, done.trigger
    is_system = isinstance(trigger, str) and trigger in spec.document.triggers.system
    if not (is_system and (result := step(spec, draft.state, trigger, draft.facts())).accepted):
        return f"it returned {trigger!r}, which is no system trigger that is legal now"
    if pending_work(spec, result.state) == done.name:
        return f"it returned {trigger!r}, which does not end it"
    return ""


def _permit(
    draft: Draft, needs: list[Attempt], otherwise: str, call: Attempt | None = None
) -> str | None:
    """Allow or refuse a call as a whole. Returns the trigger to fire first, if there is one."""
    spec, waiting = draft.spec, None
    needs = [need for need in needs if need.event in spec.events]  # what has no permit is free
    # The call comes last, so that nobody is asked to approve what would be refused anyway.
    for need in [*needs, call] if call else needs:
        facts = draft.facts(need.facts)
        result = draft.note(need, facts, step(spec, draft.state, need.event, facts))
        # Only a permit that reads nothing can be judged before its state is known.
        if need.late and not all(isinstance(c.test, Const) for c in spec.events[need.event].checks):
            draft.refuse(need, Refusal("form", "after_a_trigger"), facts)
            return None
        if result.refusal and result.refusal.kind == "approval":
            approvals.ask(draft, need, spec.approvals[result.refusal.name], facts)
            return None
        if result.refusal:
            draft.refuse(need, result.refusal, facts)
            return None
        if result.first and not waiting:
            waiting = need, result.first
    if waiting is None:
        if not draft.dry:
            draft.runtime.allowed(draft.context, needs)
        if not (call and calls.allow(draft, call, facts, result)):
            main = needs[0] if needs else call or Attempt(otherwise)
            draft.record(main.event, main.subject)
        return None

    need, first = waiting
    if draft.first:
        refusal = Refusal("interlock", first)
    elif draft.event.overlapping:
        refusal = Refusal("form", "overlapping")
    elif _defeats_itself(draft, first, needs):
        refusal = Refusal("form", "split_the_call")
    else:
        return first
    draft.refuse(need, refusal, draft.facts(need.facts))
    return None


def _defeats_itself(draft: Draft, first: str, needs: list[Attempt]) -> bool:
    """Whether the call would be refused wherever `first` comes to rest, making it pointless."""
    spec, state = draft.spec, draft.state
    choices = domains(spec, names_in(spec, state))
    tried = branches(lambda facts: step(spec, state, first, facts), choices, {})
    rests = [r.state for _, r in tried if r.accepted and not pending_work(spec, r.state)]
    return bool(rests) and all(
        any(step(spec, rest, need.event, draft.facts(need.facts)).refusal for need in needs)
        for rest in rests
    )


def _wanted(draft: Draft, event: events.Fire | events.Signal) -> Attempt:
    spec, trigger = draft.spec, event.trigger
    if isinstance(event, events.Signal):
        return _signalled(draft, event)
    if trigger not in spec.events:
        raise InputError(unknown("trigger", trigger, spec.document.triggers.agent))
    declared, argument = spec.events[trigger], event.argument
    fits = takes_argument(declared) == bool(argument) or declared.optional
    if trigger in spec.document.triggers.agent and not fits:
        wanted = f"needs an argument: {declared.arg or 'a job id'}"
        raise InputError(f"{trigger} {'takes no argument' if argument else wanted}")
    return attempt(draft.runtime, draft.context, declared, argument or None)


def _signalled(draft: Draft, event: events.Signal) -> Attempt:
    spec, trigger = draft.spec, event.trigger
    known = [*spec.document.triggers.system, *spec.document.triggers.operator]
    if trigger not in known:
        raise InputError(unknown("system or operator trigger", trigger, known))
    if trigger in draft.runtime.reported or any(
        r.trigger == trigger for r in timers.timed_rows(spec)
    ):
        raise InputError(
            f"{trigger} reports what seedfsm itself has seen, so it cannot be signalled"
        )
    for name, value in event.facts.items():
        if name not in spec.document.facts:
            raise InputError(unknown("fact", name, spec.document.facts))
        checked(spec, name, value)
    return Attempt(trigger, event.facts, job=event.job)


def _fire(draft: Draft, wanted: Attempt, request: events.Request | None = None) -> str | None:
    """Fire the event's own trigger. Returns the trigger to fire first, if there is one."""
    spec, event, facts = draft.spec, draft.event, draft.facts(wanted.facts)
    is_foreign = isinstance(event, events.Fire) and wanted.event not in spec.document.triggers.agent
    if is_foreign or event.overlapping:
        flaw = "not_the_agents" if is_foreign else "overlapping"
        draft.refuse(wanted, Refusal("form", flaw), facts)
        return None
    result = draft.note(wanted, facts, step(spec, draft.state, wanted.event, facts, wanted.job))
    if result.first and not draft.first:
        return result.first

    refusal = Refusal("interlock", result.first) if result.first else result.refusal
    # Whoever lacks a fact cannot judge the answer, so the request waits for one who can.
    if request and not (refusal and refusal.kind == "fact"):
        questions.spend(draft, request)
        if not refusal and questions.approving_label(spec, wanted.event, result) != request.approve:
            refusal = Refusal("form", "outdated")
    if refusal:
        draft.refuse(wanted, refusal, facts)
        return None
    draft.apply(wanted, facts, result)
    if request is None:
        _remember(draft)
    draft.observe(Moment.MOVE)
    return None


def _fire_first(draft: Draft, first: str) -> None:
    judged, draft.steps = draft.state, []
    draft.observe(Moment.WORK)
    # What shows only now may make the event illegal, and then nothing must run for it.
    if draft.state == judged:
        draft.first = first
        draft.offer(Attempt(first))


def _report(draft: Draft, trigger: Attempt | None, otherwise: str) -> None:
    if trigger and draft.offer(trigger):
        _remember(draft)
    else:
        draft.record(otherwise)


def _remember(draft: Draft) -> None:
    """Note an event that moved something, so that its repeat moves nothing."""
    if draft.event.id is not None:
        handled = {**draft.snapshot.handled, _key(draft.event): draft.reason}
        recent = dict(list(handled.items())[-_REMEMBERED:])
        draft.snapshot = evolve(draft.snapshot, handled=recent)


def _key(event: events.Event) -> str:
    what = event.trigger if isinstance(event, events.Fire) else type(event).__name__
    return f"{what} {event.session} {event.id}"


def _pass_on_notices(draft: Draft) -> None:
    """The operator sees neither a command's output nor the reply to a session's end."""
    event, untold = draft.event, draft.snapshot.untold
    from_command = isinstance(event, events.Fire) and event.session is None
    if (from_command or isinstance(event, events.SessionEnd)) and any(draft.to_operator):
        untold += tuple(filter(None, draft.to_operator))
        draft.snapshot = evolve(draft.snapshot, untold=untold[-_REMEMBERED:])
    elif untold and isinstance(event, events.CallEnd | events.Prompt | events.SessionStart):
        draft.to_operator[:0] = untold
        draft.snapshot = evolve(draft.snapshot, untold=())
