"""All that the governor remembers between events, as JSON text."""

import json
from collections.abc import Mapping
from typing import Any, TypedDict

from attrs import field, frozen

from seedfsm.core.state import State
from seedfsm.engine.events import Request
from seedfsm.errors import InputError, StoreError
from seedfsm.spec.problems import SpecError
from seedfsm.spec.strict import converter, structure
from seedfsm.store import Ledger, NewerFormat

FORMAT = 2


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


class Saved(TypedDict):
    """What `Governor.snapshot` gives: a snapshot, and where the journal stood."""

    snapshot: dict[str, Any] | None
    length: int
    digest: str


def encode(snapshot: Snapshot) -> str:
    return json.dumps({**converter.unstructure(snapshot), "format": FORMAT}, separators=(",", ":"))


def decode(text: str) -> Snapshot:
    if not text:
        return Snapshot()
    try:
        data = json.loads(text)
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


def saved(ledger: Ledger) -> Saved:
    return Saved(
        snapshot=json.loads(ledger.snapshot or "null"), length=ledger.length, digest=ledger.digest
    )


def resumed(data: Mapping[str, Any]) -> Ledger:
    """The journal's length is carried over, since the ids of requests count from it."""
    match data:
        case {"snapshot": dict() | None as kept, "length": int() as length, "digest": str() as end}:
            return Ledger("" if kept is None else encode(decode(json.dumps(kept))), length, end)
    raise InputError(f"a snapshot is the dict that `Governor.snapshot()` gave, not {data!r:.60}")
