"""Journal entries. Each ends in a digest of itself and of the one before."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from seedfsm.core.step import Step
from seedfsm.spec.resolved import Spec

Entry = dict[str, Any]
FORMAT = 1
_RULES = (
    "settings",
    "facts",
    "guards",
    "effects",
    "triggers",
    "questions",
    "machines",
    "permits",
    "interlocks",
    "layout",
    "shell",
)


def chain(previous: str, entry: Mapping[str, object]) -> tuple[str, str]:
    """The entry's digest, and its text with that digest in it."""
    text = json.dumps(entry, sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256((previous + text).encode()).hexdigest()[:32]
    return digest, f'{text[:-1]},"digest":"{digest}"}}'


def parse(text: str) -> Entry:
    """A line that is not an entry reads as one, so that `replay` can report it."""
    try:
        entry = json.loads(text)
    except ValueError, TypeError, RecursionError:
        entry = None
    return entry if isinstance(entry, dict) else {"event": "damaged"}


def outcome(result: Step) -> str:
    """How a step ended, in the words that the journal keeps."""
    if result.refusal:
        return f"refused by {result.refusal.kind} {result.refusal.name}"
    if result.first:
        return f"waits for {result.first}"
    return " ".join(["accepted", *result.effects])


def rules_of(spec: Spec) -> str:
    """What `step` needs of a spec. It is text because its order counts and an entry's does not."""
    return json.dumps({table: spec.source[table] for table in _RULES if table in spec.source})
