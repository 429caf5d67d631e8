"""The tools that a spec names, and the events that their calls and results raise."""

import re
from collections.abc import Iterator, Mapping

from attrs import frozen

from seedfsm.spec.model import Document
from seedfsm.spec.problems import Key, Problem, nearest

OTHER = "other"  # stands for every tool that the spec does not name
MOMENTS = ("call", "result")
_QUOTED_EVENT = re.compile(r"""(['"])((?:call|result)\..+?)\1""")


@frozen
class Toolbox:
    """`groups_of` has every tool, `other` included. It is empty for a spec with no calls."""

    groups: Mapping[str, tuple[str, ...]]
    groups_of: Mapping[str, tuple[str, ...]]

    @classmethod
    def of(cls, document: Document) -> Toolbox:
        if OTHER not in document.permits.get("call", {}):
            return cls({}, {})
        groups = document.groups
        named = [*_listed(document), *(name for _, name in _mentions(document))]
        tools = [*(name for name in named if name not in (*groups, OTHER)), OTHER]
        return cls(groups, {t: tuple(g for g in groups if t in groups[g]) for t in tools})

    def row_keys(self, moment: str, tool: str) -> tuple[str, ...]:
        return (*(f"{moment}.{name}" for name in (tool, *self.groups_of[tool])), moment)

    def events(self) -> dict[str, frozenset[str]]:
        """Each way to write a call or a result, with the events that it stands for."""
        found: dict[str, frozenset[str]] = {}
        for moment in MOMENTS:
            for tool in self.groups_of:
                for key in self.row_keys(moment, tool):
                    found[key] = found.get(key, frozenset()) | {f"{moment}.{tool}"}
        return found

    def problems(self, document: Document) -> Iterator[Problem]:
        for group, members in self.groups.items():
            if group == OTHER or not members or self.groups.keys() & members:
                message = f"a group lists one or more tools and no group, and is not {OTHER!r}"
                yield Problem(("groups", group), message)
        for name in [*self.groups, *self.groups_of]:
            if not (name and name.isprintable()):
                yield Problem(("permits", "call"), f"{name!r} is no name for a tool or a group")
        # A misspelt name would make a new tool, and leave the real one without its rule.
        listed = [*_listed(document), *self.groups]
        for key, name in _mentions(document) if self.groups_of else ():
            close = nearest(name, listed, cutoff=0.85)
            if name not in listed and (close or document.permits["call"][OTHER] == "false"):
                hint = "".join(f"; the nearest is {each!r}" for each in nearest(name, listed, 0))
                yield Problem(key, f"permits.call does not list the tool {name!r}{hint}")


def missing_other(document: Document) -> Iterator[Problem]:
    tables = "call" in document.permits or document.groups or document.approvals
    if (tables or any(_mentions(document))) and OTHER not in document.permits.get("call", {}):
        message = 'is missing: write "false" to refuse the tools that are not listed, or "true"'
        yield Problem(("permits", "call", OTHER), message)


def _listed(document: Document) -> list[str]:
    members = (tool for tools in document.groups.values() for tool in tools)
    return [*document.permits.get("call", {}), *members]


def _mentions(document: Document) -> Iterator[tuple[Key, str]]:
    for key, event in _event_names(document):
        moment, dot, name = event.partition(".")
        if dot and moment in MOMENTS:
            yield key, name


def _event_names(document: Document) -> Iterator[tuple[Key, str]]:
    for name, machine in document.machines.items():
        yield from ((("machines", name, "on", event), event) for event in machine.on)
    for name, tables in document.memory.items():
        yield from ((("memory", name), event) for table in tables for event in table.on)
    conditions: dict[Key, str] = {
        **{("guards", name): text for name, text in document.guards.items()},
        **{("interlocks", name, "when"): each.when for name, each in document.interlocks.items()},
        **{("approvals", name, "when"): each.when for name, each in document.approvals.items()},
    }
    for key, text in conditions.items():
        yield from ((key, found[2]) for found in _QUOTED_EVENT.finditer(text))
