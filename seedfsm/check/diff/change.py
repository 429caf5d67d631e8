"""What `diff` finds, and what it tries."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

from seedfsm.check.domain import domain_of
from seedfsm.check.report import TraceStep
from seedfsm.spec.resolved import Spec

Kind = Literal["permitted", "weakened", "refused", "changed"]  # "weakened" is for invariants


@frozen
class Change:
    """`trace` ends with the attempt itself, and is told by the spec that lets it through.

    `where` lists the states in which it happens, for the machines that matter. It is `indirect` if
    it happens only after some step has led the two specs to different states.
    """

    kind: Kind
    topic: str
    subject: str
    old: str
    new: str
    where: Mapping[str, tuple[str, ...]] = field(factory=dict)
    trace: tuple[TraceStep, ...] = ()
    indirect: bool = False


@frozen
class Trial:
    """Something that can be tried, and the event that each spec takes it for."""

    topic: str
    subject: str
    old: str | None
    new: str | None


def governing(spec: Spec, event: str) -> str | None:
    """The event by which a spec judges this one. A tool that it does not name is `other`."""
    if event in spec.events:
        return event
    match event.partition("."):
        case ("call" | "result") as moment, ".", tool:
            return spec.tool_event(moment, tool)
    fallback = domain.fallback(event) if (domain := domain_of(spec)) else None
    return fallback if fallback in spec.events else None
