"""Changes that no step shows: invariants, data expressions, durations and the other tables.

Where it cannot be told which way an edit cuts, it counts as newly permitted.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import asdict

from seedfsm.check.diff.change import Change, Kind
from seedfsm.spec.data import Keeping
from seedfsm.spec.resolved import Invariant, Spec

NONE = "(none)"
Path = tuple[str, ...]  # of keys, from a table down to one value
Edit = tuple[Path, Any, Any]  # with the old value and the new; None if there is none


def weakened_invariants(old: Spec, new: Spec) -> Iterator[Change]:
    """Invariants and examples that the new spec lacks or states differently. Names do not count."""
    named = {each.name: each for each in new.invariants}
    for each in old.invariants:
        if not any(_same(each, other) for other in new.invariants):
            now = named[each.name].statement if each.name in named else NONE
            yield Change("weakened", "invariant", each.name, each.statement, now)
    for path, before, after in edits(asdict(old.examples), asdict(new.examples)):
        is_added = before is None or (path[0] == "facts" and only_grows(before, after))
        yield from edited("changed" if is_added else "weakened", "example", (path, before, after))
    for each in new.invariants:
        if not any(each.name == other.name or _same(each, other) for other in old.invariants):
            yield Change("changed", "invariant", each.name, NONE, each.statement)


def _same(one: Invariant, other: Invariant) -> bool:
    """The same text can stand for more or less, once a parent state or a group has changed."""
    meanings = [(each.kind, each.when, each.then, each.each_job) for each in (one, other)]
    return meanings[0] == meanings[1] or one.statement == other.statement


def edited_data(old: Spec, new: Spec) -> Iterator[Change]:
    for name, was in old.document.questions.items():
        if (now := new.document.questions.get(name)) and was.min_words != now.min_words:
            kind: Kind = "permitted" if now.min_words < was.min_words else "refused"
            before, after = (f"{each.min_words} words" for each in (was, now))
            yield Change(kind, "word floor", now.prefix, before, after)
    olds, news = _tables(old, new), _tables(new, old)
    for topic in olds:
        for edit in edits(olds[topic], news[topic]):
            yield from edited(_KINDS.get(topic, _harmless)(*edit), topic, edit)


def _tables(spec: Spec, other: Spec) -> Mapping[str, Mapping[str, Any]]:
    document, shared = spec.document, other.document
    types = {**spec.facts, **{k: t for m in spec.machines.values() for k, t in m.variables.items()}}
    return {
        "question": {
            name: {**asdict(question), "min_words": None, "description": None, "cautions": None}
            for name, question in document.questions.items()
        },
        "argument": {
            name: event.arg and event.arg + " (optional)" * event.optional
            for name, event in spec.events.items()
            if name in other.events and event.kind == "trigger"
        },
        "work": {
            f"{name}.{leaf}": work
            for name, machine in spec.machines.items()
            for leaf, work in machine.work.items()
            if name in other.machines and leaf in other.machines[name].leaves
        },
        "effect": {name: kind for name, kind in document.effects.items() if name in shared.effects},
        # A setting that only one spec has was renamed or inlined, and shows where it is used.
        "setting": {
            name: value
            for name, value in document.settings.items()
            if name in shared.settings or name in spec.domain.settings
        },
        "range": {key: f"{t.low} to {t.high}" for key, t in types.items() if t.kind == "int"},
        "duration": {
            f"{row.machine}.{row.trigger} from {leaf}": f"{row.after:,} s"
            for row in spec.rows()
            if row.after
            for state in row.table.from_
            for leaf in sorted(spec.machines[row.machine].within[state])
        },
        "computed fact": {name: each.shown(expanded=True) for name, each in spec.computed.items()},
        "memory": {name: "; ".join(map(_kept, ways)) for name, ways in spec.memory.items()},
        "group": {name: sorted(tools) for name, tools in document.groups.items()},
        "approval": {
            name: {
                "when": " ".join(document.approvals[name].when.split()),
                "role": each.role,
                "people": each.people,
                "expires": each.expires,
            }
            for name, each in spec.approvals.items()
        },
    }


def _kept(way: Keeping) -> str:
    parts = {"each": way.each, "if": way.when, "key": way.key, "value": way.value}
    formulas = (f"{name} {formula.expanded}" for name, formula in parts.items() if formula)
    return ", ".join([f"on {' '.join(sorted(way.events))}", *formulas])


def _harmless(path: Path, old: Any, new: Any) -> Kind:
    return "changed"


def _unless_new(path: Path, old: Any, new: Any) -> Kind:
    return "changed" if old is None else "permitted"


def _of_approval(path: Path, old: Any, new: Any) -> Kind:
    """The steps show which calls need an approval, and not who gives it or for how long."""
    match path[1:]:
        case ["people"]:
            return "permitted" if new < old else "refused"
        case ["expires"]:
            return "permitted" if (new or math.inf) > (old or math.inf) else "refused"
        case ["role"]:
            return "refused" if old is None else "permitted"
    return "changed"


def _of_question(path: Path, old: Any, new: Any) -> Kind:
    """`about` says when an answer is void."""
    return _unless_new(path, old, new) if path[1:] == ("about",) else "changed"


_KINDS: Mapping[str, Callable[[Path, Any, Any], Kind]] = {
    "question": _of_question,
    "effect": lambda _, old, new: "changed" if old == "words" else "permitted",
    "duration": lambda *_: "permitted",
    "computed fact": _unless_new,
    "memory": _unless_new,
    "approval": _of_approval,
}


def edits(old: Any, new: Any, path: Path = ()) -> Iterator[Edit]:
    """Each value that differs. A table that only one side has is a single edit."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from edits(old.get(key), new.get(key), (*path, key))
    elif _plain(old) != _plain(new):
        yield path, old, new


def only_grows(old: Any, new: Any) -> bool:
    """Whether both are lists, or absent, and the new one has all that the old one has."""
    lists = all(isinstance(each or (), list | tuple) for each in (old, new))
    return lists and all(each in (new or ()) for each in old or ())


def edited(kind: Kind, topic: str, edit: Edit) -> Iterator[Change]:
    """A table is shown key by key, and of a list only the items that differ."""
    path, old, new = edit
    if isinstance(old or new, Mapping) and _plain(old or new):
        for key, before, after in edits(_plain(old or {}), _plain(new or {}), path):
            yield from edited(kind, topic, (key, before, after))
        return
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        gone, come = [x for x in old if x not in new], [x for x in new if x not in old]
        old, new = (gone, come) if gone or come else (old, new)
    yield Change(kind, topic, ".".join(path), _words(old), _words(new))


def _plain(value: Any) -> Any:
    """Without what is unset, and with lists for tuples."""
    if isinstance(value, Mapping):
        kept = ((key, _plain(each)) for key, each in value.items())
        return {key: each for key, each in kept if each not in (None, [], {})}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _words(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_words, value)) or NONE
    if value is None or isinstance(value, str):
        return NONE if value is None else value
    return json.dumps(_plain(value), ensure_ascii=False, default=str)
