"""What the agent may and may not do, in sentences made from the spec."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from attrs import evolve, frozen

from seedfsm.check import verify
from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State, initial_state
from seedfsm.core.step import Step, step
from seedfsm.engine.routes import route
from seedfsm.render.conditions import FALSE, TRUE, approvals, given, obstacles, requirement
from seedfsm.render.domain import Chapter, Deed, part
from seedfsm.render.prose import (
    Passage,
    approvers,
    budgets,
    conditional,
    fact_in_words,
    kept_from,
    label,
    limits,
    plain,
    sentence,
    series,
)
from seedfsm.render.reasons import says, voiced
from seedfsm.render.tables import approving_answers, is_barred
from seedfsm.spec.model import Examples
from seedfsm.spec.resolved import BACK, EventType, Invariant, Spec
from seedfsm.spec.terms import Among, Const, Logic, Not, Ref, Term, walk

Answer = Literal["allowed", "at times", "on approval", "never"]
Way = tuple[tuple[str, str], ...]  # events, each with the facts that it needs, in words
MAX_WAYS = 3
MAX_TRIED = 2000  # combinations of facts, for one event


@frozen
class Ruling:
    """What the spec says of a deed. `ways` lead from the start to where it is allowed."""

    deed: Deed
    answer: Answer
    sentences: tuple[str, ...]
    voice: str = ""
    ways: tuple[Way, ...] = ()
    interlocks: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()


Rulings = Sequence[tuple[Chapter, Sequence[Ruling]]]


def _chapters(spec: Spec) -> Iterator[Chapter]:
    """Every event that the agent raises or asks for is a deed of some chapter."""
    own = list(part(spec).chapters(spec))
    taken = {deed.event for chapter in own for deed in chapter.deeds}
    events = [event for event in spec.events.values() if event.name not in taken]

    def chapter(heading: str, introduction: str, *kinds: tuple[str, str]) -> Chapter:
        deeds = (_deed(spec, event) for event in events if (event.kind, event.by) in kinds)
        return Chapter(heading, introduction, tuple(deeds))

    every = [
        *own[:1],
        chapter("Tools", "", ("call", "agent")),
        chapter(
            "What only the operator can grant",
            "The operator is the person in charge. The agent can ask, but cannot answer.",
            ("question", "operator"),
            ("trigger", "operator"),
        ),
        *own[1:],
        chapter("Other permits", "", ("permit", "agent"), ("permit", "system")),
        chapter("Moves that the agent makes by itself", "", ("trigger", "agent")),
    ]
    return (each for each in every if each.deeds)


def _deed(spec: Spec, event: EventType) -> Deed:
    if event.kind == "call":
        tool, *groups = (key.partition(".")[2] for key in event.row_keys[:-1])
        title = "Call any other tool" if tool == "other" else f"Call {tool}"
        return Deed(title, event.name, covers={"In the groups": tuple(groups)})
    name = label(spec, event.name)
    return Deed(f"{name}: {event.description}" if event.description else name, event.name)


def rulings(spec: Spec) -> Rulings:
    found = [(each, [_ruling(spec, deed) for deed in each.deeds]) for each in _chapters(spec)]
    open_ = [each.deed for _, own in found for each in own if each.answer != "never"]
    safe = _needing_the_operator(spec, [deed for deed in open_ if deed.guarded])

    def marked(each: Ruling) -> Ruling:
        if each.deed not in safe:
            return each
        proved = "It cannot happen before the operator has approved a request."
        return evolve(each, answer="on approval", sentences=(*each.sentences, proved))

    return [(chapter, list(map(marked, own))) for chapter, own in found]


def _needing_the_operator(spec: Spec, deeds: Sequence[Deed]) -> list[Deed]:
    """The deeds that provably never come before a step of the operator's.

    The spec's own invariants cannot be relied on for this, since its author may have dropped them.
    """
    by_operator = Among(Ref("event", "by"), frozenset(["operator"]))
    invariants = {}
    for number, deed in enumerate(deed for deed in deeds if deed.event in spec.events):
        flags = ((Ref("facts", name), holds) for name, holds in _flags(deed).items())
        is_it = Among(Ref("event", "name"), frozenset([deed.event]))
        when = Logic("and", (is_it, *(flag if holds else Not(flag) for flag, holds in flags)))
        invariants[Invariant(str(number), "after", when, by_operator, False, "", "")] = deed
    if not invariants:
        return []
    checked = verify(evolve(spec, invariants=tuple(invariants), examples=Examples()))
    failed = {each.invariant for each in checked.violations}
    return [
        deed for each, deed in invariants.items() if checked.complete and each.name not in failed
    ]


def _flags(deed: Deed) -> dict[str, bool]:
    return {name: value for name, value in deed.facts.items() if isinstance(value, bool)}


def _ways(spec: Spec, deed: Deed) -> Iterator[Way]:
    """The shortest way. For a guarded deed, also those that begin with another approval."""
    start, without = beginning(spec), list[str]()
    # A guarded file has a name and an owner, which the moves on the way must agree on.
    names = names_in(spec, start) if deed.guarded else {}
    facts = {fact: names[t.kind][-1] for fact, t in spec.facts.items() if t.kind in names}
    while found := route(spec, start, deed.event, facts | {**deed.facts}, without=without):
        way = tuple(offer.event for offer in found)
        has_calls = any(spec.events[event].kind == "call" for event in way)
        whole = _with_results(spec, start, way, deed) if has_calls else None
        yield whole or tuple((event, "") for event in way)
        without += [event for event in way if spec.events[event].by == "operator"][:1]
        if not deed.guarded or not set(without) & set(way) or len(without) == MAX_WAYS:
            return


def _with_results(spec: Spec, state: State, moves: Sequence[str], deed: Deed) -> Way | None:
    """The moves, and after each call the result that it must have for the deed to be allowed.

    None if they do not lead there by themselves, as when work has to end between two of them.
    """
    if not moves:
        return () if any(each.accepted for each in _steps(spec, state, deed)) else None
    move, *later = moves
    for after in _distinct(_steps(spec, state, Deed("", move))):
        if (rest := _with_results(spec, after, later, deed)) is not None:
            return ((move, ""), *rest)
        if spec.events[move].kind != "call":
            continue
        result = f"result.{move.removeprefix('call.')}"
        seen = [after]
        for facts, ended in _tried(spec, after, Deed("", result)):
            if ended.state in seen:
                continue
            seen.append(ended.state)
            if (rest := _with_results(spec, ended.state, later, deed)) is not None:
                needed = series(fact_in_words(spec, *each) for each in facts.items())
                return ((move, ""), (result, needed), *rest)
    return None


def _distinct(steps: Iterable[Step]) -> list[State]:
    states: list[State] = []
    for each in steps:
        if each.accepted and each.state not in states:
            states.append(each.state)
    return states


def _ruling(spec: Spec, deed: Deed) -> Ruling:
    if (event := spec.events.get(deed.event)) is None:
        return Ruling(deed, "allowed", ("The spec has no rule for it.",))
    known: dict[Ref, Term] = {Ref("facts", k): Const(v) for k, v in _flags(deed).items()}
    needed, interlocks = given(requirement(spec, event), known), list(obstacles(spec, event, known))
    if needed == FALSE or is_barred(interlocks):
        barring = tuple(each.name for each in interlocks if is_barred([each]))
        return Ruling(deed, "never", (), _voice(spec, event, deed), interlocks=barring)

    waits = list(approvals(spec, event))
    sentences = [] if needed == TRUE else [sentence(f"only if {plain(spec, needed)}")]
    for each in waits:
        when = "it" if each.when == TRUE else f"if {plain(spec, each.when)}, it"
        sentences.append(sentence(f"{when} needs the approval “{each.name}”, by {approvers(each)}"))
    if question := spec.document.questions.get(event.name):
        answers = series((f"“{each}”" for each in approving_answers(spec, event.name)), "or")
        floor = f" in {question.min_words} words or more" * bool(question.min_words)
        sentences.append(f"The agent asks{floor}, and the operator answers {answers}.")
    terms = [needed, *(each.when for each in waits), *(each.when for each in interlocks)]
    read = (each.key for term in terms for each in walk(term) if isinstance(each, Ref))
    answer: Answer = "at times" if sentences else "allowed"
    if event.by == "operator" or any(each.when == TRUE for each in waits):
        answer = "on approval"
    elif _refusal(spec, event, deed):
        answer = "at times"
    return Ruling(
        deed,
        answer,
        tuple(sentences),
        "" if answer == "allowed" else _voice(spec, event, deed),
        () if event.kind == "trigger" else tuple(_ways(spec, deed)),  # the diagrams show those
        tuple(each.name for each in interlocks),
        tuple(dict.fromkeys(fact for fact in read if fact in spec.computed)),
    )


def beginning(spec: Spec) -> State:
    """Where the agent first acts: at the start, after the user's first prompt."""
    start = initial_state(spec)
    if "human_prompt" not in spec.events:
        return start
    return next(
        (s.state for s in _steps(spec, start, Deed("", "human_prompt")) if s.accepted), start
    )


