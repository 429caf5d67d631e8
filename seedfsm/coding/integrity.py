"""Comparing the disk with the seal, and telling the machines what was found."""

from collections.abc import Mapping

from seedfsm.core.state import pending_work
from seedfsm.core.text import listing
from seedfsm.engine.events import SessionStart
from seedfsm.engine.transaction import Transaction


def compare(transaction: Transaction, *, history: bool = False) -> None:
    """`history`: this is a moment at which a change can have arrived through git."""
    spec, world = transaction.spec, transaction.world
    # While work is under way the files are in motion, and the worker compares when it is done.
    if "seal_differs" not in spec.events or pending_work(spec, transaction.state):
        return
    found = world.differences(transaction.context())
    if history and found and (pulled := world.from_history(transaction.context(), found)):
        seal = transaction.memory["seal"]
        _differs(transaction, {path: found[path] for path in sorted(pulled)}, from_history=True)
        if transaction.memory["seal"] != seal:
            compare(transaction, history=True)  # the rest, under the spec that is now in force
            return
    if found:
        _differs(transaction, found, from_history=False)
        world.taint(transaction.context())
    else:
        if transaction.memory.get("breach"):
            transaction.memory["breach"] = {}
        transaction.offer("seal_matches")


def _differs(
    transaction: Transaction, changes: Mapping[str, str | None], from_history: bool
) -> None:
    known = transaction.memory.get("breach", {})
    transaction.memory["breach"] = changes
    transaction.reply.details["paths"] = listing(changes)
    # A breach is news when it grows, and to each new session.
    if changes.keys() - known.keys() or isinstance(transaction.event, SessionStart):
        transaction.offer("seal_differs", {"from_history": from_history}, listing(changes))
