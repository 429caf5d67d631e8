"""What the adapters share: the way from one conversation's calls to its governor.

The logic is written once, as coroutines. Those of a gate that `blocks` never wait for an event
loop, so `at_once` runs them from synchronous code.
"""

import asyncio
import datetime
import logging
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from decimal import Decimal
from functools import partial
from typing import Any

from attrs import evolve, field, frozen
from pydantic import ConfigDict, TypeAdapter

from seedfsm.core.text import printable, shorten
from seedfsm.engine import agent_tools, coroutines, events
from seedfsm.engine.agent_tools import ASK
from seedfsm.engine.events import DEFAULT_SESSION, Call, Event, Request, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.engine.governors import Governors
from seedfsm.errors import InputError, SeedError

type Notify = Callable[[str], object]

FAILURE = "failure"  # the cause of a refusal when a call cannot be judged
_ANY = TypeAdapter[Any](Any, config=ConfigDict(ser_json_bytes="base64"))
_REJECTED = "The operator did not approve this call, so it was not made."
log_notice: Notify = logging.getLogger("seedfsm").warning


@frozen
class Choice:
    """What the operator chose, and who they are. True stands for the label that approves."""

    label: object = True
    by: str | None = None
    roles: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: object) -> Choice:
        """From a label, or from a mapping with the keys `label`, `by` and `roles`."""
        if not isinstance(given, Mapping):
            return cls(given)
        roles = given.get("roles", ())
        roles = (roles,) if isinstance(roles, str) else tuple(roles)
        return cls(given.get("label"), given.get("by"), roles)

    def given(self, approve: str) -> object:
        return approve if self.label is True else self.label


