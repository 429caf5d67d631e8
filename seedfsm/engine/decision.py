"""A decision, and the record of one that is being made: its steps, effects and journal entries."""

import functools
from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State, adapt, initial_state, pending_work
from seedfsm.core.step import Step, step
from seedfsm.engine import journal, teach
from seedfsm.engine.context import Context
from seedfsm.engine.events import DEFAULT_SESSION, Event, Request, Verdict
from seedfsm.engine.facts import Facts, checked
from seedfsm.engine.runtime import Attempt, Moment, Runtime
from seedfsm.engine.snapshot import Snapshot, encode
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value
from seedfsm.store import Ledger

_digest = functools.lru_cache(maxsize=64)(Spec.digest)
_NOTHING = Verdict(True)


@frozen
class Decision:
    """What follows from an event. Nothing is stored or run until a driver does so."""

    ledger: Ledger
    snapshot: Snapshot  # which the ledger holds as text
    entries: list[str]
    verdict: Verdict
    work: str | None  # what the driver must run next
    again: bool  # the event itself has yet to be judged, after any work
    resumed: bool  # work that another event began has been taken up
    details: dict[str, object]

    @property
    def change(self) -> tuple[Ledger, list[str]]:
        """What a store's update must keep."""
        return self.ledger, self.entries


