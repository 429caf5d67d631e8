"""From a failure among packed states to a violation that a person can read and replay."""

from collections.abc import Callable, Iterable, Iterator

from attrs import frozen

from seedfsm.check.judge import OF_ORDER, Failure
from seedfsm.check.model import Action, Model
from seedfsm.check.probe import GUESS
from seedfsm.check.report import OVERLAP, RANGE, TraceStep, Violation
from seedfsm.check.space import Census, Space, earliest
from seedfsm.core.state import Record, initial_state
from seedfsm.spec.resolved import Invariant
lazy from seedfsm.check.reach import relies_on_luck

Test = Callable[[Census], Iterable[Failure]]
Route = tuple[tuple[Action, Record], ...]  # steps from the start, each with its facts
FAULTS = ("overlap", "range")  # refusals that are the spec's own fault


@frozen
class Story:
    """`guessed` says that the failure rests on how large some counter is."""

    trace: tuple[TraceStep, ...]
    guessed: bool


def faults(kind: str) -> Test:
    def failures(census: Census) -> Iterator[Failure]:
        for action, outcomes in census.outcomes.items():
            for outcome, states in outcomes.items():
                if (fault := outcome.refusal or outcome.flaw) and fault.kind == kind:
                    yield Failure(states, action, outcome.facts)

    return failures


def shortest(tests: Iterable[tuple[Space, Test]]) -> Story | None:
    stories = [
        told(space.model, _route(space, failure, test))
        for space, test in tests
        if (failure := min(test(space), key=lambda each: earliest(each.states), default=None))
    ]
    return min(stories, key=lambda each: len(each.trace), default=None)


def _route(space: Space, failure: Failure, test: Test) -> Route:
    """Symmetry renames as it goes, so the path is walked again with names that stay the same."""
    model, here, route = space.model, 0, []
    for code in space.path(failure.states):
        action, facts, here = next(w for w in model.ways(here) if space.canonical(w[2]) == code)
        route.append((action, facts))
    if failure.action is not None:
        last = next(iter(test(Census(model, [here]))))
        assert last.action is not None and last.facts is not None
        route.append((last.action, last.facts))
    return tuple(route)


def told(model: Model, route: Route) -> Story:
    """The steps as the whole spec takes them, with every machine's state."""
    state, trace = initial_state(model.spec), []
    for action, facts in route:
        real = {name: value for name, value in facts.items() if not name.startswith(GUESS)}
        trace.append(model.take(state, action.event.name, real, action.job))
        state = trace[-1].state
    return Story(tuple(trace), any(name.startswith(GUESS) for _, each in route for name in each))


def fault_found(kind: str, story: Story) -> Violation:
    event = story.trace[-1].event
    if kind == "overlap":
        rule = f"a machine has several enabled rows for {event}, so it takes none"
        return Violation(OVERLAP, kind, rule, trace=story.trace)
    rule = f"{event} can take a variable out of its range"
    return Violation(RANGE, kind, rule, "", story.trace, "Guard the row, or widen the range.")


def invariant_broken(model: Model, invariant: Invariant, story: Story) -> Violation:
    about = invariant.name, invariant.kind, invariant.text, invariant.description
    notes = _note(model, invariant, story), _of_missing(model, story)
    return Violation(*about, story.trace, " ".join(filter(None, notes)))


def _note(model: Model, invariant: Invariant, story: Story) -> str:
    if story.guessed:
        return (
            "Whether it holds here depends on how large a counter is, which cannot be proved."
            " Make the variable `{ int = [LOW, HIGH] }`, or leave this step out of `when`."
        )
    if invariant.kind == "can_reach":
        luck = " A result counts only just after its call, and a timeout only if no other can"
        luck += " come first and lead elsewhere."
        return "From here no path leads to such a state." + luck * relies_on_luck(model)
    if invariant.kind == "never_refused" and (first := story.trace[-1].result.first):
        return f"After {first} the event is judged again, and can be refused."
    if invariant.kind in OF_ORDER:
        since = "before the last" if invariant.kind == "after" else "between the two of `when`"
        return f"`{invariant.kind}` holds of no step {since}."
    return ""


def _of_missing(model: Model, story: Story) -> str:
    """Nothing else in a trace says what a missing fact does, or what to do about it."""
    for each in story.trace:
        for fact in each.missing if each.result.accepted else ():
            cure = "Give it `otherwise = VALUE`, or move the machine to a safe state on the call."
            if fact not in model.spec.computed:
                cure = "Move the machine to a safe state on the call."
            return f"A machine stays when a result lacks {fact}, which could be anything. {cure}"
    return ""
