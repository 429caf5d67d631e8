"""Which cones a spec's checks need, and the reachable states of each."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from attrs import evolve

from seedfsm.check.bounds import MAX_STATES
from seedfsm.check.cones import JOBS, Cone, key_of, keys_of, widest
from seedfsm.check.judge import OF_ORDER, OF_STEPS, broken, separate_work
from seedfsm.check.logic import is_possible
from seedfsm.check.model import Model
from seedfsm.check.probe import Probes
from seedfsm.check.space import Progress, Space
from seedfsm.check.symmetry import Symmetry
from seedfsm.spec.resolved import Invariant
from seedfsm.spec.terms import Logic, Term
lazy from seedfsm.check.reach import call_of

_FEW_BITS = 4


class Searches:
    """With `reduce` false there is one search, of whole states, and names are told apart."""

    def __init__(
        self,
        model: Model,
        reduce: bool = True,
        max_states: int = MAX_STATES,
        progress: Progress | None = None,
    ) -> None:
        spec, cones = model.spec, model.cones
        self.model, self._limits = model, (max_states, progress)
        self._canonical = canonical_form(model) if reduce else int
        leaves = (key_of("job" if m.per_job else "state", m.name) for m in spec.machines.values())
        self._of_rows = widest(
            [
                frozenset(),
                *(cones.around([leaf]) for leaf in leaves),
                *(cone for event in spec.events for cone in cones.of_event(event)),
            ]
        )
        # One search of everything is quicker than several that are each nearly as large.
        rest = model.mask_of(cones.everything - self._of_rows[0])
        self._is_whole = rest.bit_count() <= _FEW_BITS or not reduce
        if self._is_whole:
            self._of_rows = [cones.everything]
        # For each invariant, its parts, each with the cones in which it is judged.
        self.duties = [
            (invariant, list(self._parts(invariant)))
            for invariant in (*spec.invariants, *separate_work(spec))
        ]
        needed = [cone for _, parts in self.duties for _, each in parts for cone in each]
        self.spaces: list[Space] = []
        self.complete = True
        self.covering(widest([*self._of_rows, *needed]))

    def of_rows(self) -> list[Space]:
        """Spaces that between them show all that any row does."""
        return self.covering(self._of_rows)

    def covering(self, cones: Iterable[Cone]) -> list[Space]:
        return list(dict.fromkeys(map(self.space, cones)))

    def space(self, cone: Cone) -> Space:
        """One that shows at least this cone."""
        for space in reversed(self.spaces):
            if space.model.shows(cone):
                return space
        self.spaces.append(self.search(self.model.within(cone)))
        return self.spaces[-1]

    def search(self, model: Model) -> Space:
        space = Space(model, self._canonical, *self._limits)
        self.complete &= space.complete
        return space

    def cones_of_steps(self, invariant: Invariant, term: Term) -> list[Cone]:
        """Cones that between them show each step of which a part of the invariant can be true."""
        if self._is_whole:
            return self._of_rows
        model, keys = self.model, _keys(invariant)
        probes, found = Probes(model, term, invariant.each_job), dict[Cone, None]()
        for event in model.spec.events:
            if probe := probes.on(event):
                cone = model.cones.showing(event, keys)
                if invariant.kind == "never_refused":
                    cone |= self._of_firsts()
                if cone not in found and (
                    self._is_searched(cone)
                    or is_possible(model, probe.term, self._written(invariant, event))
                ):
                    found[cone] = None
        return widest(found)

    def _written(self, invariant: Invariant, event: str) -> Cone:
        """With each job in turn, a condition sees a job change whenever one is born."""
        return self.model.cones.written_by(event) | (JOBS if invariant.each_job else set())

    def _own(self, invariant: Invariant) -> Cone:
        """The cone of the values that an invariant reads."""
        return self.model.cones.around(_keys(invariant))

    def _of_firsts(self) -> Cone:
        cones = self.model.cones
        firsts = {each.first for each in self.model.spec.interlocks if each.first}
        return frozenset[str]().union(*(c for first in firsts for c in cones.of_event(first)))

    def _is_searched(self, cone: Cone) -> bool:
        return any(cone <= other for other in self._of_rows)

    def _parts(self, invariant: Invariant) -> Iterator[tuple[Invariant, list[Cone]]]:
        own, then = self._own(invariant), invariant.then
        if invariant.kind == "initially":
            yield invariant, [frozenset()]
        elif invariant.kind == "can_reach":
            yield invariant, [self._with_calls(own)]
        elif invariant.kind in OF_ORDER:
            # A run that breaks it needs one step of which `when` holds, or two.
            cones = self.cones_of_steps(invariant, invariant.when)
            size = 2 if invariant.kind == "between" else 1
            groups = itertools.combinations_with_replacement(cones, size)
            yield invariant, widest(frozenset[str]().union(*group) for group in groups)
        elif isinstance(then, Logic) and then.operator == "and" and not self._is_searched(own):
            for part in then.parts:
                yield from self._parts(evolve(invariant, then=part))
        elif invariant.kind not in OF_STEPS:
            yield invariant, [own]
        else:
            yield invariant, self.cones_of_steps(invariant, broken(invariant))

    def _with_calls(self, cone: Cone) -> Cone:
        """A result leads somewhere only if its call is allowed."""
        cones = self.model.cones
        for name, event in self.model.spec.events.items():
            matters = event.kind == "result" and cones.written_by(name) & cone
            if matters and not (needed := cones.deciding[call_of(name)]) <= cone:
                return self._with_calls(cone | cones.around(needed))
        return cone


def _keys(invariant: Invariant) -> Cone:
    keys = keys_of([invariant.when, invariant.then])
    return keys | JOBS if invariant.each_job else keys


def canonical_form(model: Model) -> Callable[[int], int]:
    # To follow one job along a path, it has to keep its id.
    kinds = {each.kind for each in model.spec.invariants if each.each_job}
    return Symmetry(model.packing, jobs=kinds.isdisjoint(["can_reach", *OF_ORDER])).canonical