class Draft:
    """A decision in the making. In a `dry` one no action is performed.

    `kept` is the domain's state, and `earlier` the last decision about the same event.
    """

    def __init__(
        self,
        runtime: Runtime[Any],
        ledger: Ledger,
        snapshot: Snapshot,
        kept: Mapping[str, Any],
        event: Event,
        now: float,
        earlier: Decision | None = None,
    ) -> None:
        self.runtime, self.event, self.dry = runtime, event, False
        self._ledger, self._length, self._digest = ledger, ledger.length, ledger.digest
        self._stored = self.snapshot = snapshot
        self._entries: list[str] = []
        self.steps: list[journal.NotedStep] = []  # those that the next entry will record

        said = earlier.verdict if earlier else _NOTHING
        self.reason, self.cause, self.first = said.reason, said.cause, said.first
        self.to_agent, self.to_operator = [said.to_agent], [said.to_operator]
        self.request: Request | None = said.request
        self.work: str | None = None
        self.resumed = earlier is not None and earlier.resumed

        self.context: Context = runtime.open(event, kept)
        context = self.context
        context.state = context.before = snapshot.state or initial_state(context.spec)
        context.now, context.facts = now, self.facts()
        context.session = event.session or runtime.session(context) or DEFAULT_SESSION
        if earlier:
            context.details = earlier.details | context.details
        self._adopt_spec()

    @property
    def spec(self) -> Spec:
        return self.context.spec

    @property
    def state(self) -> State:
        return self.context.state

    @property
    def serial(self) -> str:
        """The number of the next journal entry, which never comes again."""
        return str(self._length + 1)

    def decision(self, again: bool = False) -> Decision:
        snapshot, kept = self.snapshot, self.runtime.keep(self.context)
        if self.state is not snapshot.state or kept != snapshot.kept:
            snapshot = evolve(snapshot, state=self.state, kept=kept)
        text = self._ledger.snapshot if snapshot == self._stored else encode(snapshot)
        verdict = Verdict(
            not self.reason,
            self.reason,
            self.cause,
            "\n".join(filter(None, self.to_agent)),
            "\n".join(filter(None, self.to_operator)),
            self.request,
            self.first,
        )
        ledger, details = Ledger(text, self._length, self._digest), self.context.details
        return Decision(
            ledger, snapshot, self._entries, verdict, self.work, again, self.resumed, details
        )

    def facts(self, given: Record = frozendict()) -> Facts:
        return Facts(self._fetch, given)

    def note(self, attempt: Attempt, facts: Facts, result: Step) -> Step:
        """Keep what `step` answered for the next journal entry. Nothing moves."""
        outcome = journal.outcome(result)
        noted = journal.NotedStep(event=attempt.event, facts=dict(facts), outcome=outcome)
        if attempt.job is not None:
            noted["job"] = attempt.job
        if noted not in self.steps:
            self.steps.append(noted)
        return result

    def apply(self, attempt: Attempt, facts: Facts, result: Step) -> None:
        """Make the step that was last noted the state, perform its effects, and journal it."""
        context, spec = self.context, self.spec
        self.runtime.require(spec, result.effects)
        context.before, context.state, context.facts = context.state, result.state, facts
        self.steps[-1]["applied"] = True
        if (work := pending_work(spec, self.state)) != pending_work(spec, context.before):
            self.work, self.snapshot = work, evolve(self.snapshot, work=self._length + 1)
        refusals = [name for name in result.effects if self._perform(spec, name)]
        for name in refusals:
            self._explain(attempt, Refusal("effect", name), self.facts())
        self.record(attempt.event, attempt.subject, refusals[0] if refusals else None)
        context.before, context.facts = context.state, self.facts()
        self._adopt_spec()

    def offer(self, attempt: Attempt) -> bool:
        """Fire a system trigger if the spec has it and it is legal now."""
        if attempt.event not in self.spec.events:
            return False
        facts = self.facts(attempt.facts)
        result = step(self.spec, self.state, attempt.event, facts, attempt.job)
        if result.accepted:
            others, self.steps = self.steps, []
            self.apply(attempt, facts, self.note(attempt, facts, result))
            self.steps = others
        return result.accepted

    def observe(self, moment: Moment) -> None:
        for attempt in self.runtime.observe(self.context, moment):
            self.offer(attempt)

    def refuse(self, attempt: Attempt, refusal: Refusal, facts: Facts) -> None:
        self._explain(attempt, refusal, facts)
        self.record(attempt.event, attempt.subject, refusal.name)

    def record(self, event: str, subject: str = "", cause: str | None = None) -> None:
        """Add a journal entry, with the steps and the evidence gathered since the last."""
        context = self.context
        self._length += 1
        entry = {
            "seq": self._length,
            "time": journal.timestamp(int(context.now)),
            "event": event,
            "subject": subject,
            "verdict": "allowed" if cause is None else "refused",
            "cause": cause,
            "session": context.session,
            "call": self.event.id,
            "job": context.before.values["job"] or context.state.values["job"],
            "spec": self.snapshot.spec,
            "steps": self.steps,
            "evidence": context.evidence,
            **self.runtime.labels(context, (noted["facts"] for noted in self.steps)),
        }
        self._digest, text = journal.chain(self._digest, {k: v for k, v in entry.items() if v})
        self._entries.append(text)
        self.steps, context.evidence = [], {}

    def _fetch(self, name: str, facts: Facts) -> Value:
        if name in facts.given:
            return facts.given[name]
        context, runtime = self.context, self.runtime
        outer, context.facts = context.facts, facts  # a function may read the step's other facts
        try:
            if name in runtime.host_facts:
                return checked(self.spec, name, runtime.host_facts[name](context))
            own: Record = {
                "session": context.session,
                "subagent": self.event.subagent,
                "serial": self.serial,
                "name": None,
            }
            return own[name] if name in own else runtime.fact(context, name)
        except KeyError:
            if any(event.arg == name for event in self.spec.events.values()):
                return None
            raise
        finally:
            context.facts = outer

    def _adopt_spec(self) -> None:
        """The journal holds each spec that judged it, so that it can be replayed anywhere."""
        context, digest = self.context, _digest(self.spec)
        if self.snapshot.spec != digest or not self._length:
            try:
                context.state = context.before = adapt(self.spec, self.state)
            except InputError as error:
                raise InputError(f"{error}. In a project, `seedfsm repair` mends that.") from None
            self.snapshot = evolve(self.snapshot, spec=digest)
            context.evidence = journal.starting_point(self.spec, self.state)
            self.record("spec", digest)

    def _perform(self, spec: Spec, effect: str) -> bool:
        """Returns whether the effect is a refusal."""
        kind, context = spec.document.effects[effect], self.context
        if not self.dry and kind == "action":
            self.runtime.actions[effect](context)
        if (
            not self.dry
            and kind in ("action", "words")
            and (notice := spec.voice.notices.get(effect))
        ):
            # A notice may name what the step has just cleared, such as the owner of what closed.
            values: Mapping[str, Value] = self.state.values
            cleared = {k: v for k, v in context.before.values.items() if v and not values[k]}
            seen = State({**values, **cleared}, self.state.jobs)
            self.to_agent.append(teach.fill(notice.agent, spec, seen, context.details))
            self.to_operator.append(teach.fill(notice.operator, spec, seen, context.details))
        return kind == "refusal"

    def _explain(self, attempt: Attempt, refusal: Refusal, facts: Facts) -> None:
        if not self.reason:
            details = {**self.context.details, "subject": attempt.subject}
            self.reason = teach.explain(
                self.spec, self.state, attempt.event, refusal, facts, details
            )
            self.cause = refusal.name
