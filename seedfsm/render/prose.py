"""Conditions, events and invariants in everyday words."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePath

from attrs import field, frozen

from seedfsm.core.text import one_line, word
from seedfsm.render.conditions import events_of, simplified, wording
from seedfsm.render.domain import part
from seedfsm.spec.expressions import Type
from seedfsm.spec.model import MemoryTable, StateNode
from seedfsm.spec.resolved import Approval, EventType, Invariant, Machine, Spec
from seedfsm.spec.terms import Among, Binary, Const, Logic, Not, Performs, Ref, Term, Value

_ACTORS = {"agent": "the agent", "operator": "the operator", "system": "seedfsm"}
_OWNERS = {"job": "the job's ", "target": "that job's ", "next_job": "the job's "}
_COMPARISONS = {  # as it stands, and negated
    "==": ("is", "is not"),
    "<": ("is below", "is at least"),
    "<=": ("is at most", "is above"),
    ">": ("is above", "is at most"),
    ">=": ("is at least", "is below"),
}
_QUANTIFIERS = {"and": "all of these hold", "or": "one of these holds"}
_SUBAGENT = {"subagent": ("a subagent acts", "no subagent acts")}
_LONG = 160  # characters, past which a condition is set as a list


@frozen
class Passage:
    """Sentences, and after them lists, each under a few words."""

    text: str
    lists: Mapping[str, tuple[str | Passage, ...]] = field(factory=dict)


def series(items: Iterable[str], conjunction: str = "and") -> str:
    *first, last = [*items] or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def spaced(name: str) -> str:
    return name.replace("_", " ")


def sentence(text: str) -> str:
    text = " ".join(text.split())
    return text[:1].upper() + text[1:] + "." * (text[-1:] not in ".!?")


def short_name(spec: Spec) -> str:
    """A page is passed on, so it leaves out where its author keeps the spec."""
    return "/".join(PurePath(spec.name).parts[-2:])


def label(spec: Spec, event: str) -> str:
    """The one name by which diagrams, buttons and traces show an event."""
    question = spec.document.questions.get(event)
    return one_line(question.prefix if question else event)


def phrases(spec: Spec) -> dict[str, tuple[str, str]]:
    approved = {
        each.fact: (f"it has the approval {name}", f"it lacks the approval {name}")
        for name, each in spec.approvals.items()
    }
    return {**_SUBAGENT, **approved, **part(spec).PHRASES}


def fact_in_words(spec: Spec, name: str, value: Value) -> str:
    if not isinstance(value, bool):
        return f"{name}={word(value)}"
    return phrases(spec).get(name, (name, f"not {name}"))[not value]


def approvers(approval: Approval) -> str:
    people = "one person" if approval.people == 1 else f"{approval.people} different people"
    return people + (f" with the role {approval.role}" if approval.role else "")


def budgets(machines: Iterable[Machine]) -> dict[str, Type]:
    return {
        key: t for machine in machines for key, t in machine.variables.items() if t.kind == "int"
    }


def limits(type_: Type) -> str:
    if type_.kind == "int":
        return f"{type_.low} to {type_.high}"
    return series(type_.choices, "or") or type_.kind


def kept_from(table: MemoryTable) -> str:
    clauses = {
        "": table.value,
        " under ": table.key,
        ", for each item of ": table.each,
        ", if ": table.if_,
    }
    return "".join(words + text for words, text in clauses.items() if text)


def plain(spec: Spec, term: Term, holds: bool = True) -> str:
    """That the term holds, or that it does not. Guards are opened, since a name can mislead."""
    return _clause(spec, simplified(term, holds), outermost=True)


def conditional(spec: Spec, outcome: str, term: Term) -> Passage:
    """That the outcome follows if the term holds: one sentence, or lists if that would be long."""
    term, said = simplified(term), plain(spec, term)
    if len(said) <= _LONG or not isinstance(term, Logic):
        return Passage(f"{outcome} if {said}.")
    # `not a or not b` is easier to read as an exception, `a and b`.
    exceptions = [each for each in term.parts if term.operator == "and" and _is_exception(each)]
    if not (kept := [each for each in term.parts if each not in exceptions]):
        kept, exceptions = exceptions, []
    lists = {
        f"{outcome} if {_QUANTIFIERS[term.operator]}": tuple(_item(spec, each) for each in kept),
        "Unless one of these holds": tuple(plain(spec, each, False) for each in exceptions),
    }
    return Passage("", lists)


def _is_exception(term: Term) -> bool:
    return (
        isinstance(term, Logic)
        and any(isinstance(each, Not) for each in term.parts)
        and not any(isinstance(each, Logic) for each in term.parts)
    )


def _item(spec: Spec, term: Term) -> str | Passage:
    if isinstance(term, Logic) and any(isinstance(each, Logic) for each in term.parts):
        items = tuple(_item(spec, each) for each in term.parts)
        return Passage("", {_QUANTIFIERS[term.operator]: items})
    return _clause(spec, term, outermost=True)


def _clause(spec: Spec, term: Term, outermost: bool = False) -> str:
    if isinstance(term, Const):
        return "always" if term.value else "never"
    if not isinstance(term, Logic):
        test, holds = (term.body, False) if isinstance(term, Not) else (term, True)
        phrase = phrases(spec).get(wording(test))
        return phrase[not holds] if phrase else _test(spec, test, holds)
    nested = [isinstance(part, Logic) for part in term.parts]
    clauses = [_clause(spec, part) for part in term.parts]
    if outermost and any(nested):
        return f"; {term.operator} ".join(clauses)
    clauses = [f"({each})" if inner else each for each, inner in zip(clauses, nested, strict=True)]
    if term.operator == "and":
        return series(clauses)
    return "either " * (not outermost) + ", or ".join(clauses)


def _test(spec: Spec, term: Term, holds: bool) -> str:
    no = "" if holds else "not "
    match term:
        case Among(Ref("event", "by"), actors):
            who = series((_ACTORS[str(by)] for by in sorted(actors, key=str)), "or")
            return f"it is {no}{who} who acts"
        case Among(Ref("event", _), events):
            return f"the event {_is_among(_events(spec, events), holds)}"
        case Among(Ref(_, key) as place, leaves) if key in spec.machines:
            return f"{_noun(place)} {_is_among(_states(spec.machines[key], leaves), holds)}"
        case Among(item, values):
            return f"{_noun(item)} {_is_among(sorted(map(word, values)), holds)}"
        case Binary("==", Ref("job", "id"), Const(None)):
            return "no job is focused" if holds else "a job is focused"
        case Binary("==", Ref("next" | "next_job", key), Ref("state" | "job", same) as now) if (
            key == same
        ):
            return f"{_noun(now)} {'stays the same' if holds else 'changes'}"
        case Binary(operator, left, right):
            one, other = (part(spec).NOUNS.get(each, each) for each in map(_noun, (left, right)))
            return f"{one} {_COMPARISONS[operator][not holds]} {other}"
        case Performs(effect):
            return f"the step does {no}{effect}"
    return f"{_noun(term)} {'holds' if holds else 'does not hold'}"


def _is_among(names: Iterable[str], holds: bool) -> str:
    first, *others = [*names] or ["nothing"]
    if len(others) > 1 and not holds:
        return f"is none of {series([first, *others], 'or')}"
    if others and not holds:
        return f"is neither {series([first, *others], 'nor')}"
    return f"is {'' if holds else 'not '}{series([first, *others], 'or')}"


def _noun(term: Term) -> str:
    if not isinstance(term, Ref):
        return wording(term)
    name = "the focused job" if term.key == "id" else _OWNERS.get(term.source, "") + term.key
    return name + " afterwards" * term.source.startswith("next")


def _states(machine: Machine, leaves: Collection[Value]) -> Iterator[str]:
    """A parent stands for its leaves."""

    def covering(nodes: Iterable[StateNode]) -> Iterator[str]:
        for node in nodes:
            whole = all(leaf in leaves for leaf in machine.within[node.name])
            yield from [node.name] if whole else covering(node.children)

    return covering(machine.table.states)


def _events(spec: Spec, names: Collection[Value]) -> Iterable[str]:
    """A kind of event or a group of tools, such as every call, stands for its members."""

    def shown(event: EventType) -> str:
        kind, dot, _ = event.name.partition(".")
        if dot and all(each in names for each in spec.events if each.startswith(f"{kind}.")):
            return f"any {kind}"
        groups = (
            key for key in event.row_keys[1:] if all(e.name in names for e in events_of(spec, key))
        )
        return next(groups, label(spec, event.name))

    return dict.fromkeys(shown(event) for name, event in spec.events.items() if name in names)


def promise(spec: Spec, invariant: Invariant) -> str:
    """What an invariant says, made from its formula."""
    when, then = plain(spec, invariant.when), plain(spec, invariant.then)
    said = {
        "always": f"at all times, {then}",
        "initially": f"at the start, {then}",
        "can_reach": f"from every state there is a way to one where {then}",
        "step": f"whenever {when}: {then}",
        "never_refused": f"nothing is refused when {plain(spec, invariant.then, False)}",
        "after": f"a step where {when} never comes before one where {then}",
        "between": f"between two steps where {when}, there is one where {then}",
    }[invariant.kind]
    return sentence("for each job, " * invariant.each_job + said)
