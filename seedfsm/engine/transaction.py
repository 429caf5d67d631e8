"""One atomic update: steps, their effects, and the journal entries that record them."""

import functools
import time
from collections.abc import Callable, Mapping

from attrs import define, evolve, field

from seedfsm.coding.facts import checked, plugin_facts
from seedfsm.coding.world import World
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State, adapt, initial_state, pending_work
from seedfsm.core.step import MissingFact, Step, step
from seedfsm.core.text import listing
from seedfsm.engine import journal, teach
from seedfsm.engine.context import Context
from seedfsm.engine.events import Event, Request, Verdict
from seedfsm.engine.snapshot import decode, encode
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value
from seedfsm.store import Ledger

DEFAULT_SESSION = "main"
_digest = functools.lru_cache(maxsize=8)(Spec.digest)


@define
class Reply:
    """A verdict in the making. It outlives the transactions of one event."""

    reason: str = ""
    cause: str | None = None
    to_agent: list[str] = field(factory=list)
    to_operator: list[str] = field(factory=list)
    request: Request | None = None
    first: str | None = None
    details: dict[str, object] = field(factory=dict)

    def copy(self) -> Reply:
        told = [*self.to_agent], [*self.to_operator]
        return Reply(self.reason, self.cause, *told, self.request, self.first, {**self.details})

    def verdict(self) -> Verdict:
        told = ("\n".join(filter(None, lines)) for lines in (self.to_agent, self.to_operator))
        return Verdict(
            not self.reason,
            self.reason,
            self.cause,
            next(told),
            next(told),
            self.request,
            self.first,
        )


class Facts(dict[str, Value]):
    """Fetches each fact when it is first read, so that its items are what a step depended on."""

    def __init__(self, transaction: Transaction, given: Record) -> None:
        self._transaction, self.given = transaction, given

    def __missing__(self, name: str) -> Value:
        self[name] = value = self._transaction.fact(name, self)
        return value