def _steps(spec: Spec, state: State, deed: Deed) -> Iterator[Step]:
    return (result for _, result in _tried(spec, state, deed))


def _tried(spec: Spec, state: State, deed: Deed) -> Iterator[tuple[Record, Step]]:
    choices = domains(spec, names_in(spec, state))
    tried = branches(lambda facts: step(spec, state, deed.event, facts), choices, deed.facts)
    return itertools.islice(tried, MAX_TRIED)


def _refusal(spec: Spec, event: EventType, deed: Deed) -> Refusal | None:
    """What refuses the deed at the beginning, if nothing lets it through there."""
    refusals = [each.refusal for each in _steps(spec, beginning(spec), deed)]
    return refusals[-1] if all(refusals) and event.target != "arg" else None


def _voice(spec: Spec, event: EventType, deed: Deed) -> str:
    first = Refusal("guard", event.checks[0].name) if event.checks else None
    refusal = _refusal(spec, event, deed) or first
    said = says(spec, event.name, refusal) if refusal else ""
    fallback = spec.voice.refusals.get("default")
    return "" if fallback and said == voiced(spec, fallback.why, event.name) else said


def provisions(spec: Spec) -> dict[str, Mapping[str, str | Passage]]:
    """The rules that span several deeds: under each heading, a sentence for each name."""
    document = spec.document
    return {
        "Interlocks: exceptions to all of the above": dict(_interlocks(spec)),
        "Approvals of one call": {
            name: f"{sentence(each.description) if each.description else ''} "
            + sentence(f"a call waits for a yes from {approvers(each)} if {plain(spec, each.when)}")
            + " The approval is for its exact arguments, once."
            + f" It expires after {document.approvals[name].expires}." * bool(each.expires)
            for name, each in spec.approvals.items()
        },
        "Budgets": dict(_budgets(spec)),
        "What happens with time": _timers(spec),
        "What is remembered": {
            name: " ".join(
                f"On {series(each.on, 'or')}, it keeps {kept_from(each)}." for each in ways
            )
            for name, ways in document.memory.items()
        },
    }


