"""All that the governor remembers between events, as plain JSON."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from attrs import evolve, field, frozen

from seedfsm.core.state import State
from seedfsm.engine.events import Request
from seedfsm.errors import StoreError
from seedfsm.spec.problems import SpecError
from seedfsm.spec.strict import converter, structure
from seedfsm.store import NewerFormat

FORMAT = 1


@frozen
class Snapshot:
    state: State | None = None
    spec: str = ""  # the digest of the spec that the journal last recorded
    requests: tuple[Request, ...] = ()
    answered: tuple[str, ...] = ()  # questions that may not be asked or answered again
    handled: Mapping[str, str] = field(factory=dict)  # recent events, and why each was refused
    memory: Mapping[str, Any] = field(factory=dict)


def encode(snapshot: Snapshot) -> str:
    state = snapshot.state and {"values": snapshot.state.values, "jobs": snapshot.state.jobs}
    rest = converter.unstructure(evolve(snapshot, state=None))
    return json.dumps({**rest, "format": FORMAT, "state": state}, separators=(",", ":"))


@functools.lru_cache(maxsize=4)
def decode(text: str) -> Snapshot:
    if not text:
        return Snapshot()
    try:
        data = json.loads(text)
        if (version := data.pop("format")) > FORMAT:
            raise NewerFormat(f"The snapshot has format {version}. Upgrade seedfsm to read it.")
        return structure(data, Snapshot)
    except (ValueError, TypeError, KeyError, AttributeError, SpecError) as error:
        raise StoreError(
            f"The stored snapshot is damaged: {error}."
            " The operator rebuilds it with `seedfsm repair`."
        ) from error
