"""A decision, and the record of one that is being made: its steps, effects and journal entries."""

import functools
import hashlib
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from attrs import evolve

from seedfsm.core import values
from seedfsm.core.memory import DataError, Inputs, Memory, compute
from seedfsm.core.plan import Refusal
from seedfsm.core.state import (
    Record,
    State,
    adapt,
    check_nothing_restarts,
    initial_state,
    pending_work,
)
from seedfsm.core.step import Step, step
from seedfsm.engine import jobs, journal, teach, timers
from seedfsm.engine.context import Context
from seedfsm.engine.events import DEFAULT_SESSION, Event, Prompt, Request, Verdict
from seedfsm.engine.facts import Facts, checked, may_lack
from seedfsm.engine.runtime import Attempt, Moment, Runtime
from seedfsm.engine.snapshot import Snapshot, encode
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Approval, Spec
from seedfsm.spec.terms import Value
from seedfsm.store import Ledger

_digest = functools.lru_cache(maxsize=64)(Spec.digest)
_facts_of = operator.itemgetter("facts")
_NOTHING = Verdict(True)


class Decision(NamedTuple):
    """What follows from an event. Nothing is stored or run until a driver does so."""

    ledger: Ledger
    snapshot: Snapshot  # which the ledger holds as text
    entries: list[str]
    verdict: Verdict
    work: str | None  # what the driver must run next
    again: bool  # the event itself has yet to be judged, after any work
    resumed: bool  # work that another event began has been taken up
    interrupted: bool  # and it is `work`, which had been started before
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
        self.interrupted = False
        self.is_repeat = False  # of a call that has spent what it needs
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

    @functools.cached_property
    def inputs(self) -> Inputs:
        """What data expressions can read. A call, a result or a prompt sets more."""
        return Inputs(now=self.context.now)

    @functools.cached_property
    def arguments(self) -> str:
        """The call's arguments as JSON, whatever their order. Raises DataError."""
        return values.encode(_sorted(self.inputs.read("args")), values.Budget())

    @functools.cached_property
    def fingerprint(self) -> str:
        """Names one exact call of one session. Raises DataError."""
        call = ascii((self.context.session, self.inputs.tool, self.arguments))
        return hashlib.sha256(call.encode()).hexdigest()[:32]

    def about(self, approval: Approval) -> str:
        """What a request for this call is about. Other terms of approval need another request."""
        return f"{terms(approval)} {self.fingerprint}"

    def request_for(self, approval: Approval) -> Request | None:
        about, now = self.about(approval), self.context.now
        found = (each for each in self.snapshot.requests if each.about == about)
        return next((each for each in found if not each.has_expired(now)), None)

    def decision(self, again: bool = False) -> Decision:
        snapshot, kept = self.snapshot, self.runtime.keep(self.context)
        if self.state is not snapshot.state or kept != snapshot.kept:
            snapshot = evolve(snapshot, state=self.state, kept=kept)
        is_unchanged = snapshot is self._stored or snapshot == self._stored
        text = self._ledger.snapshot if is_unchanged else encode(snapshot)
        said = self.reason or self.request or self.first or any(self.to_agent + self.to_operator)
        verdict = self._verdict() if said else _NOTHING
        ledger, details = Ledger(text, self._length, self._digest), self.context.details
        return Decision(
            ledger,
            snapshot,
            self._entries,
            verdict,
            self.work,
            again,
            self.resumed,
            self.interrupted,
            details,
        )

    def _verdict(self) -> Verdict:
        return Verdict(
            not self.reason,
            self.spelt(self.reason),
            self.cause,
            self.spelt("\n".join(filter(None, self.to_agent))),
            "\n".join(filter(None, self.to_operator)),
            self.request,
            self.first,
        )

    def spelt(self, text: str) -> str:
        """The text with each move as this agent makes it."""
        return text and teach.respelt(text, self.event.moves or self.runtime.moves)

    def facts(self, given: Record = frozendict()) -> Facts:
        return Facts(self._fetch, given)

    def sure_facts(self, read: Facts | None = None) -> Facts:
        """For trying other moves: what is known without calling the host's functions."""

        def fetch(name: str, facts: Facts) -> Value:
            if name not in facts.given and name in self.runtime.host_facts:
                raise KeyError(name)
            return self._fetch(name, facts)

        return Facts(fetch, {} if read is None else {**read.given, **read})

    def briefing(self) -> str:
        return teach.briefing(self.spec, self.state, self.sure_facts())

    def note(self, attempt: Attempt, facts: Facts, result: Step) -> Step:
        """Keep what `step` answered for the next journal entry. Nothing moves."""
        outcome = journal.outcome(result)
        noted: journal.NotedStep = {"event": attempt.event, "facts": {**facts}, "outcome": outcome}
        if isinstance(self.event, Prompt) and journal.private_variables(self.spec):
            noted["facts"] = {**facts, journal.PROMPT_FACT: None}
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
        if timers.timed_rows(spec):
            running = timers.started(
                spec, self.snapshot.timers, self.state, result.rows, context.now
            )
            self.snapshot = evolve(self.snapshot, timers=running, moved=context.now)
        refusals = [name for name in result.effects if self._perform(spec, name)]
        for name in refusals:
            self._explain(attempt, Refusal("effect", name), self.facts())
        self.record(attempt.event, attempt.subject, refusals[0] if refusals else None)
        if self.state.jobs is not context.before.jobs and (old := jobs.overdue(spec, self.state)):
            context.state = context.before = jobs.without(self.state, old)
            archived = journal.public(State({}, old), journal.private_variables(spec))
            context.evidence = {"jobs": archived["jobs"]}
            self.record("archive")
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
        entry: dict[str, object] = {
            "seq": self._length,
            "time": journal.timestamp(int(context.now)),
            "event": event,
            "verdict": "allowed" if cause is None else "refused",
            "session": context.session,
            "spec": self.snapshot.spec,
        }
        for key, value in (
            ("at", timers.timed_rows(context.spec) and context.now),
            ("subject", subject),
            ("cause", cause),
            ("call", self.event.id),
            ("job", context.before.values["job"] or context.state.values["job"]),
            ("steps", self.steps),
            ("moved", context.before is not context.state and self._moved()),
            ("evidence", context.evidence),
            *self.runtime.labels(context, map(_facts_of, self.steps)).items(),
        ):
            if value:
                entry[key] = value
        self._digest, text = journal.chain(self._digest, entry)
        self._entries.append(text)
        self.steps, context.evidence = [], {}

    def _moved(self) -> Record:
        before, shown = self.context.before.values, _shown_keys(self.spec)
        return {k: v for k, v in self.state.values.items() if v != before.get(k) and k in shown}

    def _fetch(self, name: str, facts: Facts) -> Value:
        """Only a value that the checker has tried reaches a step. With none, it is refused."""
        context, spec = self.context, self.context.spec
        outer, context.facts = context.facts, facts  # a function may read the step's other facts
        try:
            if name in facts.given:
                value = facts.given[name]
            elif name in self.runtime.host_facts:
                return checked(spec, name, self.runtime.host_facts[name](context))
            elif name in spec.computed:
                return compute(spec, name, Memory(self.snapshot.memory), self.inputs)
            else:
                value = self._supplied(name)
        except DataError as error:
            context.details["missing"] = str(error)
            raise KeyError(name) from None
        finally:
            context.facts = outer
        if value is None and name in spec.facts and not may_lack(spec.facts[name]):
            raise KeyError(name)
        return checked(spec, name, value)

    def _supplied(self, name: str) -> Value:
        spec = self.spec
        match name.partition("."):
            case "approved", ".", approval:
                request = self.request_for(spec.approvals[approval])
                return request is not None and request.is_granted
            case "session", "", _:
                return self.context.session
            case "subagent", "", _:
                return self.event.subagent
            case "serial", "", _:
                return self.serial
        try:
            return self.runtime.fact(self.context, name)
        except KeyError as error:
            is_argument = any(event.arg == name for event in spec.events.values())
            if error.args == (name,) and (is_argument or name == journal.PROMPT_FACT):
                return None  # this event did not bring it
            raise

    def _adopt_spec(self) -> None:
        """The journal holds each spec that judged it, so that it can be replayed anywhere."""
        context, digest = self.context, _digest(self.spec)
        if self.snapshot.spec != digest or not self._length:
            try:
                if not self.runtime.is_supervised:
                    check_nothing_restarts(self.spec, self.state)
                context.state = context.before = adapt(self.spec, self.state)
            except InputError as error:
                raise InputError(f"{error}. {self.runtime.mend_state}") from None
            self.snapshot = evolve(self.snapshot, spec=digest)
            context.evidence = journal.starting_point(self.spec, self.state)
            self.record("spec", digest)
        if (private := journal.private_variables(self.spec)) != self.snapshot.private:
            self.snapshot = evolve(self.snapshot, private=private)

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
            now = self.state.values
            cleared = {k: v for k, v in context.before.values.items() if v and not now[k]}
            seen = State({**now, **cleared}, self.state.jobs)
            self.to_agent.append(teach.fill(notice.agent, spec, seen, context.details))
            self.to_operator.append(teach.fill(notice.operator, spec, seen, context.details))
        return kind == "refusal"

    def _explain(self, attempt: Attempt, refusal: Refusal, facts: Facts) -> None:
        if not self.reason:
            details = {**self.context.details, "subject": attempt.subject}
            self.reason = teach.explain(
                self.spec, self.state, attempt.event, refusal, self.sure_facts(facts), details
            )
            self.cause = refusal.name


@functools.lru_cache(maxsize=16)
def _shown_keys(spec: Spec) -> frozenset[str]:
    variables = (each for machine in spec.machines.values() for each in machine.variables.items())
    return frozenset([*spec.machines, *(key for key, type_ in variables if type_.kind == "int")])


def terms(approval: Approval) -> str:
    return f"{approval.name} {approval.role} {approval.people}"


def _sorted(value: values.Data) -> values.Data:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value
