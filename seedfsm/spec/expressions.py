"""Text to `Term`, through `ast` and an allow-list.

The rules about types are what make a finite search a proof. Text is never compared. A count is
compared only with constants, so a few values stand for all. A name is compared only with names of
its kind, so any two are interchangeable. An int has a range, and every value in it is tried. No
guard can read a counter, so its value never changes what happens.
"""

import ast
import re
import warnings
from collections.abc import Mapping

from attrs import evolve, field, frozen

from seedfsm.spec.problems import ExpressionError, unknown
from seedfsm.spec.terms import (
    Among,
    Assignment,
    Binary,
    Const,
    Guard,
    Logic,
    Not,
    Performs,
    Ref,
    Term,
    Value,
    operands,
)

MAX_LENGTH = 4000
MAX_DEPTH = 40
MAX_TERMS = 2000  # with guards expanded

USE_AN_INT = "to test its value, declare it as { int = [LOW, HIGH] }"
NAME_KINDS = ("session", "plugin", "file", "name")
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_SPACING = re.compile(rf"({_QUOTED.pattern})|\s{{2,}}|[^\S ]")  # spaces inside quotes are kept
_NUMBERS = {"number", "int", "count", "counter"}
_ORDER = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
WORDS: Mapping[str, Value] = {"true": True, "false": False, "none": None}


@frozen
class Type:
    """`choices` maps each name of an enumeration to the values that it stands for."""

    kind: str
    choices: Mapping[str, frozenset[str]] = field(factory=dict)
    optional: bool = False
    low: int = 0  # of an int
    high: int = 0

    @property
    def start(self) -> Value:
        """What a variable of this type holds at first."""
        if self.kind in ("int", "counter"):
            return 0 if self.low <= 0 <= self.high else self.low
        return False if self.kind == "bool" else None


BOOL, NUMBER = Type("bool"), Type("number")
Typed = tuple[Term, Type]


def constant(value: Value) -> Typed:
    kind = {bool: "bool", int: "number", str: "literal"}.get(type(value), "none")
    return Const(value), Type(kind)


@frozen
class Scope:
    """The names that an expression may use where it stands."""

    names: Mapping[str, Typed]
    guards: Mapping[str, str] = field(factory=dict)
    effects: frozenset[str] | None = None
    counters: bool = False
    used: set[str] = field(factory=set)
    _expanded: dict[str, Term | None] = field(factory=dict, init=False)

    def condition(self, text: str, depth: int = 0) -> Term:
        term = self._condition(parse_expression(text), depth)
        _check_size(term)
        return term

    def value(self, text: str) -> Term:
        return self._typed(parse_expression(text), 0)[0]

    def assignments(self, text: str, writable: frozenset[Ref]) -> tuple[Assignment, ...]:
        return tuple(self._assignment(statement, writable) for statement in _statements(text))

    def _assignment(self, statement: ast.stmt, writable: frozenset[Ref]) -> Assignment:
        match statement:
            case ast.Assign([left], right):
                pass
            case ast.AugAssign(left, operator, change):
                right = ast.BinOp(left, operator, change)
            case _:
                raise ExpressionError("expected assignments, such as `lock.warned = true`")
        counting = evolve(self, counters=True)
        place, wanted = counting._typed(left, 0)
        if not isinstance(place, Ref) or place not in writable:
            raise ExpressionError(f"{ast.unparse(left)} is not a variable")
        value, given = (counting if wanted.kind == "counter" else self)._typed(right, 0)
        if isinstance(value, Const) and given.kind == "literal" and wanted.choices:
            _members(value, wanted)
        elif wanted.kind == "int" and given.kind in ("int", "number"):
            if isinstance(value, Ref) and value.source in ("job", "target"):
                value = Binary("+", value, Const(0))  # with no job it is none, which counts as 0
        elif (wanted.kind, given.kind) not in {("counter", "number"), ("text", "literal")}:
            nullable = wanted.kind not in ("bool", "int", "counter")
            if evolve(given, optional=False) != wanted and not (nullable and given.kind == "none"):
                raise ExpressionError(f"{ast.unparse(left)} holds {wanted.kind}, not {given.kind}")
        return Assignment(Ref("state", "job") if place == Ref("job", "id") else place, value)

    def _condition(self, node: ast.expr, depth: int) -> Term:
        term, type_ = self._typed(node, depth)
        if type_.kind != "bool":
            raise ExpressionError(f"{ast.unparse(node)} is not true or false; compare it")
        return term

    def _typed(self, node: ast.expr, depth: int) -> Typed:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"nested deeper than {MAX_DEPTH} levels")
        depth += 1
        match node:
            case ast.Constant(int() as number) if number.bit_length() > 64:
                raise ExpressionError("a number is too large")
            case ast.Constant(str() | int() as value):
                return constant(value)
            case ast.Name() | ast.Attribute():
                return self._name(_dotted(node), depth)
            case ast.UnaryOp(ast.Not(), operand):
                return Not(self._condition(operand, depth)), BOOL
            case ast.UnaryOp(ast.USub(), operand):
                return _sum(constant(0), ast.Sub(), self._typed(operand, depth))
            case ast.BoolOp(operator, values):
                parts = tuple(self._condition(value, depth) for value in values)
                return Logic("and" if isinstance(operator, ast.And) else "or", parts), BOOL
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return _sum(self._typed(left, depth), sign, self._typed(right, depth))
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [right]):
                term = self._membership(left, right, depth)
                return (term if isinstance(test, ast.In) else Not(term)), BOOL
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [right]):
                term = _equality(self._typed(left, depth), self._typed(right, depth))
                return (term if isinstance(test, ast.Eq) else Not(term)), BOOL
            case ast.Compare(left, [test], [right]) if type(test) in _ORDER:
                sides = self._typed(left, depth), self._typed(right, depth)
                return _numeric(_ORDER[type(test)], *sides), BOOL
        raise ExpressionError(f"{type(node).__name__} is not part of the expression language")

    def _name(self, name: str, depth: int) -> Typed:
        self.used.add(name)
        if name in WORDS:
            return constant(WORDS[name])
        if name in self.guards:
            return self._guard(name, depth), BOOL
        if name not in self.names:
            raise ExpressionError(unknown("name", name, [*self.names, *self.guards, *WORDS]))
        if self.names[name][1].kind == "counter" and not self.counters:
            raise ExpressionError(
                f"{name} is a counter, which only invariants may test; {USE_AN_INT}"
            )
        return self.names[name]

    def _guard(self, name: str, depth: int) -> Term:
        if name not in self._expanded:
            self._expanded[name] = None
            try:
                self._expanded[name] = Guard(name, self.condition(self.guards[name], depth))
            except ExpressionError:
                del self._expanded[name]
                raise
        if (term := self._expanded[name]) is None:
            raise ExpressionError(f"guard {name!r} depends on itself")
        return term

    def _membership(self, left: ast.expr, right: ast.expr, depth: int) -> Term:
        match left, right:
            case ast.Constant(str() as name), ast.Name("effects") if self.effects is not None:
                if name not in self.effects:
                    raise ExpressionError(unknown("effect", name, self.effects))
                return Performs(name)
            case _, ast.List(items):
                item = self._typed(left, depth)
                tests = [_equality(item, self._typed(each, depth)) for each in items]
                sets = [test.values for test in tests if isinstance(test, Among)]
                if len(sets) == len(tests):
                    return Among(item[0], frozenset().union(*sets))
                return Logic("or", tuple(tests))
        raise ExpressionError("`in` needs a list, such as `phase in ['plan', 'verify']`")


