"""What the checker asks of a spec's domain, if it has one."""

from collections.abc import Iterator
from typing import Protocol

from seedfsm.spec.resolved import Spec
lazy from seedfsm.check.diff.change import Change, Trial


class Checkable(Protocol):
    def tried_examples(self, spec: Spec) -> Iterator[tuple[str, str, object, object]]:
        """For each of its examples: the table, the key, and what it should and does give."""

    def fallback(self, permit: str) -> str | None:
        """The permit that is asked in place of this one, by a spec that lacks it."""

    def sampled_inputs(self, old: Spec, new: Spec) -> Iterator[Trial | Change]:
        """Inputs that the two specs take for different events, or treat differently."""

    def edited_tables(self, old: Spec, new: Spec) -> Iterator[Change]:
        """Every edit to the domain's own tables."""


def domain_of(*specs: Spec) -> Checkable | None:
    return next(filter(None, (spec.domain.part("check") for spec in specs)), None)