class _Traffic:
    """Frameworks run the calls of one turn at once. A session has entries only while it is busy."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.writing: set[tuple[str | None, str | None]] = set()  # each a session and a call
        self.last: dict[str | None, Future[None]] = {}  # done when that session's queue is empty


@frozen
class Gate:
    """Fails closed: what cannot be judged is refused, and the operator is told."""

    source: Governor | Governors
    to_operator: Notify = log_notice
    session: str | None = None  # with `Governors`, the key as well
    blocks: bool = False
    _traffic: _Traffic = field(factory=_Traffic)

    @property
    def governor(self) -> Governor:
        if isinstance(self.source, Governor):
            return self.source
        if not self.session:
            raise InputError("the run names no conversation, so its governor cannot be chosen")
        return self.source[self.session]

    def tools(self) -> dict[str, Callable[..., str]]:
        """For their names and schemas. Adapters answer the calls, since they know a call's id."""
        functions = agent_tools.functions(self.source.spec, lambda _: "")
        return {function.__name__: function for function in functions}

    # The turn

    async def briefing(self) -> str:
        try:
            return await self.off_loop(lambda: self.governor.briefing(self.session, moves="tools"))
        except Exception as error:
            return _failure(error, harmless=True).to_agent

    async def prompt(self, text: str) -> str:
        """The user has spoken. Returns the briefing."""
        self.settle()
        return told(await self.send(lambda: events.Prompt(text)))

    async def stop(self) -> str:
        """The model wants to end its turn. Returns why it may not, if so."""
        verdict = await self.send(events.Stop)
        return "" if verdict else told(verdict)

    async def end(self) -> None:
        """The turn ends and cannot be held, so the operator hears what is left."""
        if await self.stop():  # a turn is held once, and reported at the second attempt
            await self.stop()

    def settle(self) -> None:
        """No call is running, whether or not its end was reported."""
        with self._traffic.lock:
            self._traffic.writing = {c for c in self._traffic.writing if c[0] != self.session}

    # Calls

    async def before(self, call: Call) -> Verdict:
        """Judge a call. If it needs an approval, the verdict is a refusal with a `request`.

        A framework runs each allowed call, and the model picks the ids, so none is a repeat.
        """
        call = evolve(call, repeatable=False)
        async with self._in_turn():
            verdict = await self.send(lambda: self._placed(call))
            writes = await self.off_loop(partial(self._may_write, call))
            if verdict and writes:
                with self._traffic.lock:
                    self._traffic.writing.add((self.session, call.id))
        return verdict

    async def after(self, call: Call, value: object, failed: bool = False) -> str:
        """The call has ended, well or badly. Returns what the model must hear."""
        with self._traffic.lock:
            self._traffic.writing.discard((self.session, call.id))
        call = evolve(call, repeatable=False)
        result = events.Result(None, id=call.id, cwd=call.cwd, failed=failed, call=call)
        return told(await self.send(lambda: evolve(result, value=as_data(value))))

    async def approved(self, call: Call, choice: Choice, for_all: bool = False) -> Verdict:
        """Judge a call that the operator said yes to. The yes counts only for what they were shown.

        A yes `for_all` calls was given before later requests were made, so it grants none of those.
        """
        shown = await self._shown(call, for_all)
        verdict = await self.before(call)
        if verdict.request is None or verdict.request.id not in {each.id for each in shown}:
            return verdict
        answer = await self.answer_call(verdict.request.id, verdict.request.approve, choice)
        return await self.before(call) if answer else answer

    async def answer_call(self, id: str, approve: str, choice: Choice) -> Verdict:
        """Answer a call's request. The verdict says whether to judge the call again."""
        is_waiting = any(each.id == id for each in await self.requests())
        verdict = await self.answer(id, approve, choice) if is_waiting else Verdict(True)
        return verdict if choice.given(approve) == approve else Verdict(False, _REJECTED)

    async def needs_approval(self, call: Call) -> bool:
        """Whether all that the call lacks is an approval. If so, the request for it is filed."""
        try:
            verdict = await self.governor.acheck(self._addressed(evolve(call, repeatable=False)))
            is_wanted = verdict.cause in await self.off_loop(lambda: self.source.spec.approvals)
        except Exception:
            return False  # judging the call fails too, and says why
        return is_wanted and (await self.before(call)).request is not None

    # The agent's moves, and the operator's answers

    async def move(self, call: Call) -> Verdict:
        """Judge a call of one of `tools`. Unless it has a `request`, `to_agent` is its result."""

        def read() -> Event:
            event = agent_tools.event_of(call.tool, call.arguments)
            return self._placed(evolve(event, subagent=call.subagent, id=call.id))

        async with self._in_turn():
            verdict = await self.send(read)
        return await self.reported(verdict, events.Ask("") if call.tool == ASK else Event())

    async def reported(self, verdict: Verdict, event: Event | None = None) -> Verdict:
        """With `to_agent` as the result of a move: the refusal, or where things now stand."""
        briefing = await self.briefing() if verdict else ""
        text = agent_tools.report(event or Event(), verdict, lambda: briefing)
        return evolve(verdict, to_agent=text)

    async def answer(self, id: str, approve: str, choice: Choice) -> Verdict:
        """Give the operator's answer to the request whose approving label is `approve`."""
        label = choice.given(approve)
        return await self.send(
            lambda: events.Answer("", label, id, by=choice.by, roles=choice.roles)
        )

    async def answer_question(self, call: Call, choice: Choice, for_all: bool = False) -> str:
        """The operator said yes to a call of `ask_operator`. Returns the call's result."""
        own = (each for each in await self._shown(call, for_all) if each.call == call.id)
        request = next(own, None)
        if request and request.text == call.arguments.get("question"):
            verdict = await self.answer(request.id, request.approve, choice)
        else:
            verdict = await self.answer(request.id if request else "", "", Choice(None))
        return (await self.reported(verdict)).to_agent

    async def dismiss(self, rejected: Callable[[str], bool]) -> None:
        """Close the requests whose calls the operator rejected, which a framework never runs."""
        for request in await self.requests():
            if request.call and rejected(request.call):
                await self.answer(request.id, request.approve, Choice(None))

    async def requests(self) -> list[Request]:
        try:
            waiting = await self.off_loop(lambda: self.governor.requests)
        except Exception:
            return []  # the event that follows fails too, and says why
        return [each for each in waiting if each.session == (self.session or DEFAULT_SESSION)]

    async def send(self, read: Callable[[], Event | None], only_reads: bool = False) -> Verdict:
        """`read` gives the event, so that a call that cannot be read fails closed as well."""
        event = None
        try:
            if (event := read()) is None:
                return Verdict(True)
            verdict = await self.off_loop(partial(self.governor.handle, self._addressed(event)))
        except Exception as error:
            harmless = only_reads or await self.off_loop(lambda: self._is_harmless(event))
            verdict = _failure(error, harmless)
        if verdict.to_operator:
            await self.off_loop(lambda: self.to_operator(verdict.to_operator))
        return verdict

    async def _shown(self, call: Call, for_all: bool) -> list[Request]:
        """A yes `for_all` does not say which request was read, so of several it grants none."""
        async with self._in_turn():
            if for_all and len(await self.requests()) > 1:
                await self.dismiss(lambda _: True)
            return [each for each in await self.requests() if each.call == call.id or not for_all]

    def _addressed[E: Event](self, event: E) -> E:
        return evolve(event, session=self.session or DEFAULT_SESSION, moves="tools")

    def _placed[E: Event](self, event: E) -> E:
        with self._traffic.lock:
            others = {id_ for session, id_ in self._traffic.writing if session == self.session}
        return evolve(event, overlapping=bool(others - {event.id}))

    def _may_write(self, call: Call) -> bool | None:
        try:
            return self.governor.may_write(call)
        except Exception:
            return None

    def _is_harmless(self, event: Event | None) -> bool:
        """Whether it may go ahead unjudged: it has happened already, or it only reads a file."""
        if isinstance(event, Call):
            return self._may_write(event) is False
        return isinstance(event, events.Prompt | events.Stop | events.CallEnd)

    async def off_loop[T](self, function: Callable[[], T]) -> T:
        return function() if self.blocks else await coroutines.off_loop(function)

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        """Wait for the session's earlier calls to be judged, in whatever thread or loop they are.

        Otherwise a write could be allowed while a trigger's tests are running.
        """
        traffic, own = self._traffic, Future[None]()
        own.set_running_or_notify_cancel()  # so that no waiter can cancel it
        with traffic.lock:
            earlier, traffic.last[self.session] = traffic.last.get(self.session), own

        def leave(_: object = None) -> None:
            with traffic.lock:
                if traffic.last[self.session] is own:
                    del traffic.last[self.session]
            own.set_result(None)

        try:
            if earlier:
                earlier.result() if self.blocks else await asyncio.wrap_future(earlier)
            yield
        finally:
            earlier.add_done_callback(leave) if earlier else leave()


