"""The examples of paths and commands, tried on an empty project."""

import posixpath
from collections.abc import Iterator

from seedfsm.coding.disk import Disk
from seedfsm.coding.surfaces import Atlas, Location, Places
from seedfsm.coding.tables import examples, tables
from seedfsm.spec.resolved import Spec
lazy from seedfsm.coding.shell import analyse  # the shell's grammar is slow to import

_ELSEWHERE = {
    "{store}": "/project/.git/seedfsm",
    "{git}": "/git",
    "{program}": "/program",
    "{config}": "/config",
}
_PLACES = Places(others=tuple(_ELSEWHERE.items()))
_ANCHORS = {"{home}": _PLACES.home, **_ELSEWHERE}


def tried_examples(spec: Spec) -> Iterator[tuple[str, str, object, object]]:
    yield from _paths(spec)
    if examples(spec).commands or examples(spec).writes:
        yield from _commands(spec)


def _absolute(path: str) -> str:
    anchor, slash, rest = path.partition("/")
    path = _ANCHORS.get(anchor, anchor) + slash + rest
    return posixpath.normpath(posixpath.join(_PLACES.project, path))


def _paths(spec: Spec) -> Iterator[tuple[str, str, object, object]]:
    atlas = Atlas(spec, _PLACES)

    def locate(path: str) -> Location:
        return atlas.locate(_absolute(path))

    for path, surface in examples(spec).paths.items():
        yield "paths", path, surface, locate(path).surface
    for path, watched in examples(spec).watched.items():
        yield "watched", path, watched, atlas.is_sealed(locate(path))
    runnable = tuple(glob for globs in tables(spec).suite.kinds().values() for glob in globs)
    settings = tables(spec).harness_settings
    for path, is_run in examples(spec).tests.items():
        yield "tests", path, is_run, atlas.matches(runnable, path)
    for path, keys in examples(spec).compared.items():
        compared = settings[path].compared if path in settings else ()
        yield "compared", path, list(keys), [key for key in keys if key in compared]


def _commands(spec: Spec) -> Iterator[tuple[str, str, object, object]]:
    place = _PLACES.project, tables(spec).shell, Disk(), _PLACES.home
    for command, classes in examples(spec).commands.items():
        found = analyse(command, *place).classes
        yield "commands", command, " ".join(sorted(classes.split())), " ".join(sorted(found))
    for command, paths in examples(spec).writes.items():
        written = set(map(_absolute, analyse(command, *place).writes))
        yield "writes", command, sorted(set(map(_absolute, paths))), sorted(written)
