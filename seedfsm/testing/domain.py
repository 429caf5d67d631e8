"""What the testing kit asks of a spec's domain, if it has one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from seedfsm.engine.events import Event
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value


class Testable(Protocol):
    def events(self, spec: Spec) -> list[Sequence[Event]]:
        """Its own events, in groups that are each drawn as often."""

    def arguments(self, spec: Spec, kind: str) -> list[str]:
        """Arguments for a trigger that takes a name of this kind, if the domain knows any."""

    def facts_of_events(self, spec: Spec) -> set[str]:
        """The facts that follow from its events, and so are not scripted."""

    def usual_facts(self, spec: Spec) -> Mapping[str, Callable[[Any], Value]]:
        """What some of the others are when the script does not say."""


def domain_of(spec: Spec) -> Testable | None:
    found: Testable | None = spec.domain.part("testing")
    return found
