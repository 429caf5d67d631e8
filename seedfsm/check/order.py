"""Invariants about order, as a search for a run that leaves the required step out.

"B only after A" fails if B can be taken at the end of a run with no A. "An A between two Bs" fails
if B can be taken at the end of a run with no A since some B. So the search keeps one more bit,
which says that an A is owed, and takes no A while it is set.
"""

import functools
from collections.abc import Iterator

from attrs import evolve

from seedfsm.check.judge import Failure, Judge
from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.probe import Probes
from seedfsm.check.space import Census
from seedfsm.core.state import Record
from seedfsm.spec.resolved import Invariant
from seedfsm.spec.terms import Not


class Owing(Model):
    """A model with that bit. With `job`, the invariant is about that job alone."""

    def __init__(self, model: Model, invariant: Invariant, job: str | None) -> None:
        vars(self).update(vars(model))
        self._job, self._judge = job, Judge(model, invariant, job)
        self._not_required = Probes(model, Not(invariant.then), invariant.each_job)
        # From the start an A is owed, or it is not, so `after` needs no bit.
        self.owed = 1 << model.packing.width if invariant.kind == "between" else 0
        self._steps = []
        for action in model.actions:
            probes = (
                each.on(action.event.name) for each in (self._judge.probes, self._not_required)
            )
            mask = action.mask | self.owed | model.packing.born
            for probe in filter(None, probes):
                mask |= probe.mask
            self._steps.append((action, mask, functools.cache(functools.partial(self._of, action))))

    def successors(self, code: int) -> set[int]:
        return {successor for _, _, successor in self.ways(code)}

    def ways(self, code: int, event: str | None = None) -> Iterator[tuple[Action, Record, int]]:
        for action, mask, steps in self._steps:
            for outcome, facts, bit in (
                steps(code & mask) if event in (None, action.event.name) else ()
            ):
                yield action, facts, self.after(code, outcome) | bit

    def failures(self, census: Census) -> Iterator[Failure]:
        owing = dict(census.split(census.all, self.owed)).get(self.owed, 0)
        for failure in self._judge.failures(census):
            if failure.states & owing:
                yield evolve(failure, states=failure.states & owing)

    def _of(self, action: Action, code: int) -> list[tuple[Outcome, Record, int]]:
        """Each step that the search may take, with its facts and the bit after it."""
        steps = []
        for outcome in [each for each in action.outcomes(code) if each.accepted]:
            if code & self.owed == self.owed:
                facts = self._avoiding(code, action, outcome)
            else:
                steps.append((outcome, outcome.facts, 0))
                probe = self._judge.probes.on(action.event.name)
                part = code & probe.mask if probe else 0
                facts = probe.witness(part, action, outcome, self._job) if probe else None
            if facts is not None:
                steps.append((outcome, {**facts, **outcome.facts}, self.owed))
        return steps

    def _avoiding(self, code: int, action: Action, outcome: Outcome) -> Record | None:
        """Facts under which the step is no A."""
        born = self.packing.mask(["id"], self._job) if self._job else 0
        if born and not self.after(code, outcome) & born:
            return {}
        if (probe := self._not_required.on(action.event.name)) is None:
            return None
        return probe.witness(code & probe.mask, action, outcome, self._job)
