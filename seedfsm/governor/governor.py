"""The `Governor`."""

import copy
import os
from collections.abc import Iterator, Mapping
from typing import Any

from seedfsm.core import events, teach
from seedfsm.core.context import Action, Fact, Work
from seedfsm.core.events import Event, Request, Verdict
from seedfsm.core.moves import offers
from seedfsm.core.state import State
from seedfsm.core.surfaces import Atlas, Places
from seedfsm.governor import handling, journal
from seedfsm.governor.runner import Runner
from seedfsm.governor.status import status
from seedfsm.governor.tools import Translator, translate
from seedfsm.governor.transaction import Reply, Transaction
from seedfsm.spec.loader import load_spec
from seedfsm.spec.model import Tool
from seedfsm.spec.resolved import Spec
from seedfsm.store import MemoryStore, Store
from seedfsm.workspace.world import World


class Governor:
    """Governs one project. It is safe to share between threads.

    Given a spec, it needs neither git nor a disk: paths are judged as if the project were at
    `root`. `open_project` gives one for a real project. `facts`, `effects` and `work` add to the
    built-in ones, or replace them, by name. `tools` says what your own tools write, read or run.
    """

    def __init__(
        self,
        spec: Spec | str | os.PathLike[str] | World = "seed",
        store: Store | None = None,
        *,
        root: str = "/project",
        tools: Mapping[str, Tool | Translator] | None = None,
        facts: Mapping[str, Fact] | None = None,
        effects: Mapping[str, Action] | None = None,
        work: Mapping[str, Work] | None = None,
    ) -> None:
        if not isinstance(spec, World):
            loaded = spec if isinstance(spec, Spec) else load_spec(spec)
            spec = World(Atlas(loaded, Places(os.fspath(root).rstrip("/"))))
        self.store = MemoryStore() if store is None else store
        self._tools = dict(tools or {})
        self._world = world = copy.copy(spec)
        world.facts = {**world.facts, **(facts or {})}
        world.actions = {**world.actions, **(effects or {})}
        world.work = {**world.work, **(work or {})}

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
        return map(journal.parse, self.store.entries(after))

    def _dry(self, event: Event | None = None) -> Transaction:
        return Transaction(self._world, self.store.read(), event or Event(), Reply())

    def _translated(self, event: Event) -> Event:
        if not isinstance(event, events.Call):
            return event
        return translate(
            event, self._tools.get(event.tool) or self.spec.document.tools.get(event.tool)
        )
