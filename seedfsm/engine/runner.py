"""Sees one event through.

The event is judged in one atomic update of the store. Work is never done inside an update: the
state that asks for it is stored first, the work runs, and another update fires the trigger that
ends it. Whoever finds such a state and can claim it runs the work, so a crash loses nothing.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack

from seedfsm.coding.integrity import compare
from seedfsm.coding.world import World
from seedfsm.core.state import pending_work
from seedfsm.core.text import printable
from seedfsm.engine import handling
from seedfsm.engine.context import Context
from seedfsm.engine.events import Event, Verdict
from seedfsm.engine.transaction import Reply, Transaction
from seedfsm.errors import InputError, SeedError, StoreError
from seedfsm.store import Ledger, Store

_CLAIM_WAIT = 5.0  # seconds


class _Unclaimed(Exception):
    """The last worker has stored its result and has yet to let go."""


class Runner:
    def __init__(self, world: World, store: Store, event: Event) -> None:
        self._world, self._store, self._event = world, store, event
        self._reply = Reply()
        self._claim: ExitStack | None = None
        self._recovered = False
        self._interrupted = False  # the work that is claimed was begun by another event

    def finish(self) -> Verdict:
        try:
            again = True
            while again:
                again = self._update(self._judge)
                if self._claim:
                    self._work()
        finally:
            self._release()
        return self._reply.verdict()

    def _judge(self, transaction: Transaction) -> bool:
        """True if the event must be judged again, after some work."""
        reply = self._reply
        if (
            self._recovered
            and not reply.first
            and reply.reason
            and not handling.is_remembered(transaction)
        ):
            # That work was another event's, so how it ended is news and not this event's verdict.
            reply.to_agent.append(reply.reason)
            reply.reason, reply.cause = "", None
        abandoned = pending_work(transaction.spec, transaction.state)
        if abandoned and not self._recovered and not reply.first and self._try_claim():
            self._recovered = self._interrupted = True
            return True
        return handling.handle(transaction)

    def _update[T](self, act: Callable[[Transaction], T]) -> T:
        results: list[T] = []

        def change(ledger: Ledger) -> tuple[Ledger, list[str]]:
            transaction = Transaction(
                self._world, ledger, self._event, self._reply, self._must_claim
            )
            results.append(act(transaction))
            return transaction.result()

        deadline, before = time.monotonic() + _CLAIM_WAIT, self._reply.copy()
        while not results:
            try:
                self._store.update(change)
            except _Unclaimed:
                if time.monotonic() > deadline:
                    raise StoreError("Another process holds the right to run work.") from None
                self._reply = before.copy()
                time.sleep(0.01)
        return results[0]

    def _try_claim(self) -> bool:
        with ExitStack() as stack:
            if self._claim is None and stack.enter_context(self._store.claim()):
                self._claim = stack.pop_all()
        return self._claim is not None

    def _must_claim(self) -> None:
        """Work is claimed before its state is stored, so its result goes to who asked for it."""
        if not self._try_claim():
            raise _Unclaimed

    def _release(self) -> None:
        if self._claim:
            self._claim.close()
            self._claim = None

    def _work(self) -> None:
        while True:
            start = Transaction(self._world, self._store.read(), self._event, self._reply)
            name = pending_work(start.spec, start.state)
            if name is None or not self._run(name, start):
                break
        self._release()

    def _run(self, name: str, start: Transaction) -> bool:
        """Returns whether the work came to an end. If not, the next event runs it again."""
        context, remembered = start.context(), dict(start.memory)
        try:
            self._world.require(start.spec, [name])
            trigger = self._world.work[name](context)
            if self._interrupted:
                _tell_of_resumption(name, context, self._reply)
            changed = {k: v for k, v in context.memory.items() if remembered.get(k) != v}
            self._update(lambda transaction: _end(transaction, name, trigger, context, changed))
        except Exception as error:
            cause = printable(str(error) if isinstance(error, SeedError) else repr(error))
            message = f"seedfsm: {name} failed, and the next event will run it again: {cause}"
            self._reply.reason, self._reply.cause = message, name
            self._reply.to_operator.append(message)
            self._update(lambda transaction: _note_failure(transaction, name, cause))
            return False
        finally:
            self._interrupted = False
        return True


def _tell_of_resumption(work: str, context: Context, reply: Reply) -> None:
    context.evidence["resumed"] = True
    told = f"seedfsm: {work} had been interrupted, and was run again."
    if saved := context.evidence.get("saved"):
        told += f" What it displaced is saved: `seedfsm recover {saved} DIR`."
    reply.to_agent.append(told)
    reply.to_operator.append(told)


def _end(
    transaction: Transaction, work: str, trigger: str, context: Context, memory: dict[str, object]
) -> None:
    transaction.memory |= memory
    transaction.evidence = dict(context.evidence)
    is_system = trigger in transaction.spec.document.triggers.system
    if not (is_system and transaction.offer(trigger)):
        raise InputError(f"it returned {trigger!r}, which is no system trigger that is legal now")
    if pending_work(transaction.spec, transaction.state) == work:
        raise InputError(f"it returned {trigger!r}, which does not end it")
    if handling.is_remembered(transaction):
        handling.remember(transaction)
    compare(transaction)


def _note_failure(transaction: Transaction, work: str, cause: str) -> None:
    transaction.evidence = {"error": cause}
    transaction.record(f"work.{work}", cause="error")
