"""Judging invariants over sets of states.

Like an event, an invariant reads only a part of a state or a step. It is evaluated once for each
value of that part.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from attrs import frozen

from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.packing import WHOLE
from seedfsm.check.reads import term_reads
from seedfsm.check.report import SHARED_RESULT
from seedfsm.check.space import Census, Space, States
from seedfsm.core.choices import branches
from seedfsm.core.evaluate import NO_JOB, View, function
from seedfsm.core.state import Record, State
from seedfsm.spec.resolved import EventType, Invariant, Spec
from seedfsm.spec.terms import Among, Binary, Const, Logic, Not, Ref, Term, specialise, walk


@frozen
class Failure:
    """Where a claim fails. For a step, also the event and the facts under which it does."""

    states: States
    action: Action | None = None
    facts: Record | None = None


class Judge:
    def __init__(self, model: Model, claim: Invariant) -> None:
        self.model, self.claim = model, claim
        self._broken = Logic("and", (claim.when, Not(claim.then)))
        self._tests = [
            (part.item.key == "by", part.values)
            for part in walk(self._broken)
            if isinstance(part, Among) and isinstance(part.item, Ref)
            if part.item.source == "event"
        ]
        self._effects = term_reads([self._broken])["effects"]
        # Who may fire an event is settled by its declaration, even if it is always refused.
        self._of_actors = _only(claim.when, "name") and _only(claim.then, "by")
        self._probes: dict[tuple[bool, ...], _Probe | None] = {}

    def failures(self, census: Census) -> Iterator[Failure]:
        if self.claim.kind in ("step", "never_refused"):
            yield from self._failed_steps(census)
            return
        probe = _Probe(self.model, self._broken, self.claim.each_job)
        for job in self.model.packing.jobs if self.claim.each_job else [None]:
            lacking = probe.states(census, job)
            if self.claim.kind == "initially":
                lacking &= 1
            elif self.claim.kind == "can_reach":
                assert isinstance(census, Space)
                present = census.all if job is None else _having_job(census, job)
                lacking = present & ~census.reaching(present & ~lacking)
            if lacking:
                yield Failure(lacking)

    def _failed_steps(self, census: Census) -> Iterator[Failure]:
        """Steps that the claim cannot tell apart are judged together."""
        groups: dict[object, list[tuple[_Probe, Action, Outcome, States]]] = defaultdict(list)
        for probe, action, outcome, states in self._steps(census):
            groups[probe, probe.likeness(action, outcome)].append((probe, action, outcome, states))
        for group in groups.values():
            probe, action, outcome, _ = group[0]
            sources = functools.reduce(int.__or__, [states for *_, states in group])
            for part, alike in census.split(sources, probe.mask):
                if (facts := probe.counterexample(part, action, outcome)) is not None:
                    for _, each, result, states in group:
                        if states & alike:
                            yield Failure(states & alike, each, {**facts, **result.facts})

    def _steps(self, census: Census) -> Iterator[tuple[_Probe, Action, Outcome, States]]:
        for action, legal in census.legal.items():
            if probe := self._probe(action.event):
                every = self._of_actors or self.claim.kind == "never_refused"
                for outcome, states in census.outcomes[action].items() if every else legal:
                    if self._binds(outcome):
                        yield probe, action, outcome, states

    def _binds(self, outcome: Outcome) -> bool:
        """Most claims bind accepted steps, and those that trip a `first` which they name."""
        if self.claim.kind == "never_refused":
            return outcome.refusal is not None
        return self._of_actors or outcome.first is None or outcome.first in self._effects

    def _probe(self, event: EventType) -> _Probe | None:
        """None if the claim holds of this event, whatever it does."""
        label = event.name, event.by
        answers = tuple([label[is_by] in values for is_by, values in self._tests])
        if answers not in self._probes:
            term = specialise(self._broken, *label)
            probe = None if term == Const(False) else _Probe(self.model, term, self.claim.each_job)
            self._probes[answers] = probe
        return self._probes[answers]


def separate_work(spec: Spec) -> Iterator[Invariant]:
    """A trigger does not say whose result it is. One that ended two machines' work at once would
    give the result of the one that ran to the one that did not."""
    working = [chart for chart in spec.machines.values() if chart.work]
    for pair in itertools.combinations(working, 2):
        busy = [Among(Ref("state", c.name), frozenset(c.work)) for c in pair]
        reported = Among(Ref("event", "by"), frozenset(["system"]))
        stays = (Binary("==", Ref("next", c.name), Ref("state", c.name)) for c in pair)
        text = f"one trigger ends the work of both {pair[0].name} and {pair[1].name}"
        when, then = Logic("and", (*busy, reported)), Logic("or", tuple(stays))
        yield Invariant(SHARED_RESULT, "step", when, then, False, text, "")


def _only(term: Term, key: str) -> bool:
    return term_reads([term]) == {"event": {key}}


def _having_job(census: Census, job: str) -> States:
    born = census.model.packing.mask(["id"], job)
    return dict(census.split(census.all, born)).get(born, 0)


class _Probe:
    """A term that is true where a claim is broken, and the bits that it reads."""

    def __init__(self, model: Model, term: Term, each_job: bool) -> None:
        self.model, self.each_job, self._test = model, each_job, function(term)
        packing, reads = model.packing, term_reads([term])
        self._facts, self._effects = sorted(reads["facts"]), frozenset(reads["effects"])
        self._reads_target = bool(reads["target"])
        of_jobs = reads["job"] | reads["next_job"] | reads["target"]
        self.mask = packing.mask(reads["state"] | reads["next"], None)
        if of_jobs or each_job:
            self.mask |= packing.focus.mask | packing.mask({"id", *of_jobs}, *packing.jobs)
        self._looks_ahead = bool(reads["next"] or reads["next_job"] or each_job)

    def states(self, census: Census, job: str | None) -> States:
        """The states in which the term is true: of `job`, if one is given and it is born."""
        found = 0
        for part, states in census.split(census.all, self.mask):
            state = self.model.unpack(part, WHOLE)
            record = state.jobs.get(job) if job else state.job or NO_JOB
            if record is not None and self._test(View(state.values, record, {})):
                found |= states
        return found

    def likeness(self, action: Action, outcome: Outcome) -> object:
        """All that the term can see of a step."""
        mask = self.mask if self._looks_ahead else 0
        return (
            *[outcome.facts.get(fact, ...) for fact in self._facts],
            mask and (outcome.keep & mask, outcome.put & mask),
            self._looks_ahead and outcome.counters,
            self._effects.intersection(_effects(outcome)),
            self._reads_target and (action.event.target, action.job),
        )

    def counterexample(self, part: int, action: Action, outcome: Outcome) -> Record | None:
        """Values of the facts that the term reads, under which it is true of this step."""
        known = {fact: outcome.facts[fact] for fact in self._facts if fact in outcome.facts}
        for view in self._views(part, action, outcome):

            def test(facts: Record, view: View = view) -> object:
                view.facts = facts
                return self._test(view)

            if len(known) == len(self._facts):
                if test(known):
                    return known
                continue
            for facts, broken in branches(test, self.model.choices, known):
                if broken:
                    return facts
        return None

    def _views(self, part: int, action: Action, outcome: Outcome) -> Sequence[View]:
        packing, before = self.model.packing, self.model.unpack(part, WHOLE)
        after = self.model.unpack((part & outcome.keep | outcome.put) & self.mask, WHOLE)
        if outcome.counters:
            after = _counted(after, outcome)
        target = before.job or NO_JOB
        if self._reads_target and action.event.target != "focused":
            target = packing.record(action.job or packing.next_job(part), part)
        pairs = [(before.job or NO_JOB, after.job or NO_JOB)]
        if self.each_job:
            pairs = [
                (before.jobs.get(job) or packing.record(job, 0), new)
                for job, new in after.jobs.items()
            ]
        return [
            View(before.values, old, {}, target, after.values, new, effects=_effects(outcome))
            for old, new in pairs
        ]


def _effects(outcome: Outcome) -> tuple[str, ...]:
    return (outcome.first,) if outcome.first else outcome.effects


def _counted(state: State, outcome: Outcome) -> State:
    values, jobs = {**state.values}, {job: {**record} for job, record in state.jobs.items()}
    for owner, key, value in outcome.counters:
        (values if owner is None else jobs.get(owner, {}))[key] = value
    return State(values, jobs)
