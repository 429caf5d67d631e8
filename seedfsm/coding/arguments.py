"""From an argument that names a plugin or a file to facts."""

import posixpath
import re

from seedfsm.coding.context import CodingContext
from seedfsm.coding.facts import path_facts, plugin_facts
from seedfsm.coding.globs import roots_of_globs
from seedfsm.coding.surfaces import Location
from seedfsm.coding.tables import tables
from seedfsm.core.state import Record
from seedfsm.core.text import one_line

# A new plugin's name is written into scripts, so it may hold nothing that a shell would read.
_NEW_NAME = re.compile(r"\w[\w.-]{0,63}")
_MAX_NAME = 255  # bytes, as file systems have it


def understood(context: CodingContext, fact: str, text: str) -> tuple[Record, str] | None:
    """The facts and the subject that an argument stands for; None if it names neither."""
    atlas, kind = context.atlas, context.spec.facts[fact].kind
    if kind == "plugin":
        plugin = _plugin(context, text)
        context.details["plugin"] = one_line(plugin or "")
        context.details["directory"] = one_line(atlas.directory(plugin or "") or "")
        return {**plugin_facts(atlas, plugin), fact: plugin}, text
    if kind == "file":
        location = _file(context, text.replace("\0", "")[: _MAX_NAME * 4])
        return {**path_facts(atlas, location), fact: location.path}, location.path
    return None


def _plugin(context: CodingContext, name: str) -> str | None:
    atlas, disk = context.atlas, context.disk
    if not name.isprintable() or len(name.encode()) > _MAX_NAME or not atlas.roots(name):
        return None
    if (directory := atlas.directory(name)) is None:
        return name
    path = posixpath.join(atlas.places.project, directory)
    # What is unwatched or behind a link is outside the seal: a lock could not test or revert it.
    if atlas.is_unwatched(f"{directory}/"):
        usable = False
    elif disk.exists(path):
        usable = disk.is_directory(path) and disk.resolve(path) == path
    else:
        usable = bool(_NEW_NAME.fullmatch(name))
    return atlas.locate(f"{directory}/any").plugin if usable else None


def _file(context: CodingContext, name: str) -> Location:
    """A file may be named from the project, the locked plugin, its parent or its tests."""
    atlas, disk = context.atlas, context.disk
    plugin = context.lock("plugin")
    bases = [""]
    folders = [
        root if disk.is_directory(f"{atlas.places.project}/{root}") else posixpath.dirname(root)
        for root in roots_of_globs(atlas.declared(plugin).tests)
    ]
    if directory := atlas.directory(plugin):
        bases += [directory, posixpath.dirname(directory)]
        folders.append(f"{directory}/{tables(atlas.spec).layout.tests or ''}")

    def readings(starts: list[str]) -> list[tuple[Location, bool]]:
        paths = (disk.resolve(posixpath.join(atlas.places.project, base, name)) for base in starts)
        return [(atlas.locate(path), disk.exists(path)) for path in paths]

    direct, among_tests = readings(bases), readings(folders)
    every, housed = direct + among_tests, []
    if "/" in name:  # a new file goes into a directory that exists, if any reading has one
        homes = (posixpath.join(atlas.places.project, b, posixpath.dirname(name)) for b in bases)
        housed = [each for each, home in zip(direct, homes, strict=True) if disk.exists(home)]
        direct = housed or direct
    plausible = [
        *(found for found, exists in every if exists and atlas.is_test(found)),
        *(found for found, _ in direct[:1] if found.plugin),
        *(found for found, _ in direct if "/" in name and atlas.is_test(found)),
        *(found for found, exists in every if exists),
        *(found for found, _ in among_tests if atlas.is_test(found) and not housed),
    ]
    return plausible[0] if plausible else every[0 if "/" in name else -1][0]