def at_once[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never waits."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a gate that blocks waited for an event loop")


def call_of(tool: str, arguments: Any, id: str | None, properties: Mapping[str, Any]) -> Call:
    """A call as the tool will get it. `properties`, of its JSON schema, give the defaults."""
    if isinstance(arguments, Mapping):
        defaults = {name: each["default"] for name, each in properties.items() if "default" in each}
        arguments = {**defaults, **arguments}
    return Call(tool, arguments, id=id)


def as_data(value: object) -> Any:
    """A value with its models and dataclasses as mappings, which a spec can read."""
    if value is None or isinstance(value, str | int | float | Decimal | datetime.date):
        return value
    if isinstance(value, Mapping):
        return {key: as_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(each) for each in value]
    dumped = _ANY.dump_python(value, by_alias=True)
    if isinstance(dumped, dict):
        return as_data(dumped)
    return _ANY.dump_python(dumped, mode="json", fallback=str)


def told(verdict: Verdict) -> str:
    """All that a verdict has for the model."""
    return joined(verdict.to_agent, verdict.reason)


def joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _failure(error: Exception, harmless: bool) -> Verdict:
    cause = shorten(printable(str(error) if isinstance(error, SeedError) else repr(error)), 2000)
    notice = f"seedfsm could not judge an event: {cause}"
    if harmless:
        return Verdict(True, to_agent=notice, to_operator=notice)
    reason = (
        f"seedfsm refused this, because it could not judge it\nWHY: {cause}\n"
        "WHAT TO DO: Mend the call if it is at fault. Otherwise tell the user, and try again later."
    )
    return Verdict(False, reason, FAILURE, to_operator=notice)
