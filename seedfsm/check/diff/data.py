"""Changes that no step shows: invariants, word floors, patterns and the other tables."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import asdict

from seedfsm.check.diff.behaviour import Change, Kind
from seedfsm.check.diff.samples import expanded
from seedfsm.coding.tables import tables
from seedfsm.spec.resolved import Invariant, Spec

NONE = "(none)"
# What leaves one of these tables is no longer run, compared or judged.
_ENFORCING = ("suite", "harness settings", "tool", "effect")


def weakened_claims(old: Spec, new: Spec) -> Iterator[Change]:
    """Invariants and examples that the new spec lacks or states differently. Names do not count."""
    named = {claim.name: claim for claim in new.invariants}
    for claim in old.invariants:
        if not any(_same(claim, other) for other in new.invariants):
            now = named[claim.name].statement if claim.name in named else NONE
            yield Change("weakened", "invariant", claim.name, claim.statement, now)
    for key, was, now in _edits(asdict(old.examples), asdict(new.examples)):
        yield Change("changed" if was == NONE else "weakened", "example", key, was, now)
    for claim in new.invariants:
        if not any(claim.name == other.name or _same(claim, other) for other in old.invariants):
            yield Change("changed", "invariant", claim.name, NONE, claim.statement)


def _same(one: Invariant, other: Invariant) -> bool:
    """The same text can stand for other leaves, once a state is added under a parent."""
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
        for key, gone, come in _edits(olds[topic], news[topic]):
            lost = topic in _ENFORCING and gone not in (NONE, "words")
            yield Change("permitted" if lost else "changed", topic, key, gone, come)


def _tables(spec: Spec, other: Spec) -> Mapping[str, Mapping[str, Any]]:
    document, shared = spec.document, other.document
    surfaces = {
        name: {**asdict(surface), "before": None, "paths": _patterns(surface.paths)}
        for name, surface in tables(spec).ordered_surfaces().items()
    }
    questions = {
        name: {**asdict(question), "min_words": None, "description": None, "cautions": None}
        for name, question in document.questions.items()
    }
    return {
        "surface": {
            **surfaces,
            "(order)": " > ".join(n for n in surfaces if n in tables(other).ordered_surfaces()),
        },
        "question": questions,
        "argument": {
            name: event.arg
            for name, event in spec.events.items()
            if name in other.events and event.kind == "trigger"
        },
        "work": {
            f"{name}.{leaf}": work
            for name, chart in spec.machines.items()
            for leaf, work in chart.work.items()
            if name in other.machines and leaf in other.machines[name].leaves
        },
        "effect": {name: kind for name, kind in document.effects.items() if name in shared.effects},
        # A setting that only one spec has was renamed or inlined, and shows in the steps if at all.
        "setting": {
            k: v
            for k, v in document.settings.items()
            if k in shared.settings or k in spec.domain.settings
        },
        "layout": asdict(tables(spec).layout),
        "suite": {**asdict(tables(spec).suite), "pytest_config": None},
        "pytest": {"config": tables(spec).suite.pytest_config},
        "shell": asdict(tables(spec).shell),
        "tool": {name: asdict(tool) for name, tool in tables(spec).tools.items()},
        "harness settings": {
            name: asdict(each) for name, each in tables(spec).harness_settings.items()
        },
        "template": tables(spec).template,
    }


def _patterns(paths: tuple[str, ...]) -> list[str]:
    parts = (path.partition("/") for path in paths)
    return sorted({f"{anchor}/{each}" for anchor, _, rest in parts for each in expanded([rest])})


def _edits(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, str, str]]:
    """Each dotted key whose value differs. Of a list, only the items that differ are shown."""
    if isinstance(old or new, Mapping):
        old, new = old or {}, new or {}
        for name in {**old, **new}:
            yield from _edits(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif isinstance(old or new, list | tuple) and not (
        key.startswith("writes.") or key == "project"
    ):
        old, new = old or (), new or ()
        gone, come = (
            [each for each in old if each not in new],
            [each for each in new if each not in old],
        )
        if gone or come:
            yield key, ", ".join(gone) or NONE, ", ".join(come) or NONE
    elif old != new and (old or new or key.startswith(("watched.", "writes."))):
        yield key, _value(old), _value(new)


def _value(value: object) -> str:
    return NONE if value is None else value if isinstance(value, str) else json.dumps(value)
