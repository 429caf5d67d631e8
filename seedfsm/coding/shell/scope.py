"""What a shell knows at one point of a command. Where the command branches, there are several."""

from collections.abc import Callable, Iterable, Mapping

import attrs

from seedfsm.coding.shell.syntax import UNTOLD

MAX_SCOPES = 8
MAX_VARIABLES = 500

# The text in a pipe. It is lazy because listing what `find` prints is slow and seldom needed.
type Stream = Callable[[], str]


def untold() -> str:
    return UNTOLD


@attrs.frozen
class ShellState:
    """`succeeded` and `output` describe the last command. None: it could go either way."""

    cwd: str
    variables: Mapping[str, str]
    pushed: tuple[str, ...] = ()
    succeeded: bool | None = None
    output: Stream = attrs.field(default=untold, eq=False)

    def get(self, name: str) -> str:
        return self.cwd if name == "PWD" else self.variables.get(name, UNTOLD)

    def assign(self, values: Mapping[str, str]) -> ShellState:
        variables = {**self.variables, **values}
        if len(variables) > MAX_VARIABLES:
            variables = {name: variables[name] for name in self.variables}
        return ShellState(self.cwd, variables, self.pushed)

    def given(self, arguments: list[str], joined: str) -> ShellState:
        """With `arguments` as `$1` to `$9`, and `joined` as `$@`."""
        values = dict(zip("123456789", [*arguments, *[""] * 9], strict=False))
        return self.assign({**values, "@": joined})

    def at(self, cwd: str) -> ShellState:
        return ShellState(cwd, self.variables, self.pushed)

    def after(self, succeeded: bool | None = None, output: Stream = untold) -> ShellState:
        return ShellState(self.cwd, self.variables, self.pushed, succeeded, output)


def merge(scopes: Iterable[ShellState], limit: int = MAX_SCOPES) -> list[ShellState]:
    """At most `limit` distinct scopes. Past it, variables are given up first, then directories."""
    distinct: list[ShellState] = []
    for scope in scopes:
        if scope not in distinct:
            distinct.append(scope)
        if len(distinct) > limit:
            directories = dict.fromkeys(s.cwd for s in distinct)
            distinct = [_common([s for s in distinct if s.cwd == cwd]) for cwd in directories]
        if len(distinct) > limit:
            distinct = [_common(distinct)]
    return distinct


def _common(scopes: list[ShellState]) -> ShellState:
    first = scopes[0]
    return ShellState(
        first.cwd if all(scope.cwd == first.cwd for scope in scopes) else UNTOLD,
        {k: v for k, v in first.variables.items() if all(s.get(k) == v for s in scopes)},
    )
