"""Which paths one call writes, by its entry's `writes`, `action` and options."""

import posixpath
import re

from seedfsm.coding.shell.arguments import CommandLine
from seedfsm.coding.shell.files import Footprint, absolute
from seedfsm.coding.shell.scope import ShellState
from seedfsm.coding.shell.syntax import UNTOLD

_OPERANDS = {
    "all": slice(None),
    "first": slice(1),
    "second": slice(1, 2),
    "rest": slice(1, None),
    "last": slice(-1, None),
}
_REMOTE = re.compile(r"[^/:]+:")


def record_writes(call: CommandLine, scope: ShellState, files: Footprint) -> None:
    program = call.program
    for value in call.values("writes"):
        if value not in ("", "-"):
            files.write(absolute(value, scope.cwd))
    if program.action in ("copy", "sync", "move", "link"):
        _transfer(call, scope.cwd, files)
        return
    # A trailing slash reaches through a link to its directory.
    followed = {absolute(name, scope.cwd) for name in call.operands if name.endswith("/")}
    for path in selected(call, scope, files):
        if program.action == "remove" and files.is_cache(path):
            continue
        if program.action == "create":
            files.create_directory(path)
        elif program.recursive and (path in followed or not files.is_link(path)):
            files.write_tree(path)
        elif files.is_directory(path) and not files.is_link(path):
            files.write_within(path)
        else:
            files.write(path)
        for suffix in call.values("backup"):
            files.write(path + suffix)


def selected(call: CommandLine, scope: ShellState, files: Footprint) -> list[str]:
    """The paths that the entry's `writes` picks out."""
    writes = call.program.writes
    # BSD's `sed -i ''` leaves an empty operand, which names no file.
    names = [operand for operand in call.operands if operand]
    if call.values("script") or call.values("code"):
        names.insert(0, "")
    if writes == "file":
        if given := call.values("file"):
            return [absolute(name, scope.cwd) for name in given if name != "-"]
        file = call.program.file or "."
        if file.startswith("~/"):
            file = scope.get("HOME") + file[1:]
        folder, slash, _ = file.partition("/")
        top = files.top(folder, scope.cwd) if folder and slash else UNTOLD
        return [absolute(file, scope.cwd if UNTOLD in top else top)]
    if writes == "paths" and call.dashes is not None:
        names = call.operands[call.dashes :]
    elif writes == "paths":
        names = [name for name in names if files.exists(absolute(name, scope.cwd))]
    else:
        names = names[_OPERANDS[writes]] if writes in _OPERANDS else []
    return [absolute(name, scope.cwd) for name in names if name]


def _transfer(call: CommandLine, cwd: str, files: Footprint) -> None:
    program, action = call.program, call.program.action
    sources = [operand for operand in call.operands if operand]
    if targets := call.values("target"):
        destination = targets[-1] + "/"
    elif len(sources) > 1:
        destination = sources.pop()
    elif action == "link":
        destination = "./"
    else:
        # One untold word may be split into a source and a destination.
        if any(UNTOLD in source for source in sources):
            files.write(UNTOLD)
        return
    if action == "sync" and _REMOTE.match(destination):
        return
    base = absolute(destination, cwd)
    into = program.into_directory is not False and (
        len(sources) > 1 or destination.endswith("/") or files.is_directory(base)
    )
    for source in sources:
        origin = absolute(source, cwd)
        name = posixpath.basename(source if action == "sync" else source.rstrip("/"))
        target = absolute(f"./{name}", base) if into else base
        whole = program.recursive and not (action == "move" and files.is_link(origin))
        if action == "move":
            (files.write_tree if whole else files.write)(origin)
        if whole:
            files.write_tree(target, origin)
        else:
            files.write(target)
