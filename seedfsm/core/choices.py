"""Trying every value of the facts that nobody has supplied."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from seedfsm.core.state import Record, State
from seedfsm.spec.expressions import NAME_KINDS
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value

Domains = Mapping[str, Sequence[Value]]


def domains(spec: Spec, names: Mapping[str, Sequence[Value]]) -> dict[str, Sequence[Value]]:
    """Values that between them show every behaviour of each fact. `names` is keyed by kind."""
    found: dict[str, Sequence[Value]] = {}
    for fact, type_ in spec.facts.items():
        if type_.kind in NAME_KINDS:
            found[fact] = [*names[type_.kind], *[None] * type_.optional]
        elif type_.kind == "int":
            found[fact] = range(type_.low, type_.high + 1)
        elif type_.kind == "count":
            if (key := ("limits", fact)) not in spec.compiled:
                around = {n + offset for n in spec.limits(fact) for offset in (-1, 0, 1)}
                spec.compiled[key] = sorted({0, *(n for n in around if n > 0)})
            found[fact] = spec.compiled[key]
        else:
            found[fact] = [False, True] if type_.kind == "bool" else list(type_.choices) or [None]
    return found


def names_in(spec: Spec, state: State) -> dict[str, list[Value]]:
    """For each kind, the names that the state mentions and one that it does not."""
    names: dict[str, list[Value]] = {kind: [f"<{kind}>"] for kind in NAME_KINDS}
    for machine in spec.machines.values():
        record = (state.job or {}) if machine.per_job else state.values
        for key, type_ in machine.variables.items():
            if type_.kind in names and record.get(key) is not None:
                names[type_.kind].insert(0, record[key])
    return names


class _Guess(dict[str, Value]):
    def __init__(self, known: Record, choices: Domains, untried: list[Record]) -> None:
        super().__init__(known)
        self.choices, self.untried = choices, untried

    def __missing__(self, fact: str) -> Value:
        first, *others = self.choices[fact]
        self.untried.extend({**self, fact: other} for other in reversed(others))
        self[fact] = first
        return first


def branches[T](
    run: Callable[[Record], T], choices: Domains, known: Record
) -> Iterator[tuple[Record, T]]:
    """Call `run` once for each way of filling in the facts that it reads and `known` lacks."""
    untried = [known]
    while untried:
        facts = _Guess(untried.pop(), choices, untried)
        result = run(facts)
        yield dict(facts), result
