"""The `Governor`."""

import inspect
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from attrs import evolve

from seedfsm.coding.events import Batch
from seedfsm.coding.surfaces import Atlas, Places
from seedfsm.coding.tables import Tool, tables
from seedfsm.coding.tools import Translator, translate
from seedfsm.coding.world import World
from seedfsm.core.state import State
from seedfsm.engine import agent_tools, events, handling, journal, teach
from seedfsm.engine.context import Action, Fact, Work
from seedfsm.engine.events import Event, Request, Verdict
from seedfsm.engine.moves import offers
from seedfsm.engine.runner import Runner
from seedfsm.engine.snapshot import decode
from seedfsm.engine.status import status
from seedfsm.engine.transaction import Reply, Transaction
from seedfsm.errors import InputError
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import Spec
from seedfsm.store import Ledger, MemoryStore, Store


class Governor:
    """Governs one project. It is safe to share between threads.

    `spec` is a bundled name, a TOML file or a loaded spec. The governor then needs neither git nor
    a disk: paths are judged as if the project were at `root`. For a real project, `open_project`
    passes a `World` instead, which brings its own spec and root.

    `facts`, `effects` and `work` add to the built-in ones, or replace them, by name. `tools` says
    what your own tools write, read or run. `snapshot` starts an empty store from an earlier
    governor's `snapshot()`.
    """

    def __init__(
        self,
        spec: SpecSource | World = "seed",
        store: Store | None = None,
        *,
        root: str | os.PathLike[str] = "/project",
        tools: Mapping[str, Tool | Translator] | None = None,
        facts: Mapping[str, Fact] | None = None,
        effects: Mapping[str, Action] | None = None,
        work: Mapping[str, Work] | None = None,
        snapshot: Mapping[str, Any] | None = None,
    ) -> None:
        world = spec if isinstance(spec, World) else _without_disk(spec, os.fspath(root))
        self.store = MemoryStore() if store is None else store
        self._tools = dict(tools or {})
        self._world = world.extended(facts or {}, effects or {}, work or {})
        for name, tool in self._tools.items():
            if not (isinstance(tool, Tool) or callable(tool)):
                raise InputError(f"in `tools`: {name!r} must be a Tool or a function")
        if snapshot is not None:
            self.store.update(lambda ledger: (_resumed(ledger, snapshot), []))
        if facts or effects or work:
            document = self.spec.document
            actions, works = (
                [name for name, its in document.effects.items() if its == kind]
                for kind in ("action", "work")
            )
            _check("facts", facts or {}, [*world.facts, *document.facts])
            _check("effects", effects or {}, [*world.actions, *actions])
            _check("work", work or {}, [*world.work, *works])

    @property
    def spec(self) -> Spec:
        """The spec in force."""
        return self._dry().spec

    @property
    def state(self) -> State:
        return self._dry().state

    @property
    def requests(self) -> tuple[Request, ...]:
        """The questions that wait for an answer, the oldest first."""
        return self._dry().snapshot.requests

    def check(self, event: Event) -> Verdict:
        """The verdict that `handle` would begin with. Nothing changes and no work runs."""
        transaction = self._dry(self._translated(event))
        handling.handle(transaction)
        return transaction.reply.verdict()

    def handle(self, event: Event) -> Verdict:
        """Judge an event and do all that follows from it, tests and commits included."""
        return Runner(self._world, self.store, self._translated(event)).finish()

    async def ahandle(self, event: Event) -> Verdict:
        """`handle`, off the event loop."""
        import asyncio

        return await asyncio.to_thread(self.handle, event)

    def request(self, text: str, session: str | None = None) -> Verdict:
        """Ask for what only the operator can grant. If admitted, see `Verdict.request`."""
        return self.handle(events.Ask(text, session=session))

    def resolve(self, id: str, answer: object) -> Verdict:
        """Give the operator's answer to a request. Only its approving label grants anything."""
        return self.handle(events.Answer("", answer, request=id))

    def translate(self, call: events.Call) -> Batch:
        """What a call of one of your own tools writes, reads and runs."""
        return translate(call, self._tools.get(call.tool) or tables(self.spec).tools.get(call.tool))

    def agent_tools(
        self, session: str | None = None, *, to_operator: Callable[[str], object]
    ) -> list[Callable[..., str]]:
        """A typed function for each of the agent's triggers, and one that asks. None approves."""

        def send(event: Event) -> str:
            verdict = self.handle(evolve(event, session=session))
            if verdict.to_operator:
                to_operator(verdict.to_operator)
            return agent_tools.report(event, verdict, lambda: self.briefing(session))

        return agent_tools.functions(self.spec, send)

    def snapshot(self) -> dict[str, Any]:
        """All that the governor remembers, but for its journal, as plain JSON data."""
        ledger = self.store.read()
        kept = json.loads(ledger.snapshot or "null")
        return {"snapshot": kept, "length": ledger.length, "digest": ledger.digest}

    def briefing(self, session: str | None = None) -> str:
        """Where things stand and what may happen next, in a few lines for the agent."""
        transaction = self._dry(Event(session=session))
        return teach.briefing(transaction.spec, transaction.state, transaction.facts())

    def status(self) -> dict[str, Any]:
        """What `seedfsm status --json` prints."""
        transaction = self._dry()
        moves = offers(transaction.spec, transaction.state, transaction.facts())
        return status(transaction, [teach.spell(transaction.spec, move) for move in moves])

    def journal(self, after: int = 0) -> Iterator[journal.Entry]:
        """What has happened, the oldest first, without the first `after` entries."""
        return map(journal.parse, self.store.entries(after))

    def _dry(self, event: Event | None = None) -> Transaction:
        return Transaction(self._world, self.store.read(), event or Event(), Reply())

    def _translated(self, event: Event) -> Event:
        return events.well_formed(
            self.translate(event) if isinstance(event, events.Call) else event
        )


def _without_disk(source: SpecSource, root: str) -> World:
    if not root.startswith("/"):
        raise InputError(f"root must be an absolute path, not {root!r}")
    return World(Atlas(as_spec(source), Places(os.path.normpath(root).rstrip("/"))))


def _check(argument: str, functions: Mapping[str, object], known: Collection[str]) -> None:
    """A misspelt name would leave the built-in function in force, in silence."""
    for name, function in functions.items():
        if name not in known:
            raise InputError(f"in `{argument}`: {unknown('name', name, known)}")
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InputError(
                f"in `{argument}`: {name!r} must be a plain function, not {function!r:.60}"
            )


def _resumed(ledger: Ledger, data: Mapping[str, Any]) -> Ledger:
    """The journal's length is carried over, since the ids of requests and locks count from it."""
    if ledger != Ledger():
        raise InputError("a snapshot can start only an empty store")
    match data:
        case {"snapshot": dict() | None as kept, "length": int() as length, "digest": str() as end}:
            text = "" if kept is None else json.dumps(kept)
            decode(text)
            return Ledger(text, length, end)
    raise InputError(f"a snapshot is the dict that `Governor.snapshot()` gave, not {data!r:.60}")
