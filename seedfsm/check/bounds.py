"""How many jobs and names the checker explores.

Expressions can only ask whether two names are the same. A state holds at most one name in each
variable, and a step brings at most one in each fact that it reads. With that many names, any run
can be copied by reusing those that the state no longer holds, so a further one changes nothing.
"""

from collections.abc import Mapping, Sequence

from attrs import asdict, frozen

from seedfsm.check.reads import event_reads, term_reads
from seedfsm.core.text import pairs
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec

MAX_STATES = 500_000
MAX_BOUND = 6

# For each kind of name: its bound, the first few names, and the stem of the rest.
_KINDS = {
    "plugin": ("plugins", "abcdef", "p"),
    "file": ("tests", "", "test"),
    "session": ("sessions", "", "s"),
    "name": ("names", "xyz", "n"),
}


@frozen
class Bounds:
    """How many of each there are. None stands for as many as could make a difference."""

    jobs: int = 2
    plugins: int | None = None
    tests: int | None = None
    sessions: int | None = None

    def __attrs_post_init__(self) -> None:
        for name, value in asdict(self).items():
            is_left_open = value is None and name != "jobs"
            if not (is_left_open or (type(value) is int and 1 <= value <= MAX_BOUND)):
                raise InputError(f"the bound on {name} must be 1 to {MAX_BOUND}, not {value!r}")

    def extent(self, *specs: Spec) -> Extent:
        """What these bounds come to, for specs that are explored together."""
        has_jobs = any(event.target == "new" for spec in specs for event in spec.events.values())
        counts = {"jobs": self.jobs} if has_jobs else {}
        remaining = [*counts]
        for kind, (bound, *_) in _KINDS.items():
            if enough := _enough(specs, kind, counts.get("jobs", 0)):
                counts[bound] = getattr(self, bound, None) or enough
                remaining += [bound] * (counts[bound] < enough)
        return Extent(counts, tuple(remaining))


@frozen
class Extent:
    """How many there were of each thing that the spec has. More of those in `remaining` could
    change the result, and more of the others could not."""

    counts: Mapping[str, int]
    remaining: tuple[str, ...]

    @property
    def bounded(self) -> str:
        """The bounds that remain, such as "jobs=2"."""
        return pairs({name: self.counts[name] for name in self.remaining})

    def __str__(self) -> str:
        enough = pairs({k: v for k, v in self.counts.items() if k not in self.remaining})
        text = f"bounded by {self.bounded}" if self.remaining else "no bound"
        return f"{text}; enough for any number: {enough}" if enough else text

    def names(self) -> Mapping[str, Sequence[str]]:
        """The names of each kind, and the ids of jobs."""
        found = {"job": [str(n + 1) for n in range(self.counts.get("jobs", 0))]}
        for kind, (bound, first, stem) in _KINDS.items():
            numbers = range(self.counts.get(bound, 1))
            found[kind] = [first[n] if n < len(first) else f"{stem}{n + 1}" for n in numbers]
        return found


DEFAULT_BOUNDS = Bounds()


def _enough(specs: Sequence[Spec], kind: str, jobs: int) -> int:
    held = sum(
        jobs if machine.per_job else 1
        for spec in specs
        for machine in spec.machines.values()
        for type_ in machine.variables.values()
        if type_.kind == kind
    )
    facts = {name for spec in specs for name, type_ in spec.facts.items() if type_.kind == kind}
    if len(facts) < 2 or len(specs) > 1:
        return held + len(facts)
    (spec,) = specs
    of_steps = [event_reads(spec, event)["facts"] & facts for event in spec.events.values()]
    of_invariants = [term_reads([i.when, i.then])["facts"] & facts for i in spec.invariants]
    together = (step | more for step in of_steps for more in [set[str](), *of_invariants])
    return held + max(map(len, together), default=0)
