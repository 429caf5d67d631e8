"""What a fact, an action or a piece of work is given when it is called."""

from collections.abc import Callable
from typing import Any

from attrs import define, field

from seedfsm.coding.surfaces import Atlas
from seedfsm.core.state import Record, State
from seedfsm.engine.events import Event
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value


@define
class Context:
    """`before` differs from `state` only for an action, which runs after its step.

    `memory` is stored with the state: replace its values, which are plain JSON, and never change
    one in place. `details` fills the voice's fields. `evidence` goes into the journal.
    """

    atlas: Atlas
    state: State
    before: State
    event: Event
    facts: Record
    memory: dict[str, Any]
    details: dict[str, object] = field(factory=dict)
    evidence: dict[str, object] = field(factory=dict)

    @property
    def spec(self) -> Spec:
        return self.atlas.spec

    def lock(self, variable: str) -> str:
        """A variable of the machine `lock`, or "" if it is not set."""
        return str(self.state.values.get(f"lock.{variable}") or "")


Fact = Callable[[Context], Value]
Action = Callable[[Context], None]
Work = Callable[[Context], str]  # returns the system trigger that ends the work
