"""Finding the calls of one program in a shell command, with what each is given."""

import functools
import posixpath
from collections.abc import Callable, Mapping

from attrs import frozen

from seedfsm.coding.project import Project
from seedfsm.coding.real_disk import RealDisk
from seedfsm.coding.shell.files import Footprint
from seedfsm.coding.shell.scope import ShellState, Stream
from seedfsm.coding.shell.syntax import Node
from seedfsm.coding.shell.walker import Walker
from seedfsm.coding.site import Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables

_project = functools.lru_cache(maxsize=4)(Project)


@frozen
class ProgramCall:
    """Any of its strings may hold `UNTOLD`."""

    arguments: tuple[str, ...]
    cwd: str
    stdin: str | None


class _Watcher(Walker):
    def __init__(self, atlas: Atlas, wanted: Callable[[str], object]) -> None:
        super().__init__(tables(atlas.spec).shell, Footprint(RealDisk(atlas)))
        self._wanted = wanted
        self.seen: list[ProgramCall] = []

    def execute(
        self, arguments: list[str], scope: ShellState, stdin: Stream | None
    ) -> list[ShellState]:
        if arguments and self._wanted(posixpath.basename(arguments[0])):
            self.seen.append(ProgramCall(tuple(arguments[1:]), scope.cwd, stdin and stdin()))
        return super().execute(arguments, scope, stdin)


def invocations(
    tree: Node, wanted: Callable[[str], object], cwd: str, site: Site, environ: Mapping[str, str]
) -> list[ProgramCall]:
    """Each call that the command might make of a program whose name is `wanted`."""
    atlas, _ = _project(site).sealed()
    watcher = _Watcher(atlas, wanted)
    watcher.run(tree, ShellState(cwd, {"HOME": environ.get("HOME", atlas.places.home)}), None)
    return list(dict.fromkeys(watcher.seen))
