"""Sorts a call's arguments into options and operands, as its entry in the table directs."""

import re

import attrs

from seedfsm.coding.programs import Program

# A condition's regular expression sees this much of an operand, which bounds its cost.
_SEARCHED = 2000


@attrs.define
class Call:
    """`program` has its conditions applied. `dashes` counts the operands before `--`."""

    program: Program
    options: list[tuple[str, str]] = attrs.Factory(list)
    operands: list[str] = attrs.Factory(list)
    dashes: int | None = None

    def values(self, role: str) -> list[str]:
        return [value for name, value in self.options if self.program.roles.get(name) == role]


def read_call(program: Program, arguments: list[str]) -> Call:
    call = Call(program)
    stack = arguments[::-1]
    if program.dashless and stack and not stack[-1].startswith("-"):
        stack[-1] = "-" + stack[-1]
    # What follows the first operand of such a program belongs to whatever it runs.
    delegates = bool(program.subcommands or program.runs)
    while stack:
        argument = stack.pop()
        if argument == "--":
            call.dashes = len(call.operands)
            break
        if argument.startswith("-") and argument != "-":
            call.options += _options(program, argument, stack)
            if program.roles.get(call.options[-1][0]) == "command":
                break
        elif (key := argument.partition("=")[0] + "=") in program.roles:
            call.options.append((key, argument[len(key) :]))
        else:
            call.operands.append(argument)
            if delegates:
                break
    call.operands += reversed(stack)
    _apply_conditions(call, program)
    return call


def _options(program: Program, argument: str, stack: list[str]) -> list[tuple[str, str]]:
    """The options in one argument. A value that is not attached is taken from `stack`."""

    def value(name: str, attached: str) -> str:
        separate = not attached and program.roles.get(name) not in (None, "backup")
        return stack.pop() if separate and stack else attached

    name, equals, attached = argument.partition("=")
    if argument.startswith("--") or (len(name) > 2 and name in program.roles):
        return [(name, attached if equals else value(name, ""))]
    options: list[tuple[str, str]] = []
    for end, letter in enumerate(argument[1:64], 2):
        name = "-" + letter
        if name in program.roles:
            return [*options, (name, value(name, argument[end:]))]
        options.append((name, ""))
    return options


def _apply_conditions(call: Call, entry: Program) -> None:
    for condition, change in entry.when.items():
        if _holds(condition, call):
            call.program = call.program.updated(change)
            _apply_conditions(call, change)


def _holds(condition: str, call: Call) -> bool:
    if condition.startswith("/"):
        return any(re.search(condition[1:-1], text[:_SEARCHED]) for text in call.operands)
    if condition == "--":
        return call.dashes is not None and call.dashes < len(call.operands)
    if condition.startswith("-"):
        names = condition.split()
        return any(name in names for name, _ in call.options)
    return len(call.operands) >= int(condition[:-1])
