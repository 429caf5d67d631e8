"""Applies the table to one call: its class, its writes, and whatever it runs in turn."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from seedfsm.coding.programs import Program, Shell
from seedfsm.coding.shell.arguments import CommandLine, read_arguments
from seedfsm.coding.shell.files import Footprint, absolute
from seedfsm.coding.shell.find import Find, Term
from seedfsm.coding.shell.scope import ShellState, Stream, untold
from seedfsm.coding.shell.sed import read_script
from seedfsm.coding.shell.syntax import SPLIT, UNTOLD
from seedfsm.coding.shell.writes import record_writes, selected

MAX_NESTING = 48
# Loops, functions and variables multiply work. This much is followed exactly, and then no more.
FUEL = 20_000

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)(\+?)=")
_VERSIONED = re.compile(r"(.+?)(?:[0-9.]++|[@=<>~[].*)")


class Programs(ABC):
    """Each method that runs something returns the scopes that the shell may be left in."""

    def __init__(self, shell: Shell, files: Footprint) -> None:
        self.shell, self.files = shell, files
        self.classes: set[str] = set()
        self.fuel: float = FUEL
        self.depth = 0

    @abstractmethod
    def run_text(self, code: str, scope: ShellState) -> list[ShellState]:
        """Follow shell code."""

    def environment(self, cwd: str, home: str) -> ShellState:
        """The first scope. An entry named `$NAME` prints the value of that variable."""
        scope = ShellState(cwd, {"HOME": home})
        return scope.assign(
            {
                name: _output(CommandLine(program), scope, None, self.files)()
                for name, program in self.shell.variables.items()
            }
        )

    def give_up(self, scope: ShellState) -> list[ShellState]:
        self.classes.add(self.shell.opaque)
        return [scope.after()]

    def execute(
        self, arguments: list[str], scope: ShellState, stdin: Stream | None
    ) -> list[ShellState]:
        if not arguments:
            return [scope.after()]
        if self.depth >= MAX_NESTING:
            return self.give_up(scope)
        self.fuel -= 1 + len(arguments) / 20
        directory, name = posixpath.split(arguments[0])
        program = self.shell.program(name)
        if program is None and (match := _VERSIONED.fullmatch(name[:100])):
            program = self.shell.program(match[1])
        if program is None or not self._is_installed(directory, scope):
            self.classes.add(self.shell.unknown)
        if program is None:
            return [scope.after()]
        self.depth += 1
        scopes = self._call(program, arguments[1:], scope, stdin)
        self.depth -= 1
        return scopes

    def _is_installed(self, directory: str, scope: ShellState) -> bool:
        """`./test` and `bin/test` are somebody's scripts, whatever the table says of `test`."""
        if not directory.endswith("bin"):
            return not directory
        environment = absolute(f"{directory}/../pyvenv.cfg", scope.cwd)
        is_outside = directory.startswith("/") and not directory.startswith(f"{scope.cwd}/")
        return is_outside or self.files.exists(environment)

    def _call(
        self, program: Program, arguments: list[str], scope: ShellState, stdin: Stream | None
    ) -> list[ShellState]:
        if program.runs == "find":
            self.classes.add(program.kind or self.shell.unknown)
            return self._find(Find(arguments, scope.cwd, self.files), scope)
        inner = scope
        is_configured = any(name in scope.variables for name in self.shell.settings)

        def exists(name: str) -> bool:
            return self.files.exists(absolute(name, inner.cwd))

        while True:
            # To a shell, `-h` is a setting like `-x`.
            if len(arguments) == 1 and arguments[0] in self.shell.help and program.runs != "shell":
                self.classes.add(self.shell.harmless)
                return [scope.after()]
            call = read_arguments(program, arguments, exists)
            is_configured |= bool(call.values("setting"))
            for directory in call.values("chdir"):
                inner = inner.at(absolute(directory, inner.cwd))
            if not call.operands or not (subcommand := call.program.subcommand(call.operands[0])):
                break
            program, arguments = subcommand, call.operands[1:]
        earlier = self.files.count
        record_writes(call, inner, self.files)
        scopes = self._delegate(call, inner, stdin)
        if scopes is None or call.program.kind:
            writes = self.files.count > earlier
            self.classes.add(self._class(call.program.kind, inner.cwd, writes, is_configured))
        if self.shell.moving and call.program.kind == self.shell.moving:
            self.files.late = self.files.late or set()
        if scopes is None:
            # In `mkdir d && cd d; touch f`, nobody means `f` to land in the first directory.
            assumed = bool(call.program.writes or call.program.action) or None
            return [scope.after(assumed, _output(call, inner, stdin, self.files))]
        return scopes if inner is scope else [scope.after()]

    def _class(self, kind: str | None, cwd: str, writes: bool, is_configured: bool) -> str:
        """The class in the table, unless this use of the program is not what that describes."""
        shell = self.shell
        if kind == shell.harmless and (writes or is_configured):
            return shell.unknown
        if kind in shell.in_repository and not is_configured and self.files.is_elsewhere(cwd):
            return shell.unknown
        return kind or shell.unknown

    def _delegate(
        self, call: CommandLine, scope: ShellState, stdin: Stream | None
    ) -> list[ShellState] | None:
        """Follow what the call runs, or does to the shell. None if there is nothing to follow."""
        operands = call.operands[call.program.skip or 0 :]
        if modules := call.values("command"):
            return self.execute([modules[0], *operands], scope, stdin)
        reads_stdin = stdin is not None and operands[:1] in ([], ["-"], ["/dev/stdin"])
        match call.program.runs:
            case "command":
                values = {}
                for operand in operands:
                    # `seedfsm==1.0` is a requirement, not an assignment.
                    match = ASSIGNMENT.match(operand)
                    if not match or operand.startswith("=", match.end()):
                        break
                    values[match[1]] = operand[match.end() :]
                inner = scope.assign(values) if values else scope
                scopes = self.execute(operands[len(values) :], inner, stdin)
                return [scope.after()] if values else scopes
            case "code" if call.values("code") or reads_stdin:
                return self.give_up(scope)
            case "shell" if stdin and reads_stdin:
                self.run_text(stdin(), scope)
            case "shell" if operands and operands[0].startswith("/dev/fd/"):
                return self.give_up(scope)
            case "first" if operands:
                self.run_text(operands[0], scope.given(operands[2:], SPLIT.join(operands[2:])))
            case "line":
                self.run_text(" ".join([*call.values("code"), *operands]), scope)
            case "eval":
                return self.run_text(" ".join(operands), scope)
            case "sed":
                self._sed(call.values("script") or operands[:1], scope)
            case "xargs" | "xargs0":
                self._xargs(call, scope, stdin or untold)
            case "cd" | "pushd" | "popd":
                return self._change_directory(call, scope)
            case "assign":
                matches = [(ASSIGNMENT.match(operand), operand) for operand in operands]
                known = not call.options
                values = {m[1]: o[m.end() :] if known else UNTOLD for m, o in matches if m}
                return [scope.assign(values).after(succeeded=True)]
            case "read" if stdin and len(operands) == 1:
                line = stdin().strip()
                return [scope.assign({operands[0]: UNTOLD if "\n" in line else line})]
            case "read" | "forget":
                names = [*operands, *(value for _, value in call.options), *"123456789@"]
                return [scope.assign({name: UNTOLD for name in names if name in scope.variables})]
            case "exit":
                return []
            case _:
                return None
        return [scope.after()]

    def _change_directory(self, call: CommandLine, scope: ShellState) -> list[ShellState]:
        target = call.operands[0] if call.operands else scope.get("HOME")
        pushed = scope.pushed
        if call.program.runs == "popd":
            target, pushed = (pushed[-1] if pushed else scope.cwd), pushed[:-1]
        elif call.program.runs == "pushd":
            pushed = (*pushed[-MAX_NESTING:], scope.cwd)
        target = absolute(scope.get("OLDPWD") if target == "-" else target, scope.cwd)
        # Unlike other programs, `cd` takes `..` by name, without looking at links.
        cwd = UNTOLD if UNTOLD in target else posixpath.normpath(target)
        moved = ShellState(
            cwd, scope.assign({"OLDPWD": scope.cwd}).variables, pushed, succeeded=True
        )
        if cwd == UNTOLD or self.files.is_directory(cwd) or cwd in self.files.written:
            return [moved]
        return [moved, scope.after(succeeded=False)]

    def _sed(self, pieces: list[str], scope: ShellState) -> None:
        script = read_script("\n".join(pieces))
        self.fuel -= sum(map(len, pieces)) / 200
        for name in filter(None, script.writes):
            self.files.write(absolute(name, scope.cwd))
        if script.runs_code:
            self.give_up(scope)
        elif not script.understood:
            self.classes.add(self.shell.unknown)

    def _xargs(self, call: CommandLine, scope: ShellState, stdin: Stream) -> None:
        if marks := call.values("replace"):
            self._for_each(call.operands, marks[0], lambda: stdin().splitlines(), scope)
        elif call.operands and self._needs_paths([*call.operands, UNTOLD], scope):
            items = stdin().splitlines() if call.program.runs == "xargs0" else stdin().split()
            self.execute([*call.operands, *items], scope, None)

    def _find(self, find: Find, scope: ShellState) -> list[ShellState]:
        for term in find.terms:
            if term.runs:
                inner = scope.at(UNTOLD) if term.name.endswith("dir") else scope
                paths = partial(self._found, find, term, scope.cwd if inner is not scope else None)
                self._for_each(list(term.arguments), "{}", paths, inner)
            elif term.name == "-delete":
                self.classes.add(self.shell.unknown)
                for path in self._found(find, term, scope.cwd):
                    if not self.files.is_cache(path):
                        self.files.write(path)
            elif term.writes:
                self.classes.add(self.shell.unknown)
                self.files.write(absolute(term.arguments[0], scope.cwd))
        return [scope.after(output=partial(self._printed, find))]

    def _printed(self, find: Find) -> str:
        self.fuel -= FUEL / 100
        return find.printed() if self.fuel > 0 else UNTOLD

    def _found(self, find: Find, action: Term, cwd: str | None) -> list[str]:
        paths = find.reaching(action) if self.fuel > 0 else [UNTOLD]
        self.fuel -= FUEL / 100
        return [absolute(path, cwd) for path in paths] if cwd else paths

    def _for_each(
        self, template: list[str], mark: str, items: Callable[[], list[str]], scope: ShellState
    ) -> None:
        def filled(item: str) -> list[str]:
            return [argument.replace(mark, item) for argument in template]

        if mark and self._needs_paths(filled(UNTOLD), scope):
            size = sum(map(len, template))
            for item in items():
                self.fuel -= size * len(item) / 10_000
                if self.fuel <= 0:
                    self.give_up(scope)
                    break
                self.execute(filled(item), scope, None)

    def _needs_paths(self, arguments: list[str], scope: ShellState) -> bool:
        """Try a command on an untold path. Most only read, and then the real ones do not matter."""
        classes, was_untold, written = self.classes, self.files.untold, self.files.written
        self.classes, self.files.untold, self.files.written = set(), False, {}
        self.execute(arguments, scope, None)
        needed = self.fuel > 0 and (self.files.untold or self.shell.opaque in self.classes)
        if not needed:
            classes |= self.classes
            was_untold |= self.files.untold
            written |= self.files.written
        self.classes, self.files.untold, self.files.written = classes, was_untold, written
        return needed


def _is_one_path(call: CommandLine) -> bool:
    text = "".join(call.operands)
    return len(call.operands) == 1 and not call.options and UNTOLD not in text and text != "/"


def _output(call: CommandLine, scope: ShellState, stdin: Stream | None, files: Footprint) -> Stream:
    operands = call.operands
    match call.program.prints:
        case "cwd":
            return lambda: scope.cwd
        case "top":
            return lambda: files.top(call.program.file or ".", scope.cwd)
        case "file":
            return lambda: call.program.file or UNTOLD
        case "name":
            return lambda: "0"  # any plain word would do
        case "written":
            return lambda: "\n".join(selected(call, scope, files))
        case "basename" | "dirname" as part if _is_one_path(call):
            directory, name = posixpath.split(operands[0].rstrip("/"))
            return lambda: name if part == "basename" else directory or "."
        case "stdin" if stdin and not operands and not call.options:
            return stdin
        case "operands" if not call.options:
            return lambda: " ".join(operands)
        case "lines" if operands[:1] in (["%s\\n"], ["%s\n"]):
            return lambda: "\n".join(operands[1:])
    return untold
