"""What the adapters for Python frameworks share: one session's way to the governor.

Every method can block, for as long as a test run; from asyncio, call it in a thread.
"""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve, field, frozen

from seedfsm.engine import agent_tools, events
from seedfsm.engine.agent_tools import ASK
from seedfsm.engine.events import DEFAULT_SESSION, Event, Request, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.harnesses.hook import failure

Notify = Callable[[str], object]


@frozen
class ToolCall:
    tool: str
    arguments: Any  # as the model gave them; the governor checks them
    id: str | None

    def with_defaults(self, properties: Mapping[str, Any]) -> ToolCall:
        """As the tool will get it. `properties` are those of its JSON schema."""
        if not isinstance(self.arguments, Mapping):
            return self
        defaults = {name: each["default"] for name, each in properties.items() if "default" in each}
        return evolve(self, arguments={**defaults, **self.arguments})


@frozen
class _Turn:
    """Frameworks run the calls of one turn at once. Those in `running` may be writing.

    `lock` is held from asking what is running until the verdict stands.
    """

    running: set[str | None] = field(factory=set)
    lock: threading.RLock = field(factory=threading.RLock)


def told(verdict: Verdict) -> str:
    """All that a verdict has for the model."""
    return joined(verdict.to_agent, verdict.reason)


def joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


@frozen
class Gate:
    """Fails closed: what cannot be judged is refused, and the operator is told."""

    governor: Governor
    to_operator: Notify
    session: str = DEFAULT_SESSION
    _turns: dict[str, _Turn] = field(factory=dict)  # by session

    @property
    def _turn(self) -> _Turn:
        return self._turns.setdefault(self.session, _Turn())

    def tools(self) -> dict[str, Callable[..., str]]:
        """For their names and schemas. Adapters answer the calls, since they know a call's id."""
        functions = self.governor.agent_tools(self.session, to_operator=self.to_operator)
        return {function.__name__: function for function in functions}

    def handle(self, read: Callable[[], Event | None]) -> Verdict:
        """`read` gives the event, so that a call that cannot be read fails closed as well."""
        event = None
        try:
            event = read()
            verdict = self.governor.handle(event) if event else Verdict(True)
        except Exception as error:
            harmless = isinstance(event, events.Prompt | events.Stop) or self._only_reads(event)
            verdict = failure(error, harmless=harmless)
        if verdict.to_operator:
            self.to_operator(verdict.to_operator)
        return verdict

    def briefing(self) -> str:
        try:
            return self.governor.briefing(self.session)
        except Exception as error:
            return failure(error, harmless=True).to_agent

    def prompt(self, text: str) -> str:
        """The operator has spoken. Returns the briefing."""
        verdict = self.handle(lambda: events.Prompt(text, session=self.session))
        return joined(told(verdict), agent_tools.LEGEND)

    def stop(self) -> str:
        """The model wants to end its turn. Returns why it may not, if so."""
        verdict = self.handle(lambda: events.Stop(session=self.session))
        return "" if verdict else told(verdict)

    def end(self) -> None:
        """The turn ends and cannot be held, so the operator hears what is left."""
        if self.stop():  # a turn is held once, and reported at the second attempt
            self.stop()

    def before(self, call: ToolCall) -> Verdict:
        def read() -> Event:
            if self.governor.may_write(event := self._event(call)):
                self._turn.running.add(call.id)
            return event

        with self._turn.lock:
            if not (verdict := self.handle(read)):
                self._turn.running.discard(call.id)
        return verdict

    def settle(self) -> None:
        """No call is running, whether or not its end was reported."""
        self._turn.running.clear()

    def after(self, call: ToolCall) -> str:
        """The call has ended, well or badly. Returns what the model must hear."""

        def done() -> Event | None:
            if self.governor.may_write(event := self._event(call)) is False:
                return None
            return events.Result(None, call=event, session=self.session, id=call.id)

        self._turn.running.discard(call.id)
        return told(self.handle(done))

    def move(self, call: ToolCall, subagent: bool = False) -> Verdict:
        """Judge a call of one of `tools`. Unless it has a `request`, `to_agent` is its result."""
        with self._turn.lock:
            verdict = self.handle(lambda: self._move(call, subagent))
        kind = events.Ask("") if call.tool == ASK else Event()
        return evolve(verdict, to_agent=agent_tools.report(kind, verdict, self.briefing))

    def waiting(self, call_id: str | None) -> Request | None:
        return next((request for request in self._requests() if request.call == call_id), None)

    def answer(self, request_id: str, label: object) -> str:
        """Give the operator's answer. The guard is checked again. Returns the call's result."""
        event = events.Answer("", label, request_id, session=self.session)
        return agent_tools.report(event, self.handle(lambda: event), self.briefing)

    def approve(self, call: ToolCall, for_all: bool = False) -> str:
        """The operator said yes to this call. That grants only what was admitted when it paused.

        A yes `for_all` calls does not say which question was read, so of several it grants none.
        """
        with self._turn.lock:
            if for_all and len(self._requests()) > 1:
                self.dismiss(lambda _: True)
        request = self.waiting(call.id)
        if request and request.text == call.arguments.get("question"):
            return self.answer(request.id, request.approve)
        return self.answer(request.id if request else "", None)

    def dismiss(self, rejected: Callable[[str], bool]) -> None:
        """Close the questions whose calls the operator rejected, which a framework never runs."""
        for request in self._requests():
            if request.call and rejected(request.call):
                self.answer(request.id, None)

    def _requests(self) -> list[Request]:
        try:
            return [each for each in self.governor.requests if each.session == self.session]
        except Exception:
            return []  # the event that follows fails too, and says why

    def _event(self, call: ToolCall) -> events.Call:
        event = events.Call(call.tool, call.arguments, session=self.session, id=call.id)
        return evolve(event, overlapping=self._overlaps(call))

    def _move(self, call: ToolCall, subagent: bool) -> Event:
        event = agent_tools.event_of(call.tool, call.arguments)
        event = evolve(event, session=self.session, subagent=subagent, id=call.id)
        return evolve(event, overlapping=self._overlaps(call))

    def _only_reads(self, event: Event | None) -> bool:
        try:
            return isinstance(event, events.Call) and self.governor.may_write(event) is False
        except Exception:
            return False

    def _overlaps(self, call: ToolCall) -> bool:
        return bool(self._turn.running - {call.id})
