"""Edits to the coding tables. Each counts as newly permitted unless it is known to be otherwise,
so a key that is added to these tables later is covered too."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from attrs import asdict, fields_dict

from seedfsm.check.diff.change import Change
from seedfsm.check.diff.data import Path, edited, edits, only_grows
from seedfsm.coding import runners
from seedfsm.coding.for_check.samples import expanded
from seedfsm.coding.suite import ALL, EACH
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.spec.model import Document
from seedfsm.spec.resolved import Spec

_TOPICS = {"surfaces": "surface", "plugins": "plugin", "tools": "tool"}


def edited_tables(old: Spec, new: Spec) -> Iterator[Change]:
    olds, news = _tables(old, new), _tables(new, old)
    for table in olds:
        for path, was, now in edits(olds[table], news[table]):
            is_known = _is_sampled(table, path, was, now) or _is_safe(table, path, was, now)
            if table == "plugins" and len(path) == 1 and was is None:
                is_known = _runs_as_usual(now) or _was_unguarded(path[0], old, new)
            topic = _TOPICS.get(table, table.replace("_", " "))
            yield from edited("changed" if is_known else "permitted", topic, (path, was, now))


def _tables(spec: Spec, other: Spec) -> dict[str, Any]:
    own = asdict(tables(spec), filter=lambda field, _: field not in fields_dict(Document).values())
    surfaces = tables(spec).ordered_surfaces()
    own["surfaces"] = {
        name: {key.removesuffix("_"): value for key, value in asdict(surface).items()}
        | {"before": None, "paths": _patterns(surface.paths)}
        for name, surface in surfaces.items()
    }
    shared = (name for name in surfaces if name in tables(other).ordered_surfaces())
    own["surfaces"]["(order)"] = " > ".join(shared)
    return own


def _patterns(paths: tuple[str, ...]) -> list[str]:
    parts = (path.partition("/") for path in paths)
    return sorted({f"{anchor}/{each}" for anchor, _, rest in parts for each in expanded([rest])})


def _runs_as_usual(plugin: dict[str, Any]) -> bool:
    """It has no command, or it lists tests and hands them to a usual runner, as `init` does."""
    usual = [("bash", EACH), *((*words, ALL) for words in runners.COMMANDS.values())]
    return not plugin["command"] or (bool(plugin["tests"]) and tuple(plugin["command"]) in usual)


def _was_unguarded(plugin: str, old: Spec, new: Spec) -> bool:
    """Whether none of a plugin's files was in a plugin before. Then any test command guards more.

    A table that is new can still be about old files, such as a directory that the layout places.
    """
    before, after = Atlas(old), Atlas(new)
    declared = after.declared(plugin)

    def was_guarded(root: str) -> bool:
        own, others = PurePosixPath(root), map(PurePosixPath, before.guarded_roots())
        is_file = root in (*declared.files, *declared.tests)
        return before.is_guarded(root) or any(
            other.is_relative_to(own) or (own.is_relative_to(other) and not is_file)
            for other in others
        )

    return not any(map(was_guarded, after.roots(plugin)))


def _is_sampled(table: str, path: Path, old: Any, new: Any) -> bool:
    """What the edit permits or refuses is told by the paths and commands made up from it."""
    match table, *path:
        case ("surfaces", _) | ("surfaces", _, "paths") | ("shell", "programs", _, "kind"):
            return True
        case "shell", "programs", _:
            return old is None and not any(new[key] for key in new.keys() - {"kind", "writes"})
    return False


def _is_safe(table: str, path: Path, old: Any, new: Any) -> bool:
    """More is guarded, run or compared than before, or no verdict depends on it."""
    match table, *path:
        case ("template", *_) | ("layout", "marker" | "notes"):
            return True
        case ("layout", "plugins", _) | ("harness_settings" | "tools", _):
            return old is None and not (table == "harness_settings" and new["may_grow"])
        case "surfaces", _, "sealed":
            return bool(new)
        case (
            ("suite", "scripts" | "pytest" | "bats" | "javascript")
            | ("plugins", _, "files" | "front_matter" | "tests")
            | ("layout", "external")
            | ("front_matter", "keys" | "paths")
            | ("harness_settings", _, "compared")
            | ("tools", _, "writes" | "reads")
        ):
            return only_grows(old, new)
        case ("layout", "unwatched", _) | ("harness_settings", _, "may_grow"):
            return only_grows(new, old)
    return False
