"""From a write, a read or a command to the permits that it needs."""

import functools
import posixpath
from collections.abc import Callable, Iterator

from attrs import evolve

from seedfsm.coding.context import CodingContext
from seedfsm.coding.disk import MAX_PATH
from seedfsm.coding.events import Batch, DropHooks, Edit, Read, Run, Write
from seedfsm.coding.facts import path_facts
from seedfsm.coding.settings import guarded_front_matter, is_equivalent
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
            yield from _writes(context, event, path, lambda: content)
        case Read(path):
            for location in _locations(context, event, path):
                own = f"read.{location.surface}"
                permit = own if own in context.spec.events else "read.other"
                yield _need(context, permit, location, {})
        case Run(command):
            analysis = analyse(context, event, command)
            # Writes come first, so that a refusal names the path where one is known.
            for path in analysis.writes:
                for need in _writes(
                    context, event, path, functools.partial(analysis.content, path)
                ):
                    yield need._replace(late=True) if path in analysis.late else need
            yield from (Attempt(f"run.{name}") for name in sorted(analysis.classes))


def analyse(context: CodingContext, event: Event, command: str) -> shell.Analysis:
    atlas = context.atlas
    cwd = posixpath.join(atlas.places.project, event.cwd)
    table, disk = tables(context.spec).shell, context.disk
    return shell.analyse(command, cwd, table, disk, atlas.places.home, atlas.places.project)


def _writes(
    context: CodingContext, event: Event, path: str, content: Callable[[], str | Edit | None]
) -> Iterator[Attempt]:
    """`content` is called only where the text matters, since a command's can be slow to find."""
    history = tables(context.spec).layout.history
    for location in _locations(context, event, path):
        keys, words = location.front_matter, 0
        # Under the lock that covers the keys, the prose is no stray write.
        if keys and (
            keys.plugin == context.lock("plugin") or _changes_keys(context, event, keys, content())
        ):
            location = keys
        elif location.inner and location.inner == history and (given := content()) is not None:
            words = count_words(_after(_text(context, location), given))
        yield _need(context, f"write.{location.surface}", location, {"words": words})


def _changes_keys(
    context: CodingContext, event: Event, location: Location, content: str | Edit | None
) -> bool:
    old, table = _text(context, location), tables(context.spec).front_matter
    if isinstance(content, str) or (content and content.old and content.old in old):
        texts = (text.encode(errors="replace") for text in (old, _after(old, content)))
        return not is_equivalent(context.atlas, location.path, *texts)
    # The new text cannot be told. Whatever else gets past this is found by the seal.
    shown = event.command if isinstance(event, Run) else content.new if content else ""
    has_keys = guarded_front_matter(old, (*table.keys, *table.limits))
    return bool(has_keys) or any(f"{key}:" in shown for key in table.keys)


def _text(context: CodingContext, location: Location) -> str:
    return context.disk.text(posixpath.join(context.atlas.places.project, location.path))


def _after(text: str, content: str | Edit) -> str:
    if isinstance(content, str):
        return content
    return text.replace(content.old, content.new, -1 if content.everywhere else 1)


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
