"""What `seedfsm.testing` asks of the coding domain. See `testing.domain.Testable`."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from seedfsm.coding.events import Read, Run, Write
from seedfsm.coding.for_engine import Sketch
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import examples, tables
from seedfsm.engine.events import Event
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value


def events(spec: Spec) -> list[Sequence[Event]]:
    commands = [*examples(spec).commands, *examples(spec).writes] or ["echo x > example.txt"]
    writes = [Write(path, "") for path in _paths(spec)]
    return [writes, writes, list(map(Read, _paths(spec))), list(map(Run, _disarmed(commands)))]


def arguments(spec: Spec, kind: str) -> list[str]:
    atlas = Atlas(spec)
    places = [atlas.locate(path) for path in _paths(spec)]
    if kind == "file":
        return [place.path for place in places if atlas.is_test(place)] or _paths(spec)
    # With repeats, so that the plugin with the most examples is favoured.
    return [place.plugin for place in places if place.plugin and kind == "plugin"]


def facts_of_events(spec: Spec) -> set[str]:
    return {"plugin", "file", "is_test", "words", *tables(spec).layout.families}


def usual_facts(spec: Spec) -> Mapping[str, Callable[[Any], Value]]:
    return Sketch(Atlas(spec)).facts


def _paths(spec: Spec) -> list[str]:
    """An integration that forgets to ask may really write, so no path leaves the project."""
    outside = ("/", "{", "~", "..", ".git/")
    paths = (p for p in examples(spec).paths if not posixpath.normpath(p).startswith(outside))
    return list(paths) or ["example.txt"]


def _disarmed(commands: Iterable[str]) -> Iterator[str]:
    """Each is judged as the command itself, and does nothing if a shell does get it."""
    return (f"true || {command}" for command in commands if not re.search("[;&\n]", command))
