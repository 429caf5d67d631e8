"""`Governors`: one spec over many conversations."""

import json
from collections.abc import Iterator
from typing import Any, Self

from seedfsm.engine import journal, snapshot
from seedfsm.engine.events import Request
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError
from seedfsm.spec.loader import SpecSource
from seedfsm.spec.resolved import Spec
from seedfsm.store import Ledger
from seedfsm.store.keyed import Contents, Conversations, connect


class Governors:
    """A `Governor` for each conversation. It is safe to share between threads, and to fork.

    `url` is `sqlite:///path` or `postgresql://…`; with none, the conversations are kept in memory.
    The database is not opened until it is needed. `options` are the keywords of `Governor`.
    """

    def __init__(self, spec: SpecSource, url: str | None = None, **options: Any) -> None:
        for name in options.keys() & {"store", "snapshot"}:
            raise InputError(f"Governors takes no `{name}`, which belongs to one conversation")
        self._template = Governor(spec, **options)
        rules = json.dumps(journal.rules_of(self.spec))[1:-1]  # as they stand inside an entry
        self.conversations = connect(url, Contents(snapshot.waits_until, rules))

    @property
    def spec(self) -> Spec:
        return self._template.spec

    def __getitem__(self, key: str) -> Governor:
        """The conversation's governor, which is cheap to make. A new key is a new conversation."""
        return self._template.on(self.conversations[key])

    def __contains__(self, key: str) -> bool:
        """Whether the conversation has had an event."""
        return self.conversations[key].read() != Ledger()

    def __iter__(self) -> Iterator[str]:
        """The keys of the conversations that have had an event."""
        return iter(self.conversations)

    def waiting(self) -> list[tuple[str, Request]]:
        """Every request that waits for an answer, with its conversation's key, the oldest first."""
        return inbox(self.conversations, self._template.now())

    def delete(self, key: str) -> None:
        """Remove a conversation's state, requests and journal. Its key would then start afresh."""
        self.conversations.delete(key)

    def close(self) -> None:
        """Close the files and connections. A later use opens them again."""
        self.conversations.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def inbox(conversations: Conversations, now: float) -> list[tuple[str, Request]]:
    found = [
        (key, request)
        for key, text in conversations.waiting(now)
        for request in snapshot.waiting(text, now)
    ]
    return sorted(found, key=lambda pair: (pair[1].asked, pair[0]))
