"""From which states a goal can be reached by steps that someone can really bring about.

Anything that could happen must keep an invariant, so the search lets a result or a timeout come
at any point. But a way out of a state may not count on that. A result needs a call, and a call that
has already been made may fail. And whoever waits cannot choose which timeout comes first.
"""

from collections.abc import Iterator

from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.space import Space, States, members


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


def goes_ahead(action: Action, outcome: Outcome) -> bool:
    """A row with an effect of the kind `refusal` is taken, and yet the call is not made."""
    kinds = action.spec.document.effects
    return outcome.accepted and not any(kinds[each] == "refusal" for each in outcome.effects)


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
                    if result and goes_ahead(action, outcome):
                        yield from (self.model.after(called, o) for o in result.outcomes(called))

    def _timeouts(self, code: int) -> Iterator[set[int]]:
        moving = {
            action: [o for o in action.outcomes(code) if self.model.after(code, o) != code]
            for action in self.timed
        }
        soonest: dict[str, float] = {}  # by machine, of the rows that no fact can hold up
        for action, outcomes in moving.items():
            if outcomes and len(outcomes) == len(action.outcomes(code)):
                for name in {row.machine for row in outcomes[0].rows if row.after}:
                    wait = max(r.after or 0 for o in outcomes for r in o.rows if r.machine == name)
                    soonest[name] = min(wait, soonest.get(name, wait))
        for outcomes in moving.values():
            in_time = [
                outcome
                for outcome in outcomes
                if any(r.after <= soonest.get(r.machine, r.after) for r in outcome.rows if r.after)
            ]
            if in_time:
                yield {self.model.after(code, outcome) for outcome in in_time}
