"""From the argument of a trigger or a question to facts."""

import posixpath
import re

from attrs import frozen

from seedfsm.coding.facts import path_facts, plugin_facts
from seedfsm.coding.surfaces import Location
from seedfsm.coding.tables import tables
from seedfsm.core.state import Record
from seedfsm.core.text import one_line
from seedfsm.engine.proposals import title
from seedfsm.engine.transaction import Transaction
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import EventType
from seedfsm.spec.terms import Value

# A new plugin's name is written into scripts, so it may hold nothing that a shell would read.
_NEW_NAME = re.compile(r"\w[\w.-]{0,63}")
_MAX_NAME = 255  # bytes, as file systems have it


@frozen
class Attempt:
    """A trigger with its argument understood."""

    trigger: str
    facts: Record
    job: str | None = None
    subject: str = ""


def takes_argument(event: EventType) -> bool:
    return event.arg is not None or event.target == "arg"


def attempt(transaction: Transaction, event: EventType, argument: str | None) -> Attempt:
    if argument is None:
        return Attempt(event.name, {})
    facts = {} if event.arg is None else _facts(transaction, event.arg, argument)
    job = argument if event.target == "arg" else None
    return Attempt(event.name, facts, job, title(str(facts.get("file", argument))))


def _facts(transaction: Transaction, fact: str, argument: str) -> Record:
    atlas, type_ = transaction.atlas, transaction.spec.facts[fact]
    value: Value = argument
    if type_.kind == "plugin":
        plugin = _plugin(transaction, argument)
        directory = atlas.directory(plugin or "") or ""
        transaction.reply.details |= {
            "plugin": one_line(plugin or ""),
            "directory": one_line(directory),
        }
        return {**plugin_facts(atlas, plugin), fact: plugin}
    if type_.kind == "file":
        location = _file(transaction, argument.replace("\0", "")[: _MAX_NAME * 4])
        return {**path_facts(atlas, location), fact: location.path}
    if type_.kind == "text":
        value = title(argument)
    elif type_.kind == "count":
        if not (argument.isdecimal() and len(argument) < 20):
            raise InputError(f"{fact} must be a whole number, not {argument!r:.60}")
        value = int(argument)
    elif type_.kind == "bool" or type_.choices:
        choices = list(type_.choices) or ["true", "false"]
        if argument not in choices:
            raise InputError(unknown(fact, argument, choices))
        value = argument if type_.choices else argument == "true"
    return {fact: value}


def _plugin(transaction: Transaction, name: str) -> str | None:
    atlas, disk = transaction.atlas, transaction.world.disk(transaction.atlas)
    if (
        not name.isprintable()
        or len(name.encode()) > _MAX_NAME
        or not (directory := atlas.directory(name))
    ):
        return None
    path = posixpath.join(atlas.places.project, directory)
    # What is unwatched or behind a link is outside the seal: a lock could not test or revert it.
    if atlas.is_unwatched(f"{directory}/"):
        usable = False
    elif disk.exists(path):
        usable = disk.is_directory(path) and disk.resolve(path) == path
    else:
        usable = bool(_NEW_NAME.fullmatch(name))
    return atlas.locate(f"{directory}/any").plugin if usable else None


def _file(transaction: Transaction, name: str) -> Location:
    """A file may be named from the project, the locked plugin, its parent or its tests."""
    atlas, disk = transaction.atlas, transaction.world.disk(transaction.atlas)
    plugin = transaction.context().lock("plugin")
    bases = [""]
    if directory := atlas.directory(plugin):
        bases += [
            directory,
            posixpath.dirname(directory),
            f"{directory}/{tables(atlas.spec).layout.tests or ''}",
        ]
    paths = [disk.resolve(posixpath.join(atlas.places.project, base, name)) for base in bases]
    readings = [(atlas.locate(path), disk.exists(path)) for path in paths]
    plausible = [
        *(found for found, exists in readings if exists and atlas.is_test(found)),
        *(found for found, _ in readings[:1] if found.plugin),
        *(found for found, _ in readings[:3] if atlas.is_test(found)),
        *(found for found, exists in readings if exists),
    ]
    return plausible[0] if plausible else readings[-1][0]
