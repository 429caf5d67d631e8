"""Sorts a program's arguments into options and operands, as its entry in the table directs."""

import re
from collections.abc import Callable

import attrs

from seedfsm.coding.programs import Program

# A condition's regular expression sees this much of an operand, which bounds its cost.
_SEARCHED = 2000
_NO_SEPARATE_VALUE = (None, "flag", "backup")


@attrs.define
class CommandLine:
    """`program` has its conditions applied. `dashes` counts the operands before `--`."""

    program: Program
    options: list[tuple[str, str]] = attrs.Factory(list)
    operands: list[str] = attrs.Factory(list)
    dashes: int | None = None

    def values(self, role: str) -> list[str]:
        return [value for name, value in self.options if self.program.roles.get(name) == role]


def read_arguments(
    program: Program, arguments: list[str], exists: Callable[[str], bool]
) -> CommandLine:
    call = CommandLine(program)
    stack = arguments[::-1]
    if program.dashless and stack and not stack[-1].startswith("-"):
        stack[-1] = "-" + stack[-1]
    # What follows the first operand of such a program belongs to whatever it runs.
    delegates = bool(program.subcommands) or program.runs not in (None, "none", "sed")
    while stack:
        argument = stack.pop()
        if argument == "--":
            call.dashes = len(call.operands)
            break
        if program.roles.get(argument) == "flag" and not call.operands:
            call.options.append((argument, ""))
        elif len(argument) > 1 and argument[0] in program.signs:
            call.options += _options(program, argument, stack)
            if program.roles.get(call.options[-1][0]) == "command":
                break
        elif (key := argument.partition("=")[0] + "=") in program.roles:
            call.options.append((key, argument[len(key) :]))
        else:
            call.operands.append(argument)
            if delegates and len(call.operands) > (program.skip or 0):
                break
    call.operands += reversed(stack)
    _apply_conditions(call, program, exists)
    return call


def _options(program: Program, argument: str, stack: list[str]) -> list[tuple[str, str]]:
    """The options in one argument. A value that is not attached is taken from `stack`."""

    def value(name: str, attached: str) -> str:
        separate = not attached and program.roles.get(name) not in _NO_SEPARATE_VALUE
        return stack.pop() if separate and stack else attached

    name, equals, attached = argument.partition("=")
    if argument.startswith("--") or (len(name) > 2 and name in program.roles):
        name = _in_full(name, program)
        return [(name, attached if equals else value(name, ""))]
    options: list[tuple[str, str]] = []
    for end, letter in enumerate(argument[1:64], 2):
        name = argument[0] + letter
        if program.roles.get(name, "flag") != "flag":
            return [*options, (name, value(name, argument[end:]))]
        options.append((name, ""))
    return options


def _in_full(name: str, program: Program) -> str:
    """GNU programs and git take the start of a long option for the whole, as in `sed --in-pl`."""
    if name in program.spellings:
        return name
    longer = [each for each in program.spellings if each.startswith(name)]
    return longer[0] if len(longer) == 1 else name


def _apply_conditions(call: CommandLine, entry: Program, exists: Callable[[str], bool]) -> None:
    for condition, change in entry.when.items():
        if _holds(condition, call, exists):
            call.program = call.program.updated(change)
            _apply_conditions(call, change, exists)


def _holds(condition: str, call: CommandLine, exists: Callable[[str], bool]) -> bool:
    if condition.endswith("/"):
        first, _, pattern = condition[:-1].partition("/")
        operands = call.operands[:1] if first else call.operands
        return any(re.search(pattern, text[:_SEARCHED]) for text in operands)
    if condition == "--":
        return call.dashes is not None and call.dashes < len(call.operands)
    if condition == "paths":
        return bool(call.operands) and all(map(exists, call.operands))
    if condition.startswith("-"):
        names = condition.split()
        return any(name in names for name, _ in call.options)
    return len(call.operands) >= int(condition[:-1])
