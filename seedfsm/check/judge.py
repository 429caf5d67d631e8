"""Judging an invariant in each of a set of states, or on each step that can be taken from them."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator

from attrs import frozen

from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.probe import Probe, Probes
from seedfsm.check.reads import term_reads
from seedfsm.check.report import SHARED_RESULT
from seedfsm.check.space import Census, Space, States
from seedfsm.core.state import Record
from seedfsm.spec.resolved import Invariant, Spec
from seedfsm.spec.terms import Among, Binary, Logic, Not, Ref, Term
lazy from seedfsm.check.reach import reaching

OF_STEPS = ("step", "never_refused")
OF_ORDER = ("after", "between")
Steps = tuple[Probe, Action, Outcome, States]  # one step, and the states in which it is taken


@frozen
class Failure:
    """Where an invariant fails. For a step, also the event and the facts under which it does."""

    states: States
    action: Action | None = None
    facts: Record | None = None


class Judge:
    """Of an invariant about order it knows only `when`, and finds the steps of which that holds."""

    def __init__(self, model: Model, invariant: Invariant, job: str | None = None) -> None:
        self.model, self.invariant, self._job = model, invariant, job
        self._broken = invariant.when if invariant.kind in OF_ORDER else broken(invariant)
        self.probes = Probes(model, self._broken, invariant.each_job)

    def failures(self, census: Census) -> Iterator[Failure]:
        if self.invariant.kind in (*OF_STEPS, *OF_ORDER):
            yield from self._failed_steps(census)
            return
        probe = Probe(self.model, self._broken, self.invariant.each_job)
        for job in self.model.packing.jobs if self.invariant.each_job else [None]:
            lacking = probe.states(census, job)
            if self.invariant.kind == "initially":
                lacking &= 1
            elif self.invariant.kind == "can_reach":
                assert isinstance(census, Space)
                present = census.all if job is None else _having_job(census, job)
                lacking = present & ~reaching(census, present & ~lacking)
            if lacking:
                yield Failure(lacking)

    def _failed_steps(self, census: Census) -> Iterator[Failure]:
        """Steps that the invariant cannot tell apart are judged together."""
        groups: dict[object, list[Steps]] = defaultdict(list)
        for probe, action, outcome, states in bound_steps(self.invariant, self.probes, census):
            if self.invariant.kind == "never_refused" and not outcome.refusal:
                if outcome.first is None:
                    continue
                states = _refused_in_the_end(census, action, outcome.first, states)
            groups[probe, probe.likeness(action, outcome)].append((probe, action, outcome, states))
        for group in groups.values():
            probe, action, outcome, _ = group[0]
            sources = functools.reduce(int.__or__, [states for *_, states in group])
            for part, alike in census.split(sources, probe.mask):
                if (facts := probe.witness(part, action, outcome, self._job)) is not None:
                    for _, each, result, states in group:
                        if states & alike:
                            yield Failure(states & alike, each, {**facts, **result.facts})


def bound_steps(invariant: Invariant, probes: Probes, census: Census) -> Iterator[Steps]:
    """The steps that an invariant is about, less those of events that `probes` rules out.

    Most bind accepted steps, and those that trip a `first` which they name as an effect.
    """
    when, then = term_reads([invariant.when]), term_reads([invariant.then])
    # Who may fire an event is settled by its declaration, even if it is always refused.
    of_actors = invariant.kind == "step" and (when, then) == (
        {"event": {"name"}},
        {"event": {"by"}},
    )
    every = of_actors or invariant.kind == "never_refused"
    firsts = when["effects"] | then["effects"] if invariant.kind == "step" else set()
    for action, legal in census.legal.items():
        if probe := probes.on(action.event.name):
            for outcome, states in census.outcomes[action].items() if every else legal:
                if every or outcome.first is None or outcome.first in firsts:
                    yield probe, action, outcome, states


def broken(invariant: Invariant) -> Term:
    return Logic("and", (invariant.when, Not(invariant.then)))


def separate_work(spec: Spec) -> Iterator[Invariant]:
    """A trigger does not say whose result it is. One that ended two machines' work at once would
    give the result of the one that ran to the one that did not."""
    working = [machine for machine in spec.machines.values() if machine.work]
    for pair in itertools.combinations(working, 2):
        busy = [Among(Ref("state", each.name), frozenset(each.work)) for each in pair]
        reported = Among(Ref("event", "by"), frozenset(["system"]))
        stays = (Binary("==", Ref("next", each.name), Ref("state", each.name)) for each in pair)
        text = f"one trigger ends the work of both {pair[0].name} and {pair[1].name}"
        when, then = Logic("and", (*busy, reported)), Logic("or", tuple(stays))
        yield Invariant(SHARED_RESULT, "step", when, then, False, text, "")


def _having_job(census: Census, job: str) -> States:
    born = census.model.packing.mask(["id"], job)
    return dict(census.split(census.all, born)).get(born, 0)


def _refused_in_the_end(census: Census, action: Action, first: str, states: States) -> States:
    """An event that trips `first` is judged once more after it, and refused unless it then passes.

    Work that `first` starts can end in any way, so nothing is promised after it.
    """
    model, found = census.model, 0
    forced = [each for each in model.actions if each.event.name == first]
    if len(forced) != 1:
        return states
    kinds = model.spec.document.effects
    for part, alike in census.split(states, action.mask | forced[0].mask):
        if not forced[0].outcomes(part) or not all(
            before.accepted
            and not any(kinds[effect] == "work" for effect in before.effects)
            and all(again.accepted for again in action.outcomes(model.after(part, before)))
            for before in forced[0].outcomes(part)
        ):
            found |= alike
    return found
