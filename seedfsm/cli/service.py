"""The options that point a command at a service's conversations, in place of the project."""

import argparse
import contextlib
import functools
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn
lazy import asyncio
lazy import pkgutil

from seedfsm.errors import InputError
lazy from seedfsm.engine import journal
lazy from seedfsm.engine.coroutines import off_loop
lazy from seedfsm.engine.events import Request
lazy from seedfsm.engine.governor import Governor
lazy from seedfsm.engine.governors import Governors, inbox
lazy from seedfsm.engine.snapshot import waits_until
lazy from seedfsm.spec.loader import load_spec, spec_from_data
lazy from seedfsm.spec.resolved import Spec
lazy from seedfsm.store import Ledger, Store
lazy from seedfsm.store.keyed import Contents, connect


def add_arguments(parser: argparse.ArgumentParser, *, spec: bool = True) -> None:
    group = parser.add_argument_group("a service's conversations, in place of this project")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--store", metavar="URL", help="sqlite:///PATH or postgresql://…")
    source.add_argument(
        "--app",
        metavar="MODULE:NAME",
        help="import this Governors, and use its store, spec, facts and effects",
    )
    group.add_argument("--key", help="the conversation")
    if spec:
        group.add_argument("--spec", help="default: the rules that the conversation last ran under")


@contextlib.contextmanager
def chosen(args: argparse.Namespace) -> Iterator[Service | None]:
    """The service that the options name, or None for the project."""
    if args.store is not None or args.app is not None:
        with contextlib.closing(Service(args)) as service:
            yield service
    elif args.key is not None:
        raise InputError("--key needs --store or --app")
    else:
        yield None


def with_loop[T](function: Callable[[], T]) -> T:
    """Call a function that uses a service's governor, whose facts and effects may be coroutines."""
    return asyncio.run(off_loop(function))


class Service:
    def __init__(self, args: argparse.Namespace) -> None:
        self.key: str | None = args.key
        self._args = args
        self._spec: str | None = getattr(args, "spec", None)
        self.app = None if args.app is None else _imported(args.app)
        if self.app is None:
            self._conversations = connect(args.store, Contents(waits_until), create=False)
        else:
            self._conversations = self.app.conversations

    def close(self) -> None:
        self._conversations.close()

    def keys(self) -> Iterator[str]:
        return iter(self._conversations)

    def waiting(self) -> list[tuple[str, Request]]:
        return inbox(self._conversations, time.time()) if self.app is None else self.app.waiting()

    def store(self, key: str | None) -> Store:
        """A mistyped key must not look like a conversation in which nothing has happened."""
        if key is None:
            raise InputError("say which conversation with --key")
        if (store := self._conversations[key]).read() == Ledger():
            raise InputError(f"the store has no conversation with the key {key!r:.80}")
        return store

    def governor(self, *, to_change: bool = False) -> Governor:
        store = self.store(self.key)
        if self.app is None:
            spec = load_spec(self._spec) if self._spec else _last_spec(store)
            return Governor(spec, store, **(_without_built_ins(spec) if to_change else {}))
        if self._spec:
            raise InputError("--app brings its own spec; leave out --spec")
        return self.app[str(self.key)]

    def options(self, key: str) -> str:
        """What makes another command reach a conversation here. It never shows a password."""
        if self.app is not None:
            source = f"--app {shlex.quote(self._args.app)}"
        elif re.search(r"://[^/]*:.*@|\?", self._args.store):
            source = "--store URL"
        else:
            source = f"--store {shlex.quote(self._args.store)}"
        spec = f" --spec {shlex.quote(self._spec)}" if self._spec else ""
        return f"{source}{spec} --key{'=' if key.startswith('-') else ' '}{_quoted(key)}"


def _quoted(key: str) -> str:
    """For bash. Invisible characters are spelled out in a form that it turns back into them."""
    if key.isprintable():
        return shlex.quote(key)
    spelt = "".join(f"\\x{byte:02x}" for byte in key.encode(errors="surrogatepass"))
    return f"$'{spelt}'"


def _imported(name: str) -> Governors:
    sys.path.insert(0, os.getcwd())
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--app {name} cannot be imported: {error}") from None
    if not isinstance(found, Governors):
        raise InputError(f"--app {name} must be a Governors, not a {type(found).__name__}")
    return found


def _without_built_ins(spec: Spec) -> dict[str, Any]:
    """The service may have replaced a domain's functions, so no change may rest on them here."""

    def refuse(name: str, _: object) -> NoReturn:
        raise InputError(f"this step needs the service's function for {name!r}: use --app")

    if (domain := spec.domain.part("engine")) is None:
        return {}
    runtime = domain.runtime(spec, "/")
    return {
        "facts": {name: functools.partial(refuse, name) for name in runtime.facts},
        "effects": {name: functools.partial(refuse, name) for name in runtime.actions},
    }


def _last_spec(store: Store) -> Spec:
    rules = None
    for entry in map(journal.parse, store.entries()):
        rules = entry.get("evidence", {}).get("rules") if entry["event"] == "spec" else rules
    if rules is None:
        raise InputError("this conversation's journal does not hold its rules; pass --spec")
    return spec_from_data(json.loads(rules), stored=True)
