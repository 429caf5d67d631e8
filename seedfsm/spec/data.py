"""Data expressions: how a computed fact or a memory is worked out from open-ended data.

This file checks one against an allow-list, and puts settings and the names under `[data]` in their
places. `core/formulas.py` evaluates the result. The checker never looks inside one.
"""

import ast
from collections.abc import Collection, Iterator, Mapping

from attrs import field, frozen

from seedfsm.spec.durations import seconds
from seedfsm.spec.expressions import MAX_DEPTH, MAX_TERMS, WORDS, parse_expression
from seedfsm.spec.model import Setting
from seedfsm.spec.problems import ExpressionError, unknown

INPUTS = ("tool", "args", "result", "prompt", "now")
ITEM = "item"  # one element of a memory's `each`
RESERVED = (*INPUTS, ITEM, "memory", "settings", *WORDS)

# The least and the most arguments of each.
FUNCTIONS = {
    **dict.fromkeys(["len", "any", "all", "sum", "abs", "sorted", "set", "has"], (1, 1)),
    **dict.fromkeys(["number", "text", "json", "words", "time", "duration"], (1, 1)),
    "min": (1, 9),
    "max": (1, 9),
    "round": (1, 2),
    "zip": (2, 9),
    "default": (2, 2),
}
METHODS = {
    **dict.fromkeys(["lower", "upper", "strip", "keys", "values", "items"], (0, 0)),
    "startswith": (1, 1),
    "endswith": (1, 1),
    "count": (1, 1),
    "split": (0, 1),
    "get": (1, 2),
}
_ARITHMETIC = ast.Add | ast.Sub | ast.Mult | ast.Div


@frozen
class Formula:
    """A checked data expression. Two are equal if they are the same once names are expanded."""

    text: str = field(eq=False)  # as it was written
    expanded: str
    tree: ast.expr = field(eq=False, repr=False)
    inputs: frozenset[str] = field(eq=False)  # those of INPUTS that it reads
    memories: frozenset[str] = field(eq=False)
    otherwise: Setting | None = None  # the value of a fact that cannot be computed

    def shown(self, expanded: bool = False) -> str:
        text, value = self.expanded if expanded else self.text, self.otherwise
        written = repr(value) if isinstance(value, str) else str(value).lower()
        return text if value is None else f"{text}, or {written} if that cannot be computed"


@frozen
class Keeping:
    """One way in which a memory is filled. `on` is as written, and `events` what that means."""

    on: tuple[str, ...] = field(eq=False)
    events: frozenset[str]
    value: Formula
    key: Formula | None
    each: Formula | None
    when: Formula | None

    def formulas(self) -> list[Formula]:
        return [each for each in (self.each, self.when, self.key, self.value) if each]


@frozen
class DataScope:
    """The names that a data expression may use."""

    memories: Collection[str]
    settings: Mapping[str, Setting]
    definitions: Mapping[str, str]
    used: set[str]

    def formula(self, text: str, item: bool = False) -> Formula:
        checker = _Checker(self, iter(range(MAX_TERMS)))
        tree = checker.check(parse_expression(text), frozenset([ITEM] * item), 0)
        inputs, memories = frozenset(checker.inputs), frozenset(checker.memories)
        return Formula(" ".join(text.split()), ast.unparse(tree), tree, inputs, memories)


