"""What a fact, an action or a piece of work is given when it is called."""

from collections.abc import Callable

from attrs import define, field

from seedfsm.core.state import Record, State
from seedfsm.engine.events import Event
from seedfsm.spec.resolved import Spec


@define(kw_only=True)
class Context:
    """Where things stand. A domain adds its own fields.

    `before` differs from `state` only for an action, which runs after its step. `details` fills
    the fields of the voice, and `evidence` goes into the next journal entry. Long work can ask
    `is_wanted` whether its result is still waited for.
    """

    spec: Spec
    event: Event
    state: State = field(init=False)
    before: State = field(init=False)
    facts: Record = field(init=False)
    session: str = field(init=False)
    now: float = field(init=False)  # in seconds since 1970
    details: dict[str, object] = field(factory=dict)
    evidence: dict[str, object] = field(factory=dict)
    is_wanted: Callable[[], bool] = lambda: True
