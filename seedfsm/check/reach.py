"""From which states a goal can be reached by steps that someone can really bring about.

Anything that could happen must keep an invariant, so the search lets a result or a timeout come
at any point. But a way out of a state may not count on that. A result needs a call, and a call that
has already been made may fail. And whoever waits cannot choose which timeout comes first.
"""

from collections.abc import Iterator

from seedfsm.check.model import Action, Model
from seedfsm.check.space import Space, States, members
from seedfsm.spec.resolved import Row


def reaching(space: Space, goals: States) -> States:
    model = space.model
    if not relies_on_luck(model):
        return space.reaching(goals)
    numbers = {code: number for number, code in enumerate(space.codes)}
    options = _Options(model)
    # A plan works once each of its lists holds a state from which the goal can be reached.
    plans = [
        [[[numbers[space.canonical(c)] for c in codes] for codes in plan] for plan in options(code)]
        for code in space.codes
    ]
    sources: list[set[int]] = [set() for _ in plans]
    for number, each in enumerate(plans):
        for target in (target for plan in each for targets in plan for target in targets):
            sources[target].add(number)
    good = set(queue := list(members(goals)))
    for number in queue:
        for source in sources[number] - good:
            if any(all(not good.isdisjoint(each) for each in plan) for plan in plans[source]):
                good.add(source)
                queue.append(source)
    return int("".join("01"[number in good] for number in reversed(range(len(plans)))), 2)


def relies_on_luck(model: Model) -> bool:
    """Whether a result or a timeout can change anything."""
    return any(
        _is_timed(action) or action.event.kind == "result"
        for action in model.actions
        if model.cones.written_by(action.event.name)
    )


def call_of(result: str) -> str:
    return "call" + result.removeprefix("result")


def _is_timed(action: Action) -> bool:
    machines = action.model.spec.machines.values()
    return any(row.after for machine in machines for row in machine.rows_for(action.event))


class _Options:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.results = {call_of(a.event.name): a for a in model.actions if a.event.kind == "result"}
        self.timed = [action for action in model.actions if _is_timed(action)]
        self.chosen = [a for a in model.actions if a.event.kind != "result" and not _is_timed(a)]

    def __call__(self, code: int) -> list[list[set[int]]]:
        """To act, with any one outcome; and to wait, with each timeout that could come first."""
        waits = list(self._timeouts(code))
        return [[set(self._acts(code))], *[waits] * bool(waits)]

    def _acts(self, code: int) -> Iterator[int]:
        for action in self.chosen:
            result = self.results.get(action.event.name)
            for outcome in action.outcomes(code):
                if outcome.accepted:
                    yield (called := self.model.after(code, outcome))
                    if result:
                        yield from (self.model.after(called, o) for o in result.outcomes(called))

    def _timeouts(self, code: int) -> Iterator[set[int]]:
        """Where each timeout that could come first can lead, if anywhere."""
        every = [action.outcomes(code) for action in self.timed]
        certain = [
            [row for outcome in outcomes for row in outcome.rows if row.after]
            for outcomes in every
            if all(outcome.accepted for outcome in outcomes)
        ]
        for outcomes in every:
            in_time = (
                outcome
                for outcome in outcomes
                for row in outcome.rows
                if row.after and not any(_forestall(rows, row) for rows in certain)
            )
            if targets := {self.model.after(code, outcome) for outcome in in_time} - {code}:
                yield targets


def _forestall(rows: list[Row], late: Row) -> bool:
    """Whether each row starts to wait when `late` does, fires sooner, and so ends that wait."""
    return all(
        row.machine == late.machine
        and set(row.table.from_) >= set(late.table.from_)
        and (row.after or 0) < (late.after or 0)
        and row.table.to is not None
        for row in rows
    )
