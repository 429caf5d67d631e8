"""What the checker found, for people, for scripts and for CI servers."""

from collections.abc import Iterator
from typing import Any

from attrs import asdict, frozen

from seedfsm.check.bounds import Bounds
from seedfsm.core.state import Record, State
from seedfsm.core.step import Step
from seedfsm.core.text import counted, one_line, pairs
from seedfsm.spec.terms import Value

OVERLAP, SHARED_RESULT = "overlapping rows", "overlapping work"


@frozen
class TraceStep:
    """One call of `step`. `facts` holds those that it, or the invariant, read."""

    event: str
    by: str
    facts: Record
    job: str | None
    before: State
    result: Step

    @property
    def state(self) -> State:
        return self.result.state

    def __str__(self) -> str:
        given = {"job": self.job, **self.facts}
        facts = pairs({name: value for name, value in given.items() if value is not None})
        return f"{self.by}: {self.event}{f' ({facts})' if facts else ''} -> {self._outcome()}"

    def _outcome(self) -> str:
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
    """`kind` is that of an invariant, or "overlap", or "example", which has no trace."""

    invariant: str
    kind: str
    rule: str
    description: str = ""
    trace: tuple[TraceStep, ...] = ()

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
            yield "  It fails in the initial state."
            return
        yield from (f"  {number}. {each}" for number, each in enumerate(self.trace, 1))
        if self.kind == "can_reach":
            yield "  From here no path leads to such a state."
        yield "  To replay:"
        yield from (f"    {line}" for line in self.replay(spec).splitlines())


@frozen(kw_only=True)
class Report:
    """`complete` is false if the search stopped at its limit. Warnings do not bear on `ok`."""

    spec: str
    bounds: Bounds
    states: int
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
        if not self.complete:
            states = f"stopped at the limit of {states}, with more to explore"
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
            "bounds": asdict(self.bounds),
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
