"""The coding domain at run time. `Sketch` has no disk; `Project` is a real one."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from seedfsm.coding import arguments, permits
from seedfsm.coding.context import CodingContext
from seedfsm.coding.disk import Disk
from seedfsm.coding.events import Batch, Read, Run
from seedfsm.coding.facts import plugin_facts
from seedfsm.coding.surfaces import Atlas, Places
from seedfsm.coding.tables import Tool, tables
from seedfsm.coding.tools import Translator, translate
from seedfsm.core.state import Record
from seedfsm.engine.context import Context
from seedfsm.engine.events import Call, Event
from seedfsm.engine.runtime import Attempt, Runtime
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value

_FIRE = re.compile(r"\bseedfsm\W{1,8}fire\W{1,8}(\w+)")
_OF_NO_FILE: Record = {
    "file": None,
    "is_test": False,
    "words": 0,
    "message": None,
    **dict.fromkeys(["from_history", "from_operator", "incoming", "breached"], False),
    **dict.fromkeys(["overlaid", "in_conflict"], False),
}


class CodingRuntime[C: CodingContext](Runtime[C]):
    """What is the same with a disk and without one."""

    is_supervised, moves = True, "command"
    tools: Mapping[str, Tool | Translator] = frozendict()

    def extended(
        self,
        facts: Mapping[str, Callable[[Context], Value]],
        actions: Mapping[str, Callable[[Context], object]],
        work: Mapping[str, Callable[[Context], str]],
        tools: Mapping[str, Any],
    ) -> Self:
        for name, tool in tools.items():
            if not (isinstance(tool, Tool) or callable(tool)):
                raise InputError(f"in `tools`: {name!r} must be a Tool or a function")
        runtime = super().extended(facts, actions, work, tools)
        runtime.tools = dict(tools)
        return runtime

    def session(self, context: C) -> str | None:
        return context.lock("holder")

    def fact(self, context: C, name: str) -> Value:
        if name in self.facts:
            return self.facts[name](context)
        if name == "is_mapped":
            tool = context.event.tool if isinstance(context.event, Call) else None
            return tool in self.tools or tool in tables(context.spec).tools
        return {**_OF_NO_FILE, **plugin_facts(context.atlas, None)}[name]

    def argument(self, context: C, fact: str, text: str) -> tuple[Record, str] | None:
        return arguments.understood(context, fact, text)

    def needs(self, context: C) -> Iterable[Attempt]:
        event = context.event
        if isinstance(event, Call):
            event = self.acts(event, lambda: context.spec)
        return permits.needs(context, event)

    def announced(self, context: C) -> str | None:
        event = context.event
        if isinstance(event, Call) and event.tool not in self.tools and "seedfsm" in event.tool:
            return str(event.arguments.get("trigger"))
        if isinstance(event, Call):
            event = self.acts(event, lambda: context.spec)
        acts = event.actions if isinstance(event, Batch) else (event,)
        fired = (_FIRE.search(each.command) for each in acts if isinstance(each, Run))
        return next((found[1] for found in fired if found), None)

    def may_write(self, call: Call, spec: Callable[[], Spec]) -> bool | None:
        actions = self.acts(call, spec).actions
        return not all(isinstance(each, Read) for each in actions) if actions else None

    def labels(self, context: C, facts: Iterable[Record]) -> Mapping[str, object]:
        named = (each.get("plugin") for each in facts)
        locked = context.before.values.get("lock.plugin")
        return {"plugin": context.details.get("plugin") or next(filter(None, named), locked)}

    def status(self, context: C) -> Mapping[str, Any]:
        values = context.state.values
        lock = {key[5:]: value for key, value in values.items() if key.startswith("lock.")}
        return {
            "phase": values.get("phase"),
            "lock": {"state": values.get("lock"), **lock} if lock.get("plugin") else None,
            "breach": [],
        }

    def acts(self, call: Call, spec: Callable[[], Spec]) -> Batch:
        """What a call writes, reads and runs. The host's own tools need no store to tell that."""
        tool = self.tools.get(call.tool) or tables(spec()).tools.get(call.tool)
        return translate(call, tool).checked()


class Sketch(CodingRuntime[CodingContext]):
    """Every plugin exists and has no history. Nothing is assumed to pass: there is no work."""

    def __init__(self, atlas: Atlas) -> None:
        super().__init__(atlas.spec)
        self._atlas, self._disk = atlas, _LayoutDisk(atlas)
        self.facts = {
            "plugin_exists": lambda _: True,
            "has_tests": lambda _: True,
            "drift": lambda _: 0,
            "head": lambda _: None,
            "tree": lambda _: None,
            "changed": lambda _: True,
            "has_diff": lambda _: False,
            "spec_sound": lambda _: True,
        }
        self.actions = dict.fromkeys(
            ["show_history", "freeze_previous_test", "list_pending_jobs"], lambda _: None
        )

    def open(self, event: Event, kept: Mapping[str, Any]) -> CodingContext:
        return CodingContext(spec=self._spec, event=event, atlas=self._atlas, disk=self._disk)


def runtime(spec: Spec, root: str) -> Sketch:
    if not root.startswith("/"):
        raise InputError(f"root must be an absolute path, not {root!r}")
    return Sketch(Atlas(spec, Places(os.path.normpath(root).rstrip("/"))))


class _LayoutDisk(Disk):
    """All that the layout says must be there, so that removing its parent is a write to it."""

    def __init__(self, atlas: Atlas) -> None:
        guarded = [
            root if os.path.splitext(root)[1] or root.endswith("/.env") else f"{root}/*"
            for root in atlas.guarded_roots()
        ]
        self._files = [f"{atlas.places.project}/{path}" for path in guarded]

    def is_directory(self, path: str) -> bool:
        return bool(self.files_under(path))

    def files_under(self, directory: str) -> list[str]:
        inside = self.resolve(directory).rstrip("/") + "/"
        return [path for path in self._files if path.startswith(inside)]