def _interlocks(spec: Spec) -> Iterator[tuple[str, Passage]]:
    for each in spec.interlocks:
        description = spec.document.interlocks[each.name].description
        outcome = f"seedfsm fires {each.first} first" if each.first else "An event is refused"
        rule = conditional(spec, outcome, each.when)
        yield each.name, evolve(rule, text=f"{description} {rule.text}")


def _budgets(spec: Spec) -> Iterator[tuple[str, str]]:
    for key, type_ in budgets(spec.machines.values()).items():
        setters = dict.fromkeys(
            f"{label(spec, row.trigger)} ({row.table.set})"
            for row in spec.rows()
            if any(each.place.key == key for each in row.assignments)
        )
        changed = f" It is changed by {series(setters)}." * bool(setters)
        yield key, f"It runs from {limits(type_)} and starts at {type_.start}.{changed}"


def _timers(spec: Spec) -> dict[str, str]:
    said: dict[str, str] = defaultdict(str)
    for row in (row for row in spec.rows() if row.after):
        table = row.table
        moves = {None: "stays there", BACK: "goes back"}.get(table.to, f"goes to {table.to}")
        text = f"after {table.after} in {series(table.from_, 'or')}, {row.machine} {moves}"
        text += f" and sets {table.set}" * bool(table.set)
        if row.checks:
            text += f", if {plain(spec, Logic('and', tuple(c.test for c in row.checks)))}"
        said[row.trigger] += f" {sentence(text)}"
    return said