class Transaction:
    """With no `claim`, a dry run: no action is performed, and the result is thrown away."""

    def __init__(
        self,
        world: World,
        ledger: Ledger,
        event: Event,
        reply: Reply,
        claim: Callable[[], None] | None = None,
    ) -> None:
        self.world, self.event, self.reply, self._claim = world, event, reply, claim
        self._ledger, self._entries = ledger, list[str]()
        self._stored = self.snapshot = decode(ledger.snapshot)
        self.memory = dict(self.snapshot.memory)
        self.evidence: dict[str, object] = {}
        self._steps: list[journal.Entry] = []
        if breach := self.memory.get("breach"):
            reply.details["paths"] = listing(breach)
        self.atlas = world.atlas(self.memory)
        self.state = self.snapshot.state or initial_state(self.spec)
        self.session = event.session or str(self.state.values.get("lock.holder") or DEFAULT_SESSION)
        self._adopt_spec()

    @property
    def spec(self) -> Spec:
        return self.atlas.spec

    @property
    def serial(self) -> str:
        return str(self._ledger.length + 1)

    def result(self) -> tuple[Ledger, list[str]]:
        now = evolve(self.snapshot, state=self.state, memory=self.memory)
        text = self._ledger.snapshot if now == self._stored else encode(now)
        return evolve(self._ledger, snapshot=text), self._entries

    def facts(self, given: Record | None = None) -> Facts:
        return Facts(self, given or {})

    def fact(self, name: str, facts: Facts) -> Value:
        if name in facts.given:
            return facts.given[name]
        if name in self.world.facts:
            return checked(self.spec, name, self.world.facts[name](self.context(facts)))
        unnamed: Record = {
            "session": self.session,
            "subagent": self.event.subagent,
            "serial": self.serial,
            **dict.fromkeys(["file", "name"]),
            **dict.fromkeys(["is_test", "from_history"], False),
            "words": 0,
            **plugin_facts(self.atlas, None),
        }
        if name in unnamed or any(event.arg == name for event in self.spec.events.values()):
            return unnamed.get(name)
        raise MissingFact("the spec", name)

    def context(self, facts: Facts | None = None, before: State | None = None) -> Context:
        return Context(
            self.atlas,
            self.state,
            before or self.state,
            self.event,
            self.facts() if facts is None else facts,
            self.memory,
            self.reply.details,
            self.evidence,
        )

    def judge(self, event: str, facts: Facts, job: str | None = None) -> Step:
        """Ask `step`, and note the answer for the next journal entry. Nothing moves."""
        result = step(self.spec, self.state, event, facts, job)
        noted = {"event": event, "facts": dict(facts), "outcome": journal.outcome(result)}
        if job is not None:
            noted["job"] = job
        if noted not in self._steps:
            self._steps.append(noted)
        return result

    def apply(self, event: str, result: Step, facts: Facts, subject: str = "") -> None:
        """Make an accepted step the state, perform its effects, and journal it."""
        self.world.require(self.spec, result.effects)
        before, self.state = self.state, result.state
        self._steps[-1]["applied"] = True
        if (
            self._claim
            and pending_work(self.spec, self.state)
            and not pending_work(self.spec, before)
        ):
            self._claim()
        refusals = [name for name in result.effects if self._perform(name, facts, before)]
        for name in refusals:
            self._explain(event, Refusal("effect", name), self.facts(), subject)
        self.record(event, subject, refusals[0] if refusals else None, before)
        self.atlas = self.world.atlas(self.memory)
        self._adopt_spec()

    def offer(self, trigger: str, given: Record | None = None, subject: str = "") -> bool:
        """Fire a system trigger if the spec has it and it is legal now."""
        if trigger not in self.spec.events:
            return False
        facts, noted = self.facts(given), self._steps
        self._steps = []
        if accepted := (result := self.judge(trigger, facts)).accepted:
            self.apply(trigger, result, facts, subject)
        self._steps = noted
        return accepted

    def refuse(self, event: str, refusal: Refusal, facts: Facts, subject: str = "") -> None:
        self._explain(event, refusal, facts, subject)
        self.record(event, subject, refusal.name)

    def forget_steps(self) -> None:
        self._steps = []

    def record(
        self, event: str, subject: str = "", cause: str | None = None, before: State | None = None
    ) -> None:
        values = (before or self.state).values
        named = (noted["facts"].get("plugin") for noted in self._steps)
        entry = {
            "seq": self._ledger.length + 1,
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "event": event,
            "subject": subject,
            "verdict": "allowed" if cause is None else "refused",
            "cause": cause,
            "session": self.session,
            "call": self.event.id,
            "job": values["job"] or self.state["job"],
            "plugin": self.reply.details.get("plugin")
            or next(filter(None, named), values.get("lock.plugin")),
            "spec": self.snapshot.spec,
            "steps": self._steps,
            "evidence": self.evidence,
        }
        digest, text = journal.chain(self._ledger.digest, {k: v for k, v in entry.items() if v})
        self._ledger = Ledger(self._ledger.snapshot, self._ledger.length + 1, digest)
        self._entries.append(text)
        self._steps, self.evidence = [], {}

    def _adopt_spec(self) -> None:
        """The journal holds each spec that judged it, so that it can be replayed anywhere."""
        if self.snapshot.spec != _digest(self.spec) or not self._ledger.length:
            try:
                self.state = adapt(self.spec, self.state)
            except InputError as error:
                raise InputError(f"{error}. In a project, `seedfsm repair` mends that.") from None
            self.snapshot = evolve(self.snapshot, spec=_digest(self.spec))
            state = {"values": self.state.values, "jobs": self.state.jobs}
            self.evidence = {"rules": journal.rules_of(self.spec), "state": state}
            self.record("spec", self.snapshot.spec)

    def _perform(self, effect: str, facts: Facts, before: State) -> bool:
        """Returns whether the effect is a refusal."""
        kind = self.spec.document.effects[effect]
        if self._claim is not None and kind in ("action", "words"):
            if kind == "action":
                self.world.actions[effect](self.context(facts, before))
            if notice := self.spec.voice.notices.get(effect):
                cleared: Mapping[str, Value] = {
                    k: v for k, v in before.values.items() if v and not self.state[k]
                }
                seen = evolve(self.state, values={**self.state.values, **cleared})
                for lines, text in [
                    (self.reply.to_agent, notice.agent),
                    (self.reply.to_operator, notice.operator),
                ]:
                    lines.append(teach.fill(text, self.spec, seen, self.reply.details))
        return kind == "refusal"

    def _explain(self, event: str, refusal: Refusal, facts: Facts, subject: str) -> None:
        if not self.reply.reason:
            details = {**self.reply.details, "subject": subject}
            self.reply.reason = teach.explain(self.spec, self.state, event, refusal, facts, details)
            self.reply.cause = refusal.name
