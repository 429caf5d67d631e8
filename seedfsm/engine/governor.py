"""The `Governor`, which drives decisions: it stores each, and runs the work that is due.

An event is decided inside one update of the store. Work is never done there: the state that asks
for it is stored first, the work runs, and another update fires the trigger that ends it. Whoever
finds such a state and can claim it runs the work, so a crash loses nothing.

The claim is taken and given up inside updates. So while no work waits, nobody holds it, and work
goes to the event that began it.
"""

import copy
import os
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import Any, Self

from attrs import evolve

from seedfsm.core.state import State
from seedfsm.core.text import printable
from seedfsm.engine import agent_tools, events, journal
from seedfsm.engine.context import Context
from seedfsm.engine.coroutines import blocking, is_cancelled, off_loop
from seedfsm.engine.decide import WorkDone, catch_up, decide, end_work
from seedfsm.engine.decision import Decision, Draft
from seedfsm.engine.events import Event, Request, Verdict
from seedfsm.engine.journal import Entry
from seedfsm.engine.proposals import compose
from seedfsm.engine.runtime import Runtime
from seedfsm.engine.snapshot import Saved, Snapshot, decode, resumed, saved, waiting
from seedfsm.engine.status import Status, status
from seedfsm.errors import InputError, SeedError, StoreError
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value
from seedfsm.store import Ledger, MemoryStore, Store

_END_OF_TIME = 253_402_300_800  # the year 10000


