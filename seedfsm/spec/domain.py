"""What a domain declares, and which domain a spec belongs to.

A domain is a package that turns events of its own, such as a write to a file, into permits, and
that supplies facts, actions and work. It is imported only for a spec that has one of its tables.
"""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal

from attrs import frozen

from seedfsm.spec.model import Document, Invariants, Kind
from seedfsm.spec.problems import Problem

# The package of each domain, with the tables, the groups of permits and the kinds of example that
# mark a spec as one of its.
_MARKS = {
    "seedfsm.coding": (
        {"surfaces", "layout", "suite", "template", "harness_settings", "tools", "shell"},
        {"write", "read", "run"},
        {"paths", "watched", "commands", "writes", "tests", "compared"},
    )
}


# The facts that the engine supplies to every spec.
ENGINE_FACTS: Mapping[str, Kind] = {"session": "session", "subagent": "bool", "serial": "text"}


@frozen
class Reliance:
    """What a domain's action or work cannot do without."""

    triggers: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    at_start: tuple[str, ...] = ()  # those set by each row that begins this work, and then kept


class Domain:
    """The declaration of no domain: only what the engine itself supplies and raises."""

    package: ClassVar[str | None] = None
    document: ClassVar[type[Document]] = Document
    invariants: ClassVar[type[Invariants]] = Invariants
    settings: ClassVar[Mapping[str, int]] = {}  # positive numbers that it reads, and their defaults
    facts: ClassVar[Mapping[str, Kind]] = {}  # the type that each of its facts must have
    effects: ClassVar[Mapping[str, Reliance]] = {}
    variables: ClassVar[Mapping[str, str]] = {}  # the one fact from which each may be set
    causes: ClassVar[tuple[str, ...]] = ()  # of the refusals that it makes itself, for the voice

    def implied_facts(self, document: Any) -> Mapping[str, Kind]:
        """Facts that the domain's tables declare, beside those under `[facts]`."""
        return {}

    def permits(self, document: Any) -> set[str]:
        """Every permit that an event can ask for."""
        return {"session.end"}

    def problems(self, document: Any) -> Iterator[Problem]:
        """What is wrong with the domain's own tables."""
        return iter(())

    def part(self, consumer: Literal["engine", "check", "render", "testing"]) -> Any:
        """The module in which the domain serves one of the generic packages, or None."""
        return self.package and importlib.import_module(f"{self.package}.for_{consumer}")


NO_DOMAIN = Domain()


def domain_of(data: Mapping[str, Any], examples: object = None) -> Domain:
    """`data` is a spec's merged TOML, and `examples` that table of its invariants file."""
    for package, marks in _MARKS.items():
        for names, table in zip(marks, (data, data.get("permits"), examples), strict=True):
            if isinstance(table, Mapping) and names & table.keys():
                found: Domain = importlib.import_module(f"{package}.declaration").DOMAIN
                return found
    return NO_DOMAIN
