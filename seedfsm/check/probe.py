"""Evaluating a condition of an invariant on packed states and steps.

Like an event, a condition reads only a part of a state or a step. It is evaluated once for each
value of that part.
"""

from collections.abc import Collection, Sequence

from seedfsm.check.model import Action, Model, Outcome
from seedfsm.check.packing import VAST, WHOLE
from seedfsm.check.reads import term_reads
from seedfsm.check.report import MISSING
from seedfsm.check.space import Census, States
from seedfsm.core.choices import branches
from seedfsm.core.evaluate import NO_JOB, View, function
from seedfsm.core.state import Record, State
from seedfsm.spec.terms import Among, Binary, Const, Logic, Not, Ref, Term, specialise, walk

GUESS = "?"  # begins the name of a made-up fact: the answer to a comparison that counters decide


class Probes:
    """A condition on steps, as it stands for each event."""

    def __init__(self, model: Model, term: Term, each_job: bool) -> None:
        self._model, self._term, self._each_job = model, term, each_job
        self._tests = [
            (part.item.key == "by", part.values)
            for part in walk(term)
            if isinstance(part, Among) and isinstance(part.item, Ref)
            if part.item.source == "event"
        ]
        self._known: dict[tuple[bool, ...], Probe | None] = {}
        self._by_event: dict[str, Probe | None] = {}

    def on(self, event: str) -> Probe | None:
        """None if the condition is false of this event, whatever it does."""
        if event not in self._by_event:
            self._by_event[event] = self._make(event)
        return self._by_event[event]

    def _make(self, event: str) -> Probe | None:
        label = event, self._model.spec.events[event].by
        answers = tuple([label[is_by] in values for is_by, values in self._tests])
        if answers not in self._known:
            term = specialise(self._term, *label)
            probe = None if term == Const(False) else Probe(self._model, term, self._each_job)
            self._known[answers] = probe
        return self._known[answers]


class Probe:
    """A term, and the bits that it reads."""

    def __init__(self, model: Model, term: Term, each_job: bool) -> None:
        self.model, self.term, self.each_job = model, term, each_job
        packing, reads = model.packing, term_reads([term])
        counters = {key for each in packing.counters.values() for key in each}
        if any(keys & counters for keys in reads.values()):
            reads = term_reads([term := _with_guesses(term, counters)])
        self._test = function(term)
        self._facts, self._effects = sorted(reads["facts"]), frozenset(reads["effects"])
        self._choices = {f: model.choices.get(f, [False, True]) for f in self._facts}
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

    def witness(
        self, part: int, action: Action, outcome: Outcome, job: str | None = None
    ) -> Record | None:
        """Values of the facts that the term reads, under which it is true of this step.

        A fact that the step did not read, or found missing, could have had any value.
        """
        had = (fact for fact in self._facts if outcome.facts.get(fact, MISSING) != MISSING)
        known = {fact: outcome.facts[fact] for fact in had}
        for view in self._views(part, action, outcome, job):

            def test(facts: Record, view: View = view) -> object:
                view.facts = facts
                return self._test(view)

            if len(known) == len(self._facts):
                if test(known):
                    return known
                continue
            for facts, holds in branches(test, self._choices, known):
                if holds:
                    return facts
        return None

    def _views(
        self, part: int, action: Action, outcome: Outcome, only: str | None
    ) -> Sequence[View]:
        packing, before = self.model.packing, self.model.unpack(part, WHOLE, True)
        after = self.model.unpack((part & outcome.keep | outcome.put) & self.mask, WHOLE, True)
        if outcome.counters:
            after = _counted(after, outcome)
        target = before.job or NO_JOB
        if self._reads_target and action.event.target != "focused":
            job = action.job or packing.next_job(part)
            target = packing.record(job, part, vast=action.job is not None)
        pairs = [(before.job or NO_JOB, after.job or NO_JOB)]
        if self.each_job:
            pairs = [
                (before.jobs.get(job) or packing.record(job, 0), new)
                for job, new in after.jobs.items()
                if only in (None, job)
            ]
        return [
            View(before.values, old, {}, target, after.values, new, effects=_effects(outcome))
            for old, new in pairs
        ]


def _with_guesses(term: Term, counters: Collection[str]) -> Term:
    """Where a comparison depends on how large a counter is, it may come out either way."""
    match term:
        case Not(body):
            return Not(_with_guesses(body, counters))
        case Logic(operator, parts):
            return Logic(operator, tuple(_with_guesses(part, counters) for part in parts))
        case Binary(operator, left, right) if any(
            isinstance(part, Ref) and part.source != "facts" and part.key in counters
            for part in walk(term)
        ):
            if any(_is_condition(side) for side in (left, right)):
                sides = (_with_guesses(side, counters) for side in (left, right))
                return Binary(operator, *sides)
            gap, near = Binary("-", left, right), VAST // 2
            small = Logic("and", (Binary("<", gap, Const(near)), Binary(">", gap, Const(-near))))
            guess = Logic("and", (Not(small), Ref("facts", f"{GUESS}{term}")))
            return Logic("or", (Logic("and", (small, term)), guess))
    return term


def _is_condition(term: Term) -> bool:
    is_comparison = isinstance(term, Binary) and term.operator not in ("+", "-")
    return is_comparison or isinstance(term, Not | Logic)


def _effects(outcome: Outcome) -> tuple[str, ...]:
    return (outcome.first,) if outcome.first else outcome.effects


def _counted(state: State, outcome: Outcome) -> State:
    values, jobs = {**state.values}, {job: {**record} for job, record in state.jobs.items()}
    for owner, key, value in outcome.counters:
        (values if owner is None else jobs.get(owner, {}))[key] = value
    return State(values, jobs)
