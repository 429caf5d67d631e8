"""A spec as its author wrote it: one frozen class for each kind of TOML table.

Names and expressions are still text here. `resolve.py` checks them and builds a `Spec`.
A trailing underscore is dropped in TOML, so `from_` is written `from`.
"""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import field, frozen

Setting = bool | int | str
Target = Literal["focused", "new", "arg"]


@frozen
class IntRange:
    """A whole number from LOW to HIGH, written { int = [LOW, HIGH] }."""

    int_: tuple[int, ...]


Kind = str | tuple[str, ...] | IntRange  # the name of a type, an enumeration's choices, or a range


@frozen
class ComputedFact:
    """A fact that the data expression `from` works out. Its value must be of its `type`.

    If it cannot be computed it is `otherwise`, or with none given, missing.
    """

    type: Kind
    from_: str
    otherwise: Setting | None = None


@frozen
class MemoryTable:
    """Keeps `value` on the events in `on`: under `key` if given, and for each `item` of `each`."""

    on: tuple[str, ...]
    value: str
    key: str | None = None
    each: str | None = None
    if_: str | None = None


@frozen
class ApprovalTable:
    """A call for which `when` holds waits until `people` different people of `role` approve it."""

    when: str
    role: str | None = None
    people: int = 1
    expires: str | None = None
    description: str = ""


@frozen
class Trigger:
    """`target` picks the job that per-job rows move; `arg` is the fact its argument supplies."""

    target: Target = "focused"
    arg: str | None = None
    optional: bool = False  # the argument may be left out
    description: str = ""


@frozen
class Caution:
    """A sentence that the operator sees beside the approving option while `when` holds."""

    when: str
    say: str


@frozen(kw_only=True)
class Question(Trigger):
    """An operator's trigger that the agent proposes. An answer is void once `about` changes."""

    prefix: str
    approve: str
    reject: str = "Reject"
    also: tuple[str, ...] = ()
    min_words: int = 0
    about: str | None = None
    cautions: tuple[Caution, ...] = ()


@frozen
class Triggers:
    """Triggers, under who may fire them."""

    agent: Mapping[str, Trigger] = field(factory=dict)
    operator: Mapping[str, Trigger] = field(factory=dict)
    system: Mapping[str, Trigger] = field(factory=dict)


@frozen
class StateNode:
    """Written as "name", or as { name = [children] }."""

    name: str
    children: tuple[StateNode, ...] = ()


@frozen
class RowTable:
    """One transition. With no `to` the machine stays. `approve` relabels a question's option."""

    from_: tuple[str, ...]
    to: str | None = None
    if_: tuple[str, ...] = ()
    set: str = ""
    do: tuple[str, ...] = ()
    approve: str | None = None
    after: str | None = None  # the row fires by itself after this long in its state


@frozen
class MachineTable:
    """A tree of states, the first of which is the start, and rows keyed by trigger."""

    states: tuple[StateNode, ...]
    per: Literal["project", "job"] = "project"
    true_in: str | None = None
    vars: Mapping[str, Kind] = field(factory=dict)
    work: Mapping[str, str] = field(factory=dict)
    on: Mapping[str, tuple[RowTable, ...]] = field(factory=dict)
    description: str = ""


@frozen
class InterlockTable:
    """Refuses any event for which `when` holds, or has the trigger `first` run before it."""

    when: str
    first: str | None = None
    description: str = ""


@frozen
class Document:
    """A whole spec, after `extends` and `include` have been merged. A domain adds its tables."""

    description: str = ""
    settings: Mapping[str, Setting] = field(factory=dict)
    facts: Mapping[str, Kind | ComputedFact] = field(factory=dict)
    guards: Mapping[str, str] = field(factory=dict)
    effects: Mapping[str, Literal["words", "refusal", "action", "work"]] = field(factory=dict)
    triggers: Triggers = Triggers()
    questions: Mapping[str, Question] = field(factory=dict)
    machines: Mapping[str, MachineTable] = field(factory=dict)
    permits: Mapping[str, Mapping[str, str]] = field(factory=dict)
    interlocks: Mapping[str, InterlockTable] = field(factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(factory=dict)
    data: Mapping[str, str] = field(factory=dict)
    memory: Mapping[str, tuple[MemoryTable, ...]] = field(factory=dict)
    approvals: Mapping[str, ApprovalTable] = field(factory=dict)
    renamed: Mapping[str, str] = field(factory=dict)


@frozen
class InvariantTable:
    """`always`, `can_reach`, `initially`, `never_refused`, or `when` with `then`, `after` or
    `between`."""

    always: str | None = None
    when: str | None = None
    then: str | None = None
    after: str | None = None
    between: str | None = None
    can_reach: str | None = None
    initially: str | None = None
    never_refused: str | None = None
    each: Literal["job"] | None = None
    description: str = ""


@frozen
class Happening:
    """A call of `tool`, with its `result` if it has one; or else a `prompt` from the user."""

    tool: str = ""
    args: Mapping[str, Any] = field(factory=dict)
    result: Any = None
    prompt: str | None = None


@frozen
class FactExample(Happening):
    """What a computed fact `gives`, or that it `fails`, once all that is in `after` happened."""

    after: tuple[Happening, ...] = ()
    memory: Mapping[str, Any] = field(factory=dict)  # what was remembered before that
    now: str | None = None
    gives: Setting | None = None
    fails: bool = False


@frozen
class Examples:
    """Inputs with the result that each must give. A domain adds its own kinds."""

    facts: Mapping[str, tuple[FactExample, ...]] = field(factory=dict)
    memory: Mapping[str, Any] = field(factory=dict)  # for each of those, unless it gives its own
    now: str | None = None


@frozen
class Invariants:
    """The file `tests/invariants.toml`."""

    invariants: Mapping[str, InvariantTable] = field(factory=dict)
    examples: Examples = Examples()


@frozen
class Lesson:
    """The words of a refusal. Of the moves in `try`, only those that are enabled are shown."""

    why: str
    expect: str = ""
    do: str = ""
    try_: tuple[str, ...] | None = None


@frozen
class Notice:
    """What an effect tells the agent and the operator."""

    agent: str = ""
    operator: str = ""


@frozen
class Line:
    """A line that describes the present state while `when` holds."""

    say: str
    when: str = "true"


@frozen
class Voice:
    """The file `voice.toml`. It holds words, and no verdict depends on it."""

    primer: str = ""  # told at the start of each session
    refusals: Mapping[str, Lesson] = field(factory=dict)
    notices: Mapping[str, Notice] = field(factory=dict)
    briefing: Mapping[str, Line] = field(factory=dict)
    cover: Mapping[str, str] = field(factory=dict)
