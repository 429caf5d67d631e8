"""Turns a checked term into a function.

What is compiled is built here from the term: operators from a fixed set, and constants and keys
through `repr`. The text of a spec never reaches Python.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection

from attrs import define

from seedfsm.core.state import Record, State
from seedfsm.spec.terms import Among, Binary, Const, Guard, Logic, Not, Performs, Ref, Term, Value

NO_JOB: Record = defaultdict(lambda: None)


@define
class View:
    """All that an expression can see. Each field is one `Source` of a `Ref`."""

    state: Record
    job: Record
    facts: Record
    target: Record = NO_JOB
    next: Record = NO_JOB
    next_job: Record = NO_JOB
    event: Record = NO_JOB
    effects: Collection[str] = ()

    @classmethod
    def of(cls, state: State, facts: Record) -> View:
        return cls(state.values, state.job or NO_JOB, facts)


Function = Callable[[View], Value]


def function(term: Term) -> Function:
    compiled = _compile(source(term))
    vars(compiled)["term"] = term
    return compiled


def term_of(compiled: Function) -> Term:
    """A term that `function` compiles to this. The review page runs the same plan from these."""
    term: Term = vars(compiled)["term"]
    return term


@functools.lru_cache(maxsize=4096)
def _compile(code: str) -> Function:
    compiled: Function = eval(f"lambda view: {code}", {"__builtins__": {}})
    return compiled


def source(term: Term) -> str:
    """The term as a Python expression over `view`."""
    match term:
        case Const(value):
            return repr(value)
        case Ref(origin, key):
            return f"view.{origin}[{key!r}]"
        case Guard(_, body):
            return source(body)
        case Not(body):
            return f"(not {source(body)})"
        case Logic(operator, parts):
            return "(" + f" {operator} ".join(map(source, parts)) + ")"
        case Among(item, values):
            return f"({source(item)} in {{{', '.join(sorted(map(repr, values)))}}})"
        case Binary("==", left, right):
            return f"({source(left)} == {source(right)})"
        case Binary(operator, left, right):
            return f"(({source(left)} or 0) {operator} ({source(right)} or 0))"
    assert isinstance(term, Performs)
    return f"({term.effect!r} in view.effects)"
