"""What a shell command visibly writes, and which classes of program it runs.

`scanner` cuts the text into simple commands and `grammar` arranges those into a `syntax` tree.
`walker` follows the tree, with `words` to expand arguments. `programs` applies the spec's table to
each call, helped by `arguments`, `writes`, `files`, `find` and `sed`.
"""

from collections.abc import Mapping

import attrs

from seedfsm.coding.disk import Disk
from seedfsm.coding.events import Edit
from seedfsm.coding.programs import Shell
from seedfsm.coding.shell.files import Footprint
from seedfsm.coding.shell.scanner import parse
from seedfsm.coding.shell.scope import Stream
from seedfsm.coding.shell.walker import Walker

__all__ = ["Analysis", "analyse"]


@attrs.frozen
class Analysis:
    """`classes` is never empty. `writes` are absolute, with `..` and links left as written.

    The `late` ones follow a trigger, and so happen in a state that is not known yet.
    """

    classes: frozenset[str]
    writes: tuple[str, ...]
    late: frozenset[str] = frozenset()
    _texts: Mapping[str, list[Stream | None]] = attrs.field(factory=dict, eq=False, repr=False)

    def content(self, path: str) -> str | Edit | None:
        """What a file is given, where the command shows it. Slow if that is a search's output."""
        if not (pieces := self._texts.get(path)):
            return None
        text = "".join(f"{piece()}\n" for piece in pieces if piece)
        return Edit("", text) if pieces[0] else text


def analyse(
    command: str, cwd: str, shell: Shell, disk: Disk, home: str, project: str = "/"
) -> Analysis:
    """Read a command without running it. Raises `InputError` if it is too long to read."""
    files = Footprint(disk, project, shell.caches)
    walker = Walker(shell, files)
    walker.run(parse(command), walker.environment(cwd, home), None)
    classes = walker.classes | ({shell.opaque} if files.untold else set())
    late = frozenset(files.late or ())
    return Analysis(frozenset(classes or {shell.harmless}), files.paths(), late, files.texts)
