"""What a domain hands over to be drawn, and what stands in for it in a spec that has none."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from attrs import field, frozen

from seedfsm.core.state import Record
from seedfsm.render.formats import Table
from seedfsm.spec.resolved import Spec

Phrases = Mapping[str, tuple[str, str]]  # a condition as a spec spells it: in words, and negated


@frozen
class Deed:
    """Something that the agent may try, as a reviewer knows it, and the event that it raises.

    `facts` are those that follow from the deed itself. `covers` lists what counts as this deed,
    each list under a few words. The page raises an alarm if a `guarded` deed needs no approval.
    """

    title: str
    event: str
    facts: Record = field(factory=dict)
    covers: Mapping[str, tuple[str, ...]] = field(factory=dict)
    guarded: bool = False
    has_exceptions: bool = False  # which `covers` lists


@frozen
class Chapter:
    """Deeds under a heading. `lists` is shown after them, like a deed's `covers`."""

    heading: str
    introduction: str
    deeds: tuple[Deed, ...]
    lists: Mapping[str, tuple[str, ...]] = field(factory=dict)


class RenderPart(Protocol):
    """The module `for_render` of a domain."""

    PHRASES: Phrases
    NOUNS: Mapping[str, str]  # for the facts that are numbers
    PERMIT_TABLES: Mapping[str, tuple[str, str, str]]  # by group: name, title and first column

    def chapters(self, spec: Spec) -> Iterable[Chapter]: ...

    def tables(self, spec: Spec) -> Iterable[Table]: ...

    def unproved(self, spec: Spec) -> Iterable[str]: ...


class _NoPart:
    PHRASES: Phrases = frozendict()
    NOUNS: Mapping[str, str] = frozendict()
    PERMIT_TABLES: Mapping[str, tuple[str, str, str]] = frozendict()

    def chapters(self, spec: Spec) -> Iterable[Chapter]:
        return ()

    def tables(self, spec: Spec) -> Iterable[Table]:
        return ()

    def unproved(self, spec: Spec) -> Iterable[str]:
        return ()


def part(spec: Spec) -> RenderPart:
    found: RenderPart = spec.domain.part("render") or _NoPart()
    return found
