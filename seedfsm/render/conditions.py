"""Checked expressions, turned back into text and narrowed to one state."""

from seedfsm.spec.terms import Among, Binary, Const, Guard, Logic, Not, Performs, Ref, Term, Value

_PREFIXES = {"job": "job.", "target": "target.", "next": "next.", "next_job": "next.job."}


def wording(term: Term) -> str:
    """The term in the language of specs. A guard goes by its name."""
    match term:
        case Const(value):
            return _literal(value)
        case Ref("event", key):
            return "by" if key == "by" else "event"
        case Ref(source, key):
            return (_PREFIXES.get(source, "") + key).replace("job.id", "job")
        case Guard(name, _):
            return name
        case Not(Binary("==", left, right)):
            return f"{wording(left)} != {wording(right)}"
        case Not(Among(item, values)) if len(values) == 1:
            return f"{wording(item)} != {_literal(next(iter(values)))}"
        case Not(body):
            return f"not {_operand(body)}"
        case Logic(operator, parts):
            return f" {operator} ".join(map(_operand, parts))
        case Binary(operator, left, right):
            return f"{wording(left)} {operator} {wording(right)}"
        case Among(item, values):
            listed = ", ".join(sorted(map(_literal, values)))
            return f"{wording(item)} {f'== {listed}' if len(values) == 1 else f'in [{listed}]'}"
    assert isinstance(term, Performs)
    return f"{term.effect!r} in effects"


def given(term: Term, place: Ref, value: Value) -> Term:
    """What is left to decide once `place` is known. A guard that this touches is opened."""
    match term:
        case Among(item, values) if item == place:
            return Const(value in values)
        case Guard(_, body):
            inner = given(body, place, value)
            return term if inner == body and not isinstance(inner, Const) else inner
        case Not(body):
            inner = given(body, place, value)
            return Const(not inner.value) if isinstance(inner, Const) else Not(inner)
        case Logic(operator, parts):
            decisive, idle = Const(operator == "or"), Const(operator == "and")
            kept = tuple(p for part in parts if (p := given(part, place, value)) != idle)
            if decisive in kept:
                return decisive
            return Logic(operator, kept) if len(kept) > 1 else kept[0] if kept else idle
    return term


def _operand(term: Term) -> str:
    return f"({wording(term)})" if isinstance(term, Logic) else wording(term)


def _literal(value: Value) -> str:
    return repr(value) if isinstance(value, str) else str(value).lower()