def _check_size(term: Term) -> None:
    """A guard is parsed once, so only the finished term shows how large its uses have made it."""
    level, count = [term], 0
    for _ in range(MAX_DEPTH + 1):
        if (count := count + len(level)) > MAX_TERMS:
            raise ExpressionError(f"with its guards expanded it has over {MAX_TERMS} terms")
        if not (level := [part for each in level for part in operands(each)]):
            return
    raise ExpressionError(f"nested deeper than {MAX_DEPTH} levels")


def _statements(text: str) -> list[ast.stmt]:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"longer than {MAX_LENGTH} characters")
    if "#" in _QUOTED.sub("", text):  # lines are joined, so it would swallow all that follow
        raise ExpressionError("an expression cannot hold a comment; put it outside the quotes")
    one_line = _SPACING.sub(lambda found: found[1] or " ", text).replace("\n", " ").strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(one_line).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ExpressionError(f"cannot be parsed: {getattr(error, 'msg', error)}") from None


def parse_expression(text: str) -> ast.expr:
    match _statements(text):
        case [ast.Expr(node)]:
            return node
    raise ExpressionError("expected one expression")


def _dotted(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        raise ExpressionError("only a name can stand before a dot")
    return ".".join([node.id, *reversed(parts)])


def _members(literal: Const, type_: Type) -> frozenset[Value]:
    if literal.value not in type_.choices:
        raise ExpressionError(unknown(type_.kind, str(literal.value), type_.choices))
    return type_.choices[str(literal.value)]


def _equality(first: Typed, second: Typed) -> Term:
    if isinstance(first[0], Const):
        first, second = second, first
    (left, ours), (right, theirs) = first, second
    if ours.kind == "text":
        raise ExpressionError("text is stored, never compared")
    if ours.kind in _NUMBERS:
        return _numeric("==", first, second)
    if isinstance(right, Const) and theirs.kind == "literal" and ours.choices:
        return Among(left, _members(right, ours))
    if theirs.kind == "literal" and ours.kind in NAME_KINDS:
        raise ExpressionError("names are interchangeable; test a fact of layout.families instead")
    if ours.kind != theirs.kind and theirs.kind != "none":
        raise ExpressionError(f"cannot compare {ours.kind} with {theirs.kind}")
    return Binary("==", left, right)


def _numeric(operator: str, first: Typed, second: Typed) -> Term:
    kinds = {first[1].kind, second[1].kind}
    if not kinds <= _NUMBERS:
        raise ExpressionError(f"`{operator}` needs numbers, not {min(kinds - _NUMBERS)}")
    if "count" in kinds and "number" not in kinds:
        raise ExpressionError("a count is compared only with numbers and settings")
    return Binary(operator, first[0], second[0])


def _sum(first: Typed, sign: ast.operator, second: Typed) -> Typed:
    adding = isinstance(sign, ast.Add)
    match first[0], second[0]:
        case Const(int() as left), Const(int() as right) if first[1] == second[1] == NUMBER:
            return constant(left + right if adding else left - right)
    kinds = {first[1].kind, second[1].kind} - {"number"}
    if kinds not in ({"int"}, {"counter"}):
        raise ExpressionError("`+` and `-` work on numbers and settings, with ints or counters")
    return Binary("+" if adding else "-", first[0], second[0]), Type(kinds.pop())
