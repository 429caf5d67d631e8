"""Many conversations in one place, each with a `Store` of its own."""

import re

from seedfsm.errors import InputError
from seedfsm.store.keyed.base import Contents, Conversations
lazy from seedfsm.store.keyed.memory import MemoryConversations
lazy from seedfsm.store.keyed.postgres import PostgresConversations
lazy from seedfsm.store.keyed.sqlite import SQLiteConversations

__all__ = ["Contents", "Conversations", "connect"]


def connect(url: str | None, contents: Contents, *, create: bool = True) -> Conversations:
    """The conversations at a URL, or in memory if it is None. Nothing is opened until it is used.

    No message here quotes the URL, which may hold a password.
    """
    if url is None:
        return MemoryConversations(contents)
    if isinstance(url, str) and url.isprintable():
        if file := re.fullmatch(r"sqlite:///(?!:memory:)(.+)", url):
            return SQLiteConversations(file[1], contents, create=create)
        if url.startswith(("postgresql://", "postgres://")):
            try:
                return PostgresConversations(url, contents, create=create)
            except ImportError as error:
                raise InputError(
                    "PostgreSQL needs `pip install '.[postgres]'` in seedfsm's clone"
                ) from error
    raise InputError(
        "a store's URL is one line of text: sqlite:///relative/path, sqlite:////absolute/path or"
        " postgresql://user:password@host/database. With no URL, conversations are kept in memory"
    )
