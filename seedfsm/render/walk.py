"""Every step that a reader of the review page can take, worked out beforehand."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from attrs import frozen

from seedfsm.check.bounds import Bounds
from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.verification import explore
from seedfsm.core.text import pairs
from seedfsm.render.machine import leaf_of
from seedfsm.spec.resolved import Spec

MAX_STATES = 16_000
_WORLDS = (Bounds(2, 1, 1, 1), Bounds(1, 1, 1, 1))  # the first that fits is used


@frozen
class Walk:
    """Each state is [where, moves, targets, verdicts]; all but `targets` are places in `pool`.

    `targets[n]` is the state that move n leads to, or -1 if that lies past the limit.
    """

    bounds: Bounds
    complete: bool
    states: list[Any]
    pool: list[Any]


def walk(spec: Spec) -> Walk:
    for bounds in _WORLDS:
        model = Model(spec, bounds)
        space = explore(model, reduce=False, max_states=MAX_STATES)
        if space.complete:
            break
    numbers = {code: number for number, code in enumerate(space.codes)}
    pool: dict[Hashable, int] = {}

    def pooled(items: Iterator[Hashable]) -> int:
        """Lists and their items both recur, so each is stored once."""
        places = tuple(pool.setdefault(item, len(pool)) for item in items)
        return pool.setdefault(places, len(pool))

    reader, states = _Reader(model), []
    for code in space.codes:
        moves = list(reader.moves(code))
        targets = [numbers.get(code & each.keep | each.put, -1) for _, each in moves]
        labels = ((*label, ", ".join(each.effects)) for label, each in moves)
        states.append(
            [pooled(reader.where(code)), pooled(labels), targets, pooled(reader.verdicts(code))]
        )
    return Walk(bounds, space.complete, states, list(pool))


class _Reader:
    """Puts a model's states and outcomes into words."""

    def __init__(self, model: Model) -> None:
        self.model, self.spec = model, model.spec
        self.actions = {action.event.name: action for action in model.actions}
        self._ways, self._verdict = functools.cache(_ways), functools.cache(_verdict)

    def where(self, code: int) -> Iterator[tuple[str, str | None, str]]:
        """Each machine with its leaf and its variables, and then the jobs."""
        state = self.model.packing.unpack(code)
        for name, chart in self.spec.machines.items():
            record = (state.job or {}) if chart.per_job else state.values
            held = {key.removeprefix(f"{name}."): record.get(key) for key in chart.variables}
            yield name, leaf_of(chart, state), pairs({k: v for k, v in held.items() if v})
        for id_, job in state.jobs.items():
            leaves = (str(job[name]) for name, chart in self.spec.machines.items() if chart.per_job)
            yield f"job {id_}", ", ".join(leaves), "focused" * (id_ == state["job"])

    def moves(self, code: int) -> Iterator[tuple[tuple[str, str, str, str], Outcome]]:
        """The actor, the trigger, its label and its facts; and the outcome that it stands for."""
        for action in self.model.actions:
            if (event := action.event).kind == "permit":
                continue
            question = self.spec.document.questions.get(event.name)
            label = " ".join(
                filter(None, [question.prefix if question else event.name, action.job])
            )
            for note, outcome in self._ways(action.outcomes(code)):
                if outcome.first is None:
                    yield (event.by, event.name, label, note), outcome
                    continue
                for more, forced in self._ways(self.actions[outcome.first].outcomes(code)):
                    words = ", ".join(filter(None, [f"trips {outcome.first}", note, more]))
                    yield (event.by, event.name, label, words), forced

    def verdicts(self, code: int) -> Iterator[tuple[str, str, str]]:
        """Each permit, and each trigger that is refused: its kind, its name and the answer."""
        found = (self._verdict(each, each.outcomes(code)) for each in self.actions.values())
        return filter(None, found)


def _verdict(action: Action, outcomes: Sequence[Outcome]) -> tuple[str, str, str] | None:
    if action.event.kind == "permit":
        return "permit", action.event.name, _answer(outcomes)
    if action.job is None and outcomes and all(each.refusal for each in outcomes):
        causes = dict.fromkeys(each.refusal for each in outcomes if each.refusal)
        return "trigger", action.event.name, ", ".join(f"{c.kind} {c.name}" for c in causes)
    return None


def _ways(outcomes: Sequence[Outcome]) -> list[tuple[str, Outcome]]:
    """One outcome for each distinct result, with the facts that tell it from the others."""
    results: dict[object, Outcome] = {}
    for each in outcomes:
        if each.refusal is None:
            results.setdefault((each.first, each.effects, each.keep, each.put), each)
    ways = results.values()
    telling = {
        f for one in ways for two in ways for f, v in one.facts.items() if two.facts.get(f, v) != v
    }
    return [(pairs({f: v for f, v in each.facts.items() if f in telling}), each) for each in ways]


def _answer(outcomes: Sequence[Outcome]) -> str:
    if all(each.accepted for each in outcomes):
        return "yes"
    if any(each.accepted for each in outcomes):
        return "depends"
    return next((f"after {each.first}" for each in outcomes if each.first), "no")
