"""All that the governor remembers between events, as JSON text."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypedDict

from attrs import asdict, evolve, field, fields, frozen

from seedfsm.core.state import State
from seedfsm.engine.events import Request
from seedfsm.errors import InputError, StoreError
from seedfsm.spec.problems import SpecError
from seedfsm.spec.strict import structure
from seedfsm.store import Ledger, NewerFormat

FORMAT = 2


@frozen
class Awaited:
    """A call whose result has yet to come. Its arguments are JSON text."""

    session: str | None
    id: str | None
    tool: str
    arguments: str


@frozen
class Snapshot:
    state: State | None = None
    spec: str = ""  # the digest of the spec that the journal last recorded
    work: int = 0  # the journal entry that began the latest piece of work
    requests: tuple[Request, ...] = ()
    answered: tuple[str, ...] = ()  # questions that may not be asked or answered again
    handled: Mapping[str, str] = field(factory=dict)  # recent events, and why each was refused
    untold: tuple[str, ...] = ()  # notices that the operator could not be shown at the time
    kept: Mapping[str, Any] = field(factory=dict)  # the domain's own state
    private: tuple[str, ...] = ()  # the variables that hold a prompt's words
    timers: Mapping[str, float] = field(factory=dict)
    moved: float = 0  # when a machine last moved, under a spec with timed rows
    awaited: tuple[Awaited, ...] = ()
    calls: str = ""  # marks of the latest calls, by which a repeat is known
    memory: str = ""


_MEMORY = ',"memory":\n'  # no other line break is in the text
_FIELDS = ("requests", *(f.name for f in fields(Snapshot) if f.name not in ("requests", "memory")))
_encode = json.JSONEncoder(
    separators=(",", ":"), check_circular=False, default=lambda each: asdict(each, recurse=False)
).encode


class Saved(TypedDict):
    """What `Governor.snapshot` gives: a snapshot, and where the journal stood."""

    snapshot: dict[str, Any] | None
    length: int
    digest: str


def encode(snapshot: Snapshot) -> str:
    """Empty fields are left out. The memory is JSON already, and is never parsed whole."""
    data = {name: value for name in _FIELDS if (value := getattr(snapshot, name))}
    text = _encode({**data, "format": FORMAT})
    return f"{text[:-1]}{_MEMORY}{snapshot.memory}}}" if snapshot.memory else text


def decode(text: str) -> Snapshot:
    if not text:
        return Snapshot()
    try:
        head, _, memory = text.partition(_MEMORY)
        data = json.loads(head + "}") | {"memory": memory[:-1]} if memory else json.loads(text)
        if (version := data.pop("format")) > FORMAT:
            raise NewerFormat(f"The snapshot has format {version}. Upgrade seedfsm to read it.")
        if version == 1:
            data["kept"] = data.pop("memory")
            data["untold"] = data["kept"].pop("untold", [])
        return structure(data, Snapshot)
    except (ValueError, TypeError, KeyError, AttributeError, SpecError) as error:
        raise StoreError(
            f"The stored snapshot is damaged: {error}."
            " The operator rebuilds it with `seedfsm repair`."
        ) from error


def waiting(text: str, now: float) -> tuple[Request, ...]:
    """The requests in a stored snapshot that still need an answer, the oldest first."""
    requests = decode(text).requests
    return tuple(each for each in requests if not (each.is_granted or each.has_expired(now)))


def waits_until(text: str) -> float | None:
    """When the last of those requests expires; None if there are none, which is quick to tell."""
    requests = waiting(text, -math.inf) if text.startswith('{"requests":') else ()
    return max((each.expires or math.inf for each in requests), default=None)


def saved(ledger: Ledger) -> Saved:
    """The memory stays text, since a JSON parser would round its decimals."""
    snapshot = decode(ledger.snapshot)
    data = json.loads(encode(evolve(snapshot, memory=""))) | {"memory": snapshot.memory}
    return Saved(
        snapshot=data if ledger.snapshot else None, length=ledger.length, digest=ledger.digest
    )


def resumed(data: Mapping[str, Any]) -> Ledger:
    """The journal's length is carried over, since the ids of requests count from it."""
    match data:
        case {"snapshot": dict() | None as kept, "length": int() as length, "digest": str() as end}:
            return Ledger("" if kept is None else encode(decode(json.dumps(kept))), length, end)
    raise InputError(f"a snapshot is the dict that `Governor.snapshot()` gave, not {data!r:.60}")