class Governor:
    """Governs one project or conversation. It is safe to share between threads.

    `spec` is a bundled name, a TOML file or a loaded spec. The governor then needs neither git nor
    a disk: paths are judged as if the project were at `root`.

    `facts`, `effects` and `work` add to the built-in ones, or replace them, by name. `tools` says
    what your own tools write, read or run. `snapshot` starts an empty store from an earlier
    governor's `snapshot()`. `clock` gives the time, as a datetime or in seconds since 1970.
    """

    def __init__(
        self,
        spec: SpecSource | Runtime[Any] = "seed",
        store: Store | None = None,
        *,
        root: str | os.PathLike[str] = "/project",
        tools: Mapping[str, object] | None = None,
        facts: Mapping[str, Callable[[Context], Value | Awaitable[Value]]] | None = None,
        effects: Mapping[str, Callable[[Context], object]] | None = None,
        work: Mapping[str, Callable[[Context], str | Awaitable[str]]] | None = None,
        snapshot: Mapping[str, Any] | None = None,
        clock: Callable[[], float | datetime] = time.time,
    ) -> None:
        runtime = spec if isinstance(spec, Runtime) else _runtime(as_spec(spec), os.fspath(root))
        if store is not None and not hasattr(store, "claim"):
            raise InputError("`store` must be a Store. For a database's URL, use `Governors`")
        self.store = MemoryStore() if store is None else store
        self._runtime = runtime.extended(
            _blocking(facts), _blocking(effects), _blocking(work), tools or {}
        )
        self._clock = clock
        self._latest = "", Snapshot()  # spares decoding the text that was last read or stored
        if snapshot is not None:
            self.store.update(lambda ledger: (_if_empty(ledger, resumed(snapshot)), []))
        if facts or effects or work:
            kinds = self.spec.document.effects
            actions, works = ([n for n in kinds if kinds[n] == k] for k in ("action", "work"))
            _check("facts", facts or {}, [*runtime.facts, *self.spec.document.facts])
            _check("effects", effects or {}, [*runtime.actions, *actions])
            _check("work", work or {}, [*runtime.work, *works])

    def on(self, store: Store) -> Self:
        """A governor with the same spec and functions, over another store."""
        governor = copy.copy(self)
        governor.store = store
        return governor

    @property
    def spec(self) -> Spec:
        """The spec in force."""
        return self._runtime.spec(lambda: self._decoded(self.store.read()).kept)

    @property
    def state(self) -> State:
        return self._dry().state

    @property
    def requests(self) -> tuple[Request, ...]:
        """The questions and calls that wait for an answer, the oldest first."""
        return waiting(self.store.read().snapshot, self.now())

    def now(self) -> float:
        """The clock's time, in seconds since 1970. A datetime with no zone is taken as UTC."""
        now = self._clock()
        if isinstance(now, datetime):
            return (now if now.tzinfo else now.replace(tzinfo=UTC)).timestamp()
        if type(now) not in (int, float) or not 0 <= now < _END_OF_TIME:
            raise InputError(
                f"the clock must give a datetime or seconds since 1970, not {now!r:.60}"
            )
        return now

    def check(self, event: Event) -> Verdict:
        """The verdict that `handle` would begin with. Nothing changes and no work runs."""
        draft = self._draft(self.store.read(), events.well_formed(event), [])
        draft.dry = True
        return decide(draft).verdict

    async def acheck(self, event: Event) -> Verdict:
        return await off_loop(self.check, event)

    def handle(self, event: Event) -> Verdict:
        """Judge an event and do all that follows from it, work included."""
        event, claim = events.well_formed(event), _Claim(self.store)
        decisions: list[Decision] = []
        done: WorkDone | None = None

        def change(ledger: Ledger) -> tuple[Ledger, Sequence[str]]:
            draft = self._draft(ledger, event, decisions, done)
            draft.dry = not decisions and _is_unwanted(event)
            if done:
                decision = end_work(draft, done, decisions[-1].again)
            else:
                decision = decide(draft, claim.take)
            if not decisions and _is_unwanted(event):
                raise InputError("nobody will make this call, so it spends nothing")
            decisions.append(decision)
            claim.take() if decision.work else claim.release()
            return self._stored(decision)

        try:
            while True:
                self.store.update(change)
                decision = decisions[-1]
                done = self._run(event, decisions) if claim.is_held else None
                if not (done or decision.again):
                    return decision.verdict
        except InputError, StoreError:
            raise
        except SeedError as error:
            self._journal_failure(event, error)
            raise
        finally:
            claim.release()

    def handle_unless_slow(self, event: Event) -> Verdict | None:
        """Like `handle`, but if that would run work, nothing is stored and None is returned."""
        event, claim = events.well_formed(event), _Claim(self.store)
        if isinstance(event, events.Fire) and self._may_be_slow(event.trigger):
            return None
        decisions: list[Decision] = []

        def change(stored: Ledger) -> tuple[Ledger, Sequence[str]]:
            ledger, entries = stored, list[str]()
            while not decisions or decisions[-1].again:
                decisions.append(decide(self._draft(ledger, event, decisions), claim.is_free))
                if decisions[-1].work:
                    return stored, []
                ledger, added = self._stored(decisions[-1])
                entries += added
            return ledger, entries

        self.store.update(change)
        return None if decisions[-1].work else decisions[-1].verdict

    async def ahandle(self, event: Event) -> Verdict:
        """`handle`, off the event loop. Facts, effects and work may then be coroutines."""
        return await off_loop(self.handle, event)

    def request(self, text: str, session: str | None = None) -> Verdict:
        """Ask for what only the operator can grant. If admitted, see `Verdict.request`."""
        return self.handle(events.Ask(text, session=session, for_grant=True))

    def ask(
        self,
        trigger: str,
        argument: str | None = None,
        reason: str = "",
        session: str | None = None,
    ) -> Verdict:
        """Like `request`, for a program: it names the question, and has no floor on its words."""
        text = compose(self.spec, trigger, argument, reason)
        return self.handle(events.Ask(text, session=session, by_host=True))

    def resolve(
        self, id: str, answer: object, by: str | None = None, roles: str | Iterable[str] = ()
    ) -> Verdict:
        """Answer a request. Only its approving label grants anything.

        `by` is who answers, and `roles` are theirs. You vouch for both. A name is a role as well.
        """
        roles = (roles,) if isinstance(roles, str) else tuple(roles)
        return self.handle(events.Answer("", answer, request=id, by=by, roles=roles))

    async def aresolve(
        self, id: str, answer: object, by: str | None = None, roles: str | Iterable[str] = ()
    ) -> Verdict:
        return await off_loop(self.resolve, id, answer, by, roles)

    def signal(self, trigger: str, /, *, job: str | None = None, **facts: Value) -> Verdict:
        """Fire a trigger of the system or the operator. Never offer this to the agent."""
        return self.handle(events.Signal(trigger, facts, job))

    def may_write(self, call: events.Call) -> bool | None:
        """Whether a call writes or runs something, as `tools` has it; None for an unlisted tool."""
        return self._runtime.may_write(call, lambda: self.spec)

    def agent_tools(
        self, session: str | None = None, *, to_operator: Callable[[str], object]
    ) -> list[Callable[..., str]]:
        """A typed function for each of the agent's triggers, and one that asks. None approves."""

        def send(event: Event) -> str:
            verdict = self.handle(evolve(event, session=session))
            if verdict.to_operator:
                to_operator(verdict.to_operator)
            return agent_tools.report(event, verdict, lambda: self.briefing(session, "tools"))

        return agent_tools.functions(self.spec, send)

    def snapshot(self) -> Saved:
        """All that the governor remembers, but for its journal, as plain JSON data."""
        return saved(self.store.read())

    def briefing(self, session: str | None = None, moves: str | None = None) -> str:
        """Where things stand and what may happen next, in a few lines for the agent."""
        draft = self._dry(Event(session=session, moves=moves))
        return draft.spelt(draft.briefing())

    def status(self) -> Status:
        """What `seedfsm status --json` prints."""
        return status(self._dry())

    def journal(self, after: int = 0) -> Iterator[Entry]:
        """What has happened, the oldest first, without the first `after` entries."""
        return map(journal.parse, self.store.entries(after))

    def _decoded(self, ledger: Ledger) -> Snapshot:
        text, snapshot = self._latest
        if ledger.snapshot != text:
            self._latest = _, snapshot = ledger.snapshot, decode(ledger.snapshot)
        return snapshot

    def _stored(self, decision: Decision) -> tuple[Ledger, Sequence[str]]:
        self._latest = decision.ledger.snapshot, decision.snapshot
        return decision.change

    def _draft(
        self, ledger: Ledger, event: Event, earlier: list[Decision], done: WorkDone | None = None
    ) -> Draft:
        snapshot, last = self._decoded(ledger), earlier[-1] if earlier else None
        kept = {**snapshot.kept, **done.kept} if done else snapshot.kept
        return Draft(self._runtime, ledger, snapshot, kept, event, self.now(), last)

    def _dry(self, event: Event | None = None) -> Draft:
        draft = self._draft(self.store.read(), event or Event(), [])
        draft.dry = True
        catch_up(draft)
        return draft

    def _run(self, event: Event, decisions: list[Decision]) -> WorkDone:
        """Run the work that the last decision left due."""
        decision, runtime = decisions[-1], self._runtime
        name, began = str(decision.work), decision.snapshot.work
        context = self._draft(decision.ledger, event, decisions).context
        context.details = decision.details
        context.is_wanted = lambda: self._decoded(self.store.read()).work == began
        if decision.interrupted:
            context.evidence["resumed"] = True
        try:
            runtime.require(context.spec, [name])
            trigger = runtime.work[name](context)
        except Exception as error:
            cause = str(error) if isinstance(error, SeedError) else repr(error)
            return WorkDone(name, began, error=printable(cause))
        before = decision.snapshot.kept
        kept = {k: v for k, v in runtime.keep(context).items() if v != before.get(k)}
        return WorkDone(name, began, trigger, "", kept, context.evidence)

    def _journal_failure(self, event: Event, error: SeedError) -> None:
        def change(ledger: Ledger) -> tuple[Ledger, Sequence[str]]:
            draft = self._draft(ledger, event, [])
            draft.context.evidence["error"] = printable(str(error))
            draft.record(type(event).__name__.lower(), cause="error")
            return draft.decision().change

        with suppress(SeedError):  # the first error says more
            self.store.update(change)

    def _may_be_slow(self, trigger: str) -> bool:
        return any(
            self._runtime.slow.intersection(row.table.do)
            or machine.work.keys() & machine.within.get(row.table.to or "", set())
            for machine in self.spec.machines.values()
            for row in machine.rows.get(trigger, ())
        )


