"""From a write, a read or a command to the permits that it needs."""

import posixpath
from collections.abc import Iterator

from attrs import evolve

from seedfsm.coding.context import CodingContext
from seedfsm.coding.disk import MAX_PATH
from seedfsm.coding.events import Batch, DropHooks, Edit, Read, Run, Write
from seedfsm.coding.facts import path_facts
from seedfsm.coding.surfaces import Location
from seedfsm.coding.tables import tables
from seedfsm.core.state import Record
from seedfsm.core.text import count_words, one_line
from seedfsm.engine.events import Event
from seedfsm.engine.runtime import Attempt
from seedfsm.errors import InputError
lazy from seedfsm.coding import shell  # slow to import, and file tools never need it


def needs(context: CodingContext, event: Event) -> Iterator[Attempt]:
    """What the spec declares no permit for is free."""
    match event:
        case Batch(actions):
            for action in actions:
                yield from needs(context, evolve(action, cwd=posixpath.join(event.cwd, action.cwd)))
        case DropHooks():
            yield Attempt("session.drop_hooks")
        case Write(path, content):
            for location in _locations(context, event, path):
                words = {"words": _words(context, location, content)}
                yield _need(context, f"write.{location.surface}", location, words)
        case Read(path):
            for location in _locations(context, event, path):
                own = f"read.{location.surface}"
                permit = own if own in context.spec.events else "read.other"
                yield _need(context, permit, location, {})
        case Run(command):
            analysis = analyse(context, event, command)
            # Writes come first, so that a refusal names the path where one is known.
            history = f"/{tables(context.spec).layout.history}"  # whose words are counted
            for path in analysis.writes:
                content = analysis.content(path) if path.endswith(history) else None
                for need in needs(context, Write(path, content)):
                    yield evolve(need, late=True) if path in analysis.late else need
            yield from (Attempt(f"run.{name}") for name in sorted(analysis.classes))


def analyse(context: CodingContext, event: Event, command: str) -> shell.Analysis:
    atlas = context.atlas
    cwd = posixpath.join(atlas.places.project, event.cwd)
    table, disk = tables(context.spec).shell, context.disk
    return shell.analyse(command, cwd, table, disk, atlas.places.home)


def _locations(context: CodingContext, event: Event, path: str) -> list[Location]:
    if not path or "\0" in path or len(path) > MAX_PATH:
        raise InputError(f"a path must have 1 to {MAX_PATH} characters and no NUL: {path!r:.80}")
    atlas = context.atlas
    if path.startswith("~/"):
        path = atlas.places.home + path[1:]
    absolute = posixpath.join(atlas.places.project, event.cwd, path)
    return atlas.readings(absolute, context.disk)


def _need(context: CodingContext, permit: str, location: Location, more: Record) -> Attempt:
    return Attempt(permit, {**path_facts(context.atlas, location), **more}, one_line(location.path))


def _words(context: CodingContext, location: Location, content: str | Edit | None) -> int:
    atlas = context.atlas
    if content is None or not location.inner or location.inner != tables(atlas.spec).layout.history:
        return 0
    if isinstance(content, Edit):
        text = context.disk.text(posixpath.join(atlas.places.project, location.path))
        content = text.replace(content.old, content.new, -1 if content.everywhere else 1)
    return count_words(content)
