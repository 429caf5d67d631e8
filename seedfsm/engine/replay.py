"""Checking a journal: nothing altered, nothing removed, and each step judged the same again."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from attrs import define, field, frozen

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.state import State, adapt
from seedfsm.core.step import step
from seedfsm.engine import jobs, journal, timers
from seedfsm.engine.journal import Entry, NotedStep
from seedfsm.engine.snapshot import decode
from seedfsm.errors import InputError
from seedfsm.spec.loader import spec_from_data
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import Spec
from seedfsm.spec.strict import structure
from seedfsm.store import Store


@frozen
class Finding:
    seq: int
    kind: str  # "altered", "removed" or "differs"
    message: str


def export(store: Store) -> dict[str, Any]:
    """The journal with where it should end. `entries` is read as it is iterated."""
    ledger = store.read()
    snapshot = decode(ledger.snapshot)
    entries = map(journal.parse, store.entries())
    return {
        "format": journal.FORMAT,
        "length": ledger.length,
        "digest": ledger.digest,
        "state": snapshot.state and journal.public(snapshot.state, snapshot.private),
        "entries": (e for count, e in enumerate(entries) if count < ledger.length),
    }


def replay(exported: dict[str, Any], today: Spec | None = None) -> Iterator[Finding]:
    """Each entry is judged by the spec that it recorded, and also by `today` if that differs."""
    if exported.get("format") != journal.FORMAT or not {"length", "entries"} <= exported.keys():
        raise InputError(
            "expected a whole journal, as `seedfsm log --json` prints it with no filter"
        )
    run = Replay(today)
    yield from run.follow(exported["entries"])
    if run.seq != exported["length"]:
        yield Finding(
            run.seq + 1, "removed", f"the journal should run to entry {exported['length']}"
        )
    elif run.digest != exported.get("digest"):
        yield Finding(run.seq, "altered", "the journal does not end in the stored digest")
    elif run.state and not run.leads_to(exported.get("state")):
        yield Finding(
            run.seq, "differs", "the stored state is not the one that the journal leads to"
        )


@frozen
class Survey:
    """How far a journal is unbroken, and what it leads to there."""

    length: int
    digest: str
    is_whole: bool
    state: State | None  # None if its steps can no longer be judged as they were
    private: tuple[str, ...]  # the variables of which it holds nothing
    evidence: dict[str, Any]  # the latest under each key

    def leads_to(self, state: State | None) -> bool:
        return _alike(self.state, state, self.private)


def survey(texts: Sequence[str], head: tuple[int, str] | None) -> Survey:
    """`head` is the length and the digest at which the journal should end."""
    run, evidence, is_faithful = Replay(), dict[str, Any](), True
    for entry in map(journal.parse, texts):
        if not run.continues_with(entry):
            break
        is_faithful = not list(run.follow([entry])) and (is_faithful or entry["event"] == "repair")
        evidence |= entry.get("evidence", {})
    is_whole = head == (run.seq, run.digest) and run.seq == len(texts)
    return Survey(
        run.seq, run.digest, is_whole, run.state if is_faithful else None, run.private, evidence
    )


@define
class Replay:
    today: Spec | None = None
    seq: int = 0
    digest: str = ""
    state: State | None = None
    _spec: Spec | None = None
    _timers: timers.Timers = frozendict()
    _same_rules: bool = field(default=True, init=False)

    @property
    def private(self) -> tuple[str, ...]:
        return journal.private_variables(self._spec) if self._spec else ()

    def leads_to(self, exported: object) -> bool:
        try:
            return _alike(self.state, structure(exported, State), self.private)
        except InputError:
            return False

    def follow(self, entries: Iterable[Entry]) -> Iterator[Finding]:
        for entry in entries:
            try:
                yield from self._linked(entry)
                yield from self._judged(entry)
            except (InputError, ValueError, TypeError, LookupError, AttributeError) as error:
                yield Finding(self.seq, "altered", f"it cannot be replayed: {error}")

    def continues_with(self, entry: Entry) -> bool:
        body = {key: value for key, value in entry.items() if key != "digest"}
        return journal.chain(self.digest, body)[0] == entry.get("digest")

    def _linked(self, entry: Entry) -> Iterator[Finding]:
        self.seq += 1
        if isinstance(seq := entry.get("seq"), int) and seq > self.seq:
            yield Finding(self.seq, "removed", f"the journal goes on at entry {seq}")
            self.seq = seq
        elif not self.continues_with(entry):
            yield Finding(self.seq, "altered", "it does not match its digest")
        self.digest = str(entry.get("digest"))

    def _judged(self, entry: Entry) -> Iterator[Finding]:
        if entry["event"] == "repair":
            self.state = None  # it says where the state went on from
        if entry["event"] in ("spec", "repair"):
            rules = entry["evidence"]["rules"]
            self._spec = spec_from_data(json.loads(rules), stored=True)
            self._same_rules = self.today is None or journal.rules_of(self.today) == rules
            self.state = adapt(
                self._spec, self.state or structure(entry["evidence"]["state"], State)
            )
        if self._spec is None or self.state is None:
            return
        if entry["event"] == "archive":
            self.state = jobs.without(self.state, entry["evidence"]["jobs"])
        at = entry.get("at", 0)
        self._timers = timers.started(self._spec, self._timers, self.state, (), at)
        for noted in entry.get("steps", ()):
            result = step(self._spec, self.state, noted["event"], noted["facts"], noted.get("job"))
            now = journal.outcome(result)
            if now == noted["outcome"] and self.today and not self._same_rules:
                now = _judged_today(self.today, self._spec, self.state, noted)
            if now != noted["outcome"]:
                yield Finding(
                    self.seq, "differs", f"{noted['event']} was {noted['outcome']}; now {now}"
                )
            if noted.get("applied"):
                due = timers.deadlines(self._spec, self._timers, self.state).get(noted["event"], at)
                if due > at:
                    yield Finding(self.seq, "differs", f"{noted['event']} fired before its time")
                self.state = result.state
                self._timers = timers.started(self._spec, self._timers, self.state, result.rows, at)


def _alike(one: State | None, other: State | None, private: tuple[str, ...]) -> bool:
    return bool(one and other and journal.public(one, private) == journal.public(other, private))


def _judged_today(spec: Spec, recording: Spec, state: State, noted: NotedStep) -> str:
    """The recorded outcome if the verdict is the same: another name for its cause is no change.

    A fact that is new since the recording may have had any value, so each is tried.
    """
    was: str = noted["outcome"]
    try:
        state = adapt(spec, state)
    except InputError as error:
        return str(error)
    choices = domains(spec, names_in(spec, state))
    new = {name: values for name, values in choices.items() if name not in recording.facts}
    event, job = noted["event"], noted.get("job")
    if event not in spec.events:
        return unknown("event", event, spec.events)
    tried = branches(lambda facts: step(spec, state, event, facts, job), new, noted["facts"])
    results = [result for _, result in tried]
    refusal, now = results[0].refusal, journal.outcome(results[0])
    if refusal and refusal.kind == "fact" and now != was:
        return f"it depends on {refusal.name}, which was not recorded"
    return (
        was if any(journal.outcome(each).split()[0] == was.split()[0] for each in results) else now
    )
