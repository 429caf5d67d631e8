"""Journal entries. Each ends in a digest of itself and of the one before."""

import functools
import hashlib
import json
import time
from collections.abc import Collection, Mapping
from typing import Any, Literal, NotRequired, Required, TypedDict, cast

from seedfsm.core.state import Record, State
from seedfsm.core.step import Step
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Ref

FORMAT = 1
PROMPT_FACT = "name"  # which holds the first line of a prompt
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class NotedStep(TypedDict):
    """One call of `step`, with the facts that it read."""

    event: str
    facts: Record
    outcome: str
    job: NotRequired[str]
    applied: NotRequired[bool]


class Entry(TypedDict, total=False):
    """A key whose value would be empty is left out."""

    event: Required[str]
    seq: int
    time: str
    at: float  # the time in seconds since 1970, under a spec with timed rows
    subject: str
    verdict: Literal["allowed", "refused"]
    cause: str
    session: str
    call: str
    job: str
    plugin: str  # only under a coding spec
    spec: str
    steps: list[NotedStep]
    moved: Record  # the machines and ints that changed, with their new values
    evidence: dict[str, Any]
    digest: str


def chain(previous: str, entry: Mapping[str, object]) -> tuple[str, str]:
    """The entry's digest, and its text with that digest in it."""
    text = _encode(entry)
    digest = hashlib.sha256((previous + text).encode()).hexdigest()[:32]
    return digest, f'{text[:-1]},"digest":"{digest}"}}'


def parse(text: str) -> Entry:
    """A line that is not an entry reads as one, so that `replay` can report it."""
    try:
        entry = json.loads(text)
    except ValueError, TypeError, RecursionError:
        entry = None
    return cast(Entry, entry) if isinstance(entry, dict) else Entry(event="damaged")


def outcome(result: Step) -> str:
    """How a step ended, in the words that the journal keeps."""
    if result.refusal:
        return f"refused by {result.refusal.kind} {result.refusal.name}"
    if result.first:
        return f"waits for {result.first}"
    return " ".join(["accepted", *result.effects])


@functools.lru_cache(maxsize=1)
def timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def rules_of(spec: Spec) -> str:
    """A spec's tables. They are text, because their order counts and that of an entry does not."""
    return json.dumps(spec.source)


def starting_point(spec: Spec, state: State) -> dict[str, object]:
    """The evidence from which the entries that follow can be replayed anywhere."""
    return {"rules": rules_of(spec), "state": public(state, private_variables(spec))}


@functools.lru_cache(maxsize=16)
def private_variables(spec: Spec) -> tuple[str, ...]:
    """Those that can hold the words of a prompt, which reach no journal and no export."""
    assignments = (each for row in spec.rows() for each in row.assignments)
    keys = {each.place.key for each in assignments if each.value == Ref("facts", PROMPT_FACT)}
    return tuple(sorted(keys)) if keys and spec.facts[PROMPT_FACT].kind == "text" else ()


def public(state: State, private: Collection[str]) -> dict[str, Any]:
    """A state as plain data, with its private variables empty."""

    def blanked(record: Record) -> Record:
        return {key: None if key in private else value for key, value in record.items()}

    jobs = {id_: blanked(job) for id_, job in state.jobs.items()}
    return {"values": blanked(state.values), "jobs": jobs}
