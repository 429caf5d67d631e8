"""Follows a syntax tree as the shell would, down every branch that it might take."""

import re
from collections.abc import Iterable

from seedfsm.coding.programs import Shell
from seedfsm.coding.shell import syntax, words
from seedfsm.coding.shell.files import Footprint, absolute
from seedfsm.coding.shell.programs import ASSIGNMENT, MAX_NESTING, Programs
from seedfsm.coding.shell.scanner import parse
from seedfsm.coding.shell.scope import MAX_SCOPES, ShellState, Stream, merge, untold
from seedfsm.coding.shell.syntax import SPLIT, UNMARK, UNTOLD, Node, Word
from seedfsm.errors import InputError

_DESCRIPTOR = re.compile(r"[0-9]*-?")
_CHARACTERS_PER_FUEL = 200


class Walker(Programs):
    def __init__(self, shell: Shell, files: Footprint) -> None:
        super().__init__(shell, files)
        self._functions: dict[str, Node] = {}

    def run_text(self, code: str, scope: ShellState) -> list[ShellState]:
        if UNTOLD in code:
            self.give_up(scope)
        if self.fuel <= 0:
            return self.give_up(scope)
        self.fuel -= len(code) / 20
        try:
            tree = parse(code)
        except InputError:
            return self.give_up(scope)
        return self.run(tree, scope, None)

    def run(self, node: Node, scope: ShellState, stdin: Stream | None) -> list[ShellState]:
        if self.depth >= MAX_NESTING:
            return self.give_up(scope)
        self.depth += 1
        self.fuel -= 0.5
        scopes = self._run(node, scope, stdin)
        self.depth -= 1
        return scopes

    def _run(self, node: Node, scope: ShellState, stdin: Stream | None) -> list[ShellState]:
        scopes = [scope]
        match node:
            case syntax.Command():
                return self._command(node, scope, stdin)
            case syntax.Sequence(steps):
                for step in steps:
                    # Code after `exit` is still read, in case the exit was misjudged.
                    last = self._each(step, scopes, stdin)
                    scopes = last or scopes
                return [s.after() for s in last] if steps else scopes
            case syntax.Chain(first, rest):
                scopes = self.run(first, scope, stdin)
                for operator, step in rest:
                    wanted = operator == "&&"
                    going = [s for s in scopes if s.succeeded in (wanted, None)]
                    skipping = [s.after(not wanted) for s in scopes if s.succeeded is not wanted]
                    if not wanted:
                        # Success is only ever assumed, so a fallback's writes still count.
                        self._each(step, [s for s in scopes if s.succeeded], stdin)
                    scopes = self._merge([*self._each(step, going, stdin), *skipping])
                return [s.after(s.succeeded) for s in scopes]
            case syntax.Pipeline(stages):
                for stage in stages:
                    stdin = self._output(stage, scope, stdin)
                return [scope.after(output=stdin or untold)]
            case syntax.Subshell(body):
                return [scope.after(output=self._output(body, scope, stdin))]
            case syntax.Branching(branches):
                return self._merge([s for b in branches for s in self.run(b, scope, stdin)])
            case syntax.Loop():
                return self._loop(node, scope, stdin)
            case syntax.Function(name, body):
                self._functions[name] = body
            case syntax.Redirected(body, redirects):
                return self.run(body, scope, self._redirect(redirects, scope, stdin))
            case syntax.Unparsed(commands):
                self.give_up(scope)
                for command in commands:
                    scopes = self._each(
                        syntax.Branching((command, syntax.Sequence())), scopes, None
                    )
        return [s.after() for s in scopes]

    def _merge(self, scopes: list[ShellState]) -> list[ShellState]:
        return merge(scopes, MAX_SCOPES if self.fuel > 0 else 1)

    def _each(self, node: Node, scopes: list[ShellState], stdin: Stream | None) -> list[ShellState]:
        starts = self._merge([scope.after() for scope in scopes])
        return self._merge([end for start in starts for end in self.run(node, start, stdin)])

    def _output(self, node: Node, scope: ShellState, stdin: Stream | None) -> Stream:
        """Run in a subshell."""
        scopes = self.run(node, scope, stdin)
        return scopes[0].output if len(scopes) == 1 else untold

    def _loop(self, loop: syntax.Loop, scope: ShellState, stdin: Stream | None) -> list[ShellState]:
        scopes = [scope]
        values = self._arguments(loop.values, scope)
        # As in `find | while read`: one round for each line.
        reading = stdin is not None and not loop.variable
        if stdin and reading and self.fuel > 0:
            values = stdin().splitlines()
        # With no known list, a second round shows what the first one's assignments lead to.
        for value in values if values not in ([], [UNTOLD]) else [UNTOLD, UNTOLD]:
            exhausted = self.fuel <= 0
            item = UNTOLD if exhausted else value
            if reading:
                stdin = item.__str__
            elif loop.variable:
                scopes = [s.assign({loop.variable: item}) for s in scopes]
            ends = self._each(loop.body, scopes, stdin) or scopes
            scopes = self._merge([*scopes, *ends]) if value == UNTOLD else ends
            if exhausted:
                break
        return [s.after() for s in scopes]

    def _command(
        self, command: syntax.Command, scope: ShellState, stdin: Stream | None
    ) -> list[ShellState]:
        inner, names = scope, []
        for word in command.words:
            match = ASSIGNMENT.match(word[0]) if word and isinstance(word[0], str) else None
            if not match:
                break
            value = self._value(word, inner)[match.end() :]
            if match[2]:
                value = inner.get(match[1]) + SPLIT * isinstance(word[-1], syntax.Array) + value
            inner = inner.assign({match[1]: value})
            names.append(match[1])
        arguments = self._arguments(command.words[len(names) :], scope)
        stdin = self._redirect(command.redirects, scope, stdin)
        if not arguments:
            return [inner.after(succeeded=True)]
        if arguments[0] in self._functions:
            scopes = self._call_function(arguments, inner, stdin)
            names += "123456789@"
        else:
            scopes = self.execute(arguments, inner, stdin)
        self._note_text(command.redirects, scope, scopes)
        restored = {name: scope.get(name) for name in names}
        return [s.assign(restored) for s in scopes] if names else scopes

    def _note_text(
        self, redirects: list[syntax.Redirect], scope: ShellState, ends: list[ShellState]
    ) -> None:
        """What a command prints into a file, as in `cat > notes.md <<EOF`."""
        if len(ends) == 1 and ends[0].output is not untold:
            for redirect in redirects:
                if redirect.operator.lstrip("&") in (">", ">>", ">|"):
                    path = absolute(self._value(redirect.target or ("",), scope), scope.cwd)
                    if not redirect.operator.endswith(">>"):
                        self.files.texts[path] = [None]
                    self.files.texts.setdefault(path, []).append(ends[0].output)

    def _call_function(
        self, arguments: list[str], scope: ShellState, stdin: Stream | None
    ) -> list[ShellState]:
        if self.fuel <= 0:
            return self.give_up(scope)
        name, *rest = arguments
        # Hidden meanwhile, so that recursion ends and `rm() { rm -i "$@"; }` reaches the program.
        body = self._functions.pop(name)
        scopes = self.run(body, scope.given(rest, SPLIT.join(rest)), stdin)
        self._functions.setdefault(name, body)
        return scopes

    def _redirect(
        self, redirects: list[syntax.Redirect], scope: ShellState, stdin: Stream | None
    ) -> Stream | None:
        """Record the files opened for writing, and give what the command will read."""
        for redirect in redirects:
            if redirect.operator.startswith("<<"):
                stdin = self._text(redirect.target, scope).translate(UNMARK).__str__
                continue
            for target in self._arguments([redirect.target], scope):
                if redirect.operator == "<":
                    stdin = untold if target.startswith("/dev/fd/") else None
                elif redirect.operator == ">&" and _DESCRIPTOR.fullmatch(target):
                    continue
                elif target and redirect.operator != "<&":
                    self.files.write(absolute(target, scope.cwd))
        return stdin

    def _arguments(self, given: Iterable[Word], scope: ShellState) -> list[str]:
        arguments: list[str] = []
        for word in given:
            head = word[0] if word else None
            # As in `export a=$b`, which is not split.
            if len(word) > 1 and arguments[:1] and self._declares(arguments[0], head):
                arguments.append(self._value(word, scope))
                continue
            text = self._text(word, scope)
            if self.fuel <= 0 and syntax.OPEN in text and syntax.OPEN + syntax.CLOSE not in text:
                text = text.replace(syntax.OPEN, UNTOLD)
            fields = words.fields(text)
            self.fuel -= (len(fields) + sum(map(len, fields)) / _CHARACTERS_PER_FUEL) / 10
            for field in fields:
                arguments += words.matches(field, scope.cwd, self.files)
        return arguments

    def _declares(self, name: str, head: syntax.Part | None) -> bool:
        program = self.shell.programs.get(name)
        if program is None or program.runs != "assign":
            return False
        return isinstance(head, str) and ASSIGNMENT.match(head) is not None

    def _value(self, word: Word, scope: ShellState) -> str:
        """An assignment's text. The items of an array stay apart."""
        if isinstance(word[-1], syntax.Array):
            return syntax.literal(word[:-1]) + SPLIT.join(self._arguments(word[-1].items, scope))
        return self._text(word, scope).translate(UNMARK)

    def _text(self, word: Word, scope: ShellState) -> str:
        """The word with its expansions done and its marks still in place."""
        return "".join([p if isinstance(p, str) else self._expand(p, scope) for p in word])

    def _expand(
        self,
        part: syntax.Variable | syntax.Substitution | syntax.Computed | syntax.Array,
        scope: ShellState,
    ) -> str:
        match part:
            case syntax.Variable(name, _, default):
                otherwise = self._expand(default, scope) if default else ""
                value = scope.get(name) or otherwise
            case syntax.Substitution(body):
                output = self._output(body, scope, None)
                value = output().rstrip("\n") if self.fuel > 0 else UNTOLD
            case syntax.Computed(inner):
                self._text(inner, scope)
                return UNTOLD
            case syntax.Array(items):
                self._arguments(items, scope)
                return UNTOLD
        if self.fuel <= 0 and len(value) > _CHARACTERS_PER_FUEL:
            return UNTOLD
        self.fuel -= len(value) / _CHARACTERS_PER_FUEL
        return value if part.quoted else words.unquoted(value)
