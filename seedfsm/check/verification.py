"""From a spec to a report."""

from collections.abc import Iterator

from seedfsm.check.bounds import DEFAULT_BOUNDS, MAX_STATES, Bounds
from seedfsm.check.cones import Cone
from seedfsm.check.examples import count_examples, failed_examples
from seedfsm.check.judge import OF_ORDER, Judge
from seedfsm.check.model import Model
from seedfsm.check.report import Report, Violation
from seedfsm.check.searches import Searches, canonical_form
from seedfsm.check.space import Progress, Space
from seedfsm.check.traces import FAULTS, Test, fault_found, faults, invariant_broken, shortest
from seedfsm.check.warnings import warnings
from seedfsm.spec.loader import SpecSource, as_spec
from seedfsm.spec.resolved import Invariant
lazy from seedfsm.check.order import Owing


def verify(
    spec: SpecSource,
    bounds: Bounds = DEFAULT_BOUNDS,
    *,
    reduce: bool = True,
    max_states: int = MAX_STATES,
    progress: Progress | None = None,
) -> Report:
    """Try every event in every reachable state, and check the spec's invariants and examples.

    With `reduce`, states that differ only in names count as one, and each check leaves out the
    machines that have no bearing on it. `progress` is told the number of states found, every so
    often. A search that passes `max_states` stops, and is never `ok`.
    """
    spec = as_spec(spec)
    searches = Searches(Model(spec, bounds), reduce, max_states, progress)
    sizes = [len(space.codes) for space in searches.spaces]
    found = sorted(violations(searches), key=lambda each: len(each.trace))
    return Report(
        spec=spec.name,
        bounds=searches.model.extent,
        states=sum(sizes),
        searches=len(sizes),
        reduced=reduce,
        complete=searches.complete,
        invariants=tuple(invariant.name for invariant in spec.invariants),
        examples=count_examples(spec),
        violations=(*found, *failed_examples(spec)),
        warnings=tuple(warnings(searches)),
    )


def violations(searches: Searches) -> Iterator[Violation]:
    """The nearest violation of each invariant, overlap of rows and step out of a range."""
    for invariant, parts in searches.duties:
        tests = (test for part, cones in parts for test in _tests(searches, part, cones))
        if story := shortest(tests):
            yield invariant_broken(searches.model, invariant, story)
    for kind in FAULTS:
        if story := shortest((space, faults(kind)) for space in searches.of_rows()):
            yield fault_found(kind, story)


def _tests(
    searches: Searches, invariant: Invariant, cones: list[Cone]
) -> Iterator[tuple[Space, Test]]:
    judge = Judge(searches.model, invariant)
    for space in searches.covering(cones):
        if invariant.kind in OF_ORDER:
            for job in space.model.packing.jobs if invariant.each_job else [None]:
                owing = Owing(space.model, invariant, job)
                yield searches.search(owing), owing.failures
        elif invariant.kind != "can_reach" or space.complete:  # the way may lie past the limit
            yield space, judge.failures


def explore(model: Model, reduce: bool = True, max_states: int = MAX_STATES) -> Space:
    """One search, of all that the model shows."""
    return Space(model, canonical_form(model) if reduce else int, max_states)