@frozen
class _Checker:
    """Builds a new tree from the allowed nodes alone, so nothing else can get through."""

    scope: DataScope
    allowance: Iterator[int]
    inputs: set[str] = field(factory=set)
    memories: set[str] = field(factory=set)
    expanding: list[str] = field(factory=list)

    def check(self, node: ast.expr, bound: frozenset[str], depth: int) -> ast.expr:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"nested deeper than {MAX_DEPTH} levels")
        if next(self.allowance, None) is None:
            raise ExpressionError(f"with its names expanded it has over {MAX_TERMS} terms")

        def inner(part: ast.expr) -> ast.expr:
            return self.check(part, bound, depth + 1)

        match node:
            case ast.Constant(int() as number) if number.bit_length() > 64:
                raise ExpressionError("a number is too large")
            case ast.Constant(float() as number) if float(f"{number:.15g}") != number:
                raise ExpressionError("a decimal has over 15 digits; write number('…')")
            case ast.Constant(float() as number) if number > 1e64:
                raise ExpressionError("a number is too large")
            case ast.Constant(str() | int() | float() | None as value):
                return ast.Constant(value)
            case ast.Name(name):
                return node if name in bound else self._name(name, depth)
            case ast.Attribute(ast.Name("memory"), name):
                self.memories.add(_known("memory", name, self.scope.memories))
                return node
            case ast.Attribute(ast.Name("settings"), name):
                self.scope.used.add(f"settings.{_known('setting', name, self.scope.settings)}")
                return ast.Constant(self.scope.settings[name])
            case ast.Attribute(owner, name):
                return ast.Attribute(inner(owner), name)
            case ast.Subscript(owner, ast.Slice(start, stop, None)):
                cut = ast.Slice(start and inner(start), stop and inner(stop))
                return ast.Subscript(inner(owner), cut)
            case ast.Subscript(owner, index):
                return ast.Subscript(inner(owner), inner(index))
            case ast.List(items) | ast.Tuple(items):
                return ast.List([inner(each) for each in items])
            case ast.Dict(keys, values) if all(keys):
                return ast.Dict([key and inner(key) for key in keys], [*map(inner, values)])
            case ast.UnaryOp(ast.Not() | ast.USub() as sign, operand):
                return ast.UnaryOp(sign, inner(operand))
            case ast.BoolOp(word, values):
                return ast.BoolOp(word, [inner(each) for each in values])
            case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
                return ast.BinOp(inner(left), operator, inner(right))
            case ast.Compare(left, tests, others):
                if any(isinstance(test, ast.Is | ast.IsNot) for test in tests):
                    raise ExpressionError("write `==` or `!=` in place of `is`")
                return ast.Compare(inner(left), tests, [inner(each) for each in others])
            case ast.IfExp(test, chosen, otherwise):
                return ast.IfExp(inner(test), inner(chosen), inner(otherwise))
            case ast.ListComp(element, loops) | ast.GeneratorExp(element, loops):
                return self._comprehension(element, loops, bound, depth + 1)
            case ast.Call(ast.Name("duration"), [ast.Constant(str() as text)], []):
                return ast.Constant(seconds(text))
            case ast.Call(ast.Name(name) as function, arguments, []):
                _check_call("function", name, FUNCTIONS, len(arguments))
                return ast.Call(function, [inner(each) for each in arguments])
            case ast.Call(ast.Attribute(owner, name), arguments, []):
                _check_call("method", name, METHODS, len(arguments))
                return ast.Call(ast.Attribute(inner(owner), name), [*map(inner, arguments)])
        raise ExpressionError(f"`{ast.unparse(node):.60}` is not part of the data language")

    def _name(self, name: str, depth: int) -> ast.expr:
        if name in WORDS:
            return ast.Constant(WORDS[name])
        if name in INPUTS:
            self.inputs.add(name)
            return ast.Name(name)
        if name in ("memory", "settings"):
            raise ExpressionError(f"write {name}.NAME")
        if name == ITEM:
            raise ExpressionError(f"`{ITEM}` is known only in a memory that has `each`")
        if name not in self.scope.definitions:
            raise ExpressionError(unknown("name", name, [*INPUTS, *self.scope.definitions]))
        if name in self.expanding:
            raise ExpressionError(f"data.{name} depends on itself")
        self.scope.used.add(f"data.{name}")
        self.expanding.append(name)
        tree = self.check(parse_expression(self.scope.definitions[name]), frozenset(), depth + 1)
        self.expanding.pop()
        return tree

    def _comprehension(
        self, element: ast.expr, loops: list[ast.comprehension], bound: frozenset[str], depth: int
    ) -> ast.expr:
        checked = []
        for level, loop in enumerate(loops, depth):
            source = self.check(loop.iter, bound, level)
            for name in loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]:
                if not isinstance(name, ast.Name) or loop.is_async:
                    raise ExpressionError("write `for x in …` or `for x, y in …`")
                if name.id in RESERVED and name.id != ITEM:
                    raise ExpressionError(f"the name {name.id!r} is taken")
                bound |= {name.id}
            tests = [self.check(test, bound, level) for test in loop.ifs]
            checked.append(ast.comprehension(loop.target, source, tests, 0))
        return ast.ListComp(self.check(element, bound, depth + len(loops)), checked)


def _known(kind: str, name: str, known: Collection[str]) -> str:
    if name not in known:
        raise ExpressionError(unknown(kind, name, known))
    return name


def _check_call(kind: str, name: str, known: Mapping[str, tuple[int, int]], given: int) -> None:
    least, most = known[_known(kind, name, known)]
    if not least <= given <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise ExpressionError(f"{name}() takes {wanted} argument{'s' * (most != 1)}, not {given}")
