"""From a write, a read or a command to the permits that it needs, and their verdict."""

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from seedfsm.coding.disk import MAX_PATH
from seedfsm.coding.events import Batch, Edit, Read, Run, Write
from seedfsm.coding.facts import path_facts
from seedfsm.coding.surfaces import Location
from seedfsm.coding.tables import tables
from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, pending_work
from seedfsm.core.step import step
from seedfsm.core.text import count_words, one_line
from seedfsm.engine.events import Event
from seedfsm.engine.transaction import Transaction
from seedfsm.errors import InputError
from seedfsm.spec.terms import Const

if TYPE_CHECKING:
    from seedfsm.coding.shell import Analysis


@frozen
class Need:
    permit: str
    facts: Record
    subject: str = ""
    late: bool = False


def needs(transaction: Transaction, event: Event) -> Iterator[Need]:
    """What the spec declares no permit for is free."""
    match event:
        case Batch(actions):
            for action in actions:
                yield from needs(
                    transaction, evolve(action, cwd=posixpath.join(event.cwd, action.cwd))
                )
        case Write(path, content):
            for location in _locations(transaction, event, path):
                words = {"words": _words(transaction, location, content)}
                yield _need(transaction, f"write.{location.surface}", location, words)
        case Read(path):
            for location in _locations(transaction, event, path):
                own = f"read.{location.surface}"
                permit = own if own in transaction.spec.events else "read.other"
                yield _need(transaction, permit, location, {})
        case Run(command):
            analysis = analyse(transaction, event, command)
            # Writes come first, so that a refusal names the path where one is known.
            history = f"/{tables(transaction.spec).layout.history}"  # whose words are counted
            for path in analysis.writes:
                content = analysis.content(path) if path.endswith(history) else None
                for need in needs(transaction, Write(path, content)):
                    yield evolve(need, late=True) if path in analysis.late else need
            yield from (Need(f"run.{name}", {}) for name in sorted(analysis.classes))


def analyse(transaction: Transaction, event: Event, command: str) -> Analysis:
    from seedfsm.coding import shell  # slow to import, and file tools never need it

    atlas = transaction.atlas
    cwd = posixpath.join(atlas.places.project, event.cwd)
    table, disk = tables(transaction.spec).shell, transaction.world.disk(atlas)
    return shell.analyse(command, cwd, table, disk, atlas.places.home)


def judge(transaction: Transaction, wanted: list[Need], name: str) -> str | None:
    """Allow or refuse a call as a whole. Returns the trigger to fire first, if there is one."""
    wanted = [need for need in wanted if need.permit in transaction.spec.events]
    waiting = None
    for need in wanted:
        facts = transaction.facts(need.facts)
        result = transaction.judge(need.permit, facts)
        if refusal := _too_early(transaction, need) or result.refusal:
            transaction.reply.details["plugin"] = need.facts.get("plugin") or ""
            transaction.refuse(need.permit, refusal, facts, need.subject)
            return None
        waiting = waiting or (result.first and (need, result.first))
    if waiting:
        need, first = waiting
        facts = transaction.facts(need.facts)
        if transaction.reply.first:
            transaction.refuse(need.permit, Refusal("interlock", first), facts, need.subject)
        elif transaction.event.overlapping:
            transaction.refuse(need.permit, Refusal("form", "overlapping"), facts, need.subject)
        elif _defeats_itself(transaction, first, wanted):
            transaction.refuse(need.permit, Refusal("form", "split_the_call"), facts, need.subject)
        else:
            return first
        return None
    main = wanted[0] if wanted else Need(name, {})
    transaction.reply.details["plugin"] = main.facts.get("plugin") or ""
    transaction.record(main.permit, main.subject)
    return None


def _too_early(transaction: Transaction, need: Need) -> Refusal | None:
    """Only a permit that reads nothing can be judged before the state is known."""
    checks = transaction.spec.events[need.permit].checks
    depends = need.late and not all(isinstance(check.test, Const) for check in checks)
    return Refusal("form", "after_a_trigger") if depends else None


def _defeats_itself(transaction: Transaction, first: str, wanted: list[Need]) -> bool:
    """Whether the call would be refused wherever `first` comes to rest, making it pointless."""
    spec, state = transaction.spec, transaction.state
    choices = domains(spec, names_in(spec, state))
    tried = branches(lambda facts: step(spec, state, first, facts), choices, {})
    rests = [r.state for _, r in tried if r.accepted and not pending_work(spec, r.state)]
    return bool(rests) and all(
        any(step(spec, rest, need.permit, transaction.facts(need.facts)).refusal for need in wanted)
        for rest in rests
    )


def _locations(transaction: Transaction, event: Event, path: str) -> list[Location]:
    if not path or "\0" in path or len(path) > MAX_PATH:
        raise InputError(f"a path must have 1 to {MAX_PATH} characters and no NUL: {path!r:.80}")
    atlas = transaction.atlas
    if path.startswith("~/"):
        path = atlas.places.home + path[1:]
    absolute = posixpath.join(atlas.places.project, event.cwd, path)
    return atlas.readings(absolute, transaction.world.disk(atlas))


def _need(transaction: Transaction, permit: str, location: Location, more: Record) -> Need:
    return Need(
        permit, {**path_facts(transaction.atlas, location), **more}, one_line(location.path)
    )


def _words(transaction: Transaction, location: Location, content: str | Edit | None) -> int:
    atlas = transaction.atlas
    if content is None or not location.inner or location.inner != tables(atlas.spec).layout.history:
        return 0
    if isinstance(content, Edit):
        text = transaction.world.disk(atlas).text(
            posixpath.join(atlas.places.project, location.path)
        )
        content = text.replace(content.old, content.new, -1 if content.everywhere else 1)
    return count_words(content)