class _Claim:
    """The sole right to run a store's work."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: ExitStack | None = None

    @property
    def is_held(self) -> bool:
        return self._held is not None

    def is_free(self) -> bool:
        with self._store.claim() as claimed:
            return claimed

    def take(self) -> bool:
        if self._held is None:
            with ExitStack() as stack:
                if stack.enter_context(self._store.claim()):
                    self._held = stack.pop_all()
        return self.is_held

    def release(self) -> None:
        if held := self._held:
            self._held = None
            held.close()


def _is_unwanted(event: Event) -> bool:
    """Any other event has happened whether or not its sender still waits, and so is kept."""
    return isinstance(event, events.Call) and is_cancelled()


def _runtime(spec: Spec, root: str) -> Runtime[Any]:
    domain = spec.domain.part("engine")
    runtime: Runtime[Any] = domain.runtime(spec, root) if domain else Runtime(spec)
    return runtime


def _check(argument: str, functions: Mapping[str, object], known: Collection[str]) -> None:
    """A misspelt name would leave the built-in function in force, in silence."""
    for name, function in functions.items():
        if name not in known:
            raise InputError(f"in `{argument}`: {unknown('name', name, known)}")
        if not callable(function):
            raise InputError(f"in `{argument}`: {name!r} must be a function, not {function!r:.60}")


def _blocking(functions: Mapping[str, Callable[[Context], Any]] | None) -> dict[str, Any]:
    return {name: blocking(name, function) for name, function in (functions or {}).items()}


def _if_empty(ledger: Ledger, start: Ledger) -> Ledger:
    if ledger != Ledger():
        raise InputError("a snapshot can start only an empty store")
    return start
