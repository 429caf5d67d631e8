"""What the checker found, for people, for scripts and for CI servers."""

from collections.abc import Iterator
from typing import Any

from attrs import asdict, frozen

from seedfsm.check.bounds import Extent
from seedfsm.core.state import Record, State
from seedfsm.core.step import Step
from seedfsm.core.text import counted, one_line, pairs
from seedfsm.spec.terms import Value

OVERLAP, SHARED_RESULT, RANGE = "overlapping rows", "overlapping work", "out of range"
MISSING = "\0missing"  # in place of a value, for a fact that could not be had


@frozen
class TraceStep:
    """One call of `step`. `facts` holds those that it, or the invariant, read, and `missing`
    those that it asked for in vain."""

    event: str
    by: str
    facts: Record
    job: str | None
    before: State
    result: Step
    missing: tuple[str, ...] = ()

    @property
    def state(self) -> State:
        return self.result.state

    def agrees_with(self, facts: Record) -> bool:
        """Whether each fact that the step read has the same value there, or none."""
        read = {**self.facts, **dict.fromkeys(self.missing, MISSING)}
        return all(facts.get(name, value) == value for name, value in read.items())

    def __str__(self) -> str:
        given = {"job": self.job, **self.facts, **dict.fromkeys(self.missing, "(missing)")}
        facts = pairs({name: value for name, value in given.items() if value is not None})
        return f"{self.by}: {self.event}{f' ({facts})' if facts else ''} -> {self._outcome()}"

    def _outcome(self) -> str:
        if (fault := self.result.refusal or self.result.flaw) and fault.kind == "range":
            return f"would take {fault.name} out of its range"
        if self.result.flaw:
            return f"{self.result.flaw.name} has several enabled rows"
        if self.result.refusal:
            return f"refused by {self.result.refusal.name}"
        if self.result.first:
            return f"trips {self.result.first}"
        old, new = _flat(self.before), _flat(self.state)
        changes = {k: v for k, v in new.items() if (v != old[k] if k in old else v)}
        effects = [f"does {', '.join(self.result.effects)}"] if self.result.effects else []
        return "; ".join(filter(None, [pairs(changes), *effects])) or "allowed"

    def to_json(self) -> dict[str, Any]:
        return {
            "event": self.event,
            "by": self.by,
            "facts": dict(self.facts),
            "missing": list(self.missing),
            "job": self.job,
            "effects": list(self.result.effects),
            "state": asdict(self.state),
        }


def _flat(state: State) -> dict[str, Value]:
    jobs = state.jobs.items()
    of_jobs = {f"jobs[{id_}].{k}": v for id_, job in jobs for k, v in job.items() if k != "id"}
    return {**state.values, **of_jobs}


@frozen
class Violation:
    """`kind` is that of an invariant, "overlap", "range", or "example", which has no trace.

    `note` says what is wrong at the end of the trace, where the steps do not show it.
    """

    invariant: str
    kind: str
    rule: str
    description: str = ""
    trace: tuple[TraceStep, ...] = ()
    note: str = ""

    def replay(self, spec: str) -> str:
        """A program that takes the steps of the trace. It leaves the last state in `state`."""
        lines = [
            "from seedfsm import initial_state, load_spec, step",
            f"spec = load_spec({spec!r})",
            "state = initial_state(spec)",
        ]
        for each in self.trace:
            job = "" if each.job is None else f", job={each.job!r}"
            call = f"step(spec, state, {each.event!r}, {dict(each.facts)!r}{job})"
            lines.append(f"state = {call}.state")
        return "\n".join(lines)

    def explain(self, spec: str) -> str:
        return "\n".join(map(one_line, self._lines(spec)))

    def _lines(self, spec: str) -> Iterator[str]:
        yield f"FAILED {self.invariant}" + (f": {self.description}" if self.description else "")
        yield f"  {self.rule if self.kind == 'example' else ' '.join(self.rule.split())}"
        if self.kind == "example":
            return
        if not self.trace:
            yield f"  It fails in the initial state. {self.note}".rstrip()
            return
        yield from (f"  {number}. {each}" for number, each in enumerate(self.trace, 1))
        if self.note:
            yield f"  {self.note}"
        yield "  To replay:"
        yield from (f"    {line}" for line in self.replay(spec).splitlines())


@frozen(kw_only=True)
class Report:
    """`complete` is false if the search stopped at its limit. Warnings do not bear on `ok`.

    Parts of the state that have no bearing on each other are searched apart. `searches` counts
    those, and `states` is their sum.
    """

    spec: str
    bounds: Extent
    states: int
    searches: int = 1
    reduced: bool
    complete: bool
    invariants: tuple[str, ...]
    examples: int
    violations: tuple[Violation, ...]
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return self.complete and not self.violations

    @property
    def summary(self) -> str:
        verdict = "FAILED" if self.violations else "ok" if self.complete else "INCOMPLETE"
        states = counted(self.states, "state") + (" up to symmetry" if self.reduced else "")
        if self.searches > 1:
            states += f" in {self.searches} searches"
        if not self.complete:
            states = f"stopped at its limit after {states}, with more to explore"
        failed = f"{len(self.violations)} violated of " if self.violations else ""
        invariants = counted(len(self.invariants), "invariant")
        checked = f"{failed}{invariants} and {counted(self.examples, 'example')}"
        return f"{verdict}: {one_line(self.spec)}: {checked}; {states} ({self.bounds})"

    def __str__(self) -> str:
        failures = [f"{each.explain(self.spec)}\n" for each in self.violations]
        warnings = [f"warning: {one_line(warning)}" for warning in self.warnings]
        return "\n".join([*failures, *warnings, self.summary])

    def to_json(self) -> dict[str, Any]:
        """Plain data, ready for `json.dumps`."""
        return {
            "ok": self.ok,
            "spec": self.spec,
            "states": self.states,
            "searches": self.searches,
            "bounds": dict(self.bounds.counts),
            "bounded": list(self.bounds.remaining),
            "reduced": self.reduced,
            "complete": self.complete,
            "invariants": list(self.invariants),
            "examples": self.examples,
            "violations": [
                {
                    **asdict(each, recurse=False),
                    "trace": [step.to_json() for step in each.trace],
                    "replay": each.replay(self.spec) if each.trace else None,
                }
                for each in self.violations
            ],
            "warnings": list(self.warnings),
        }
