"""What a store must do. It keeps text and never looks inside it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from attrs import frozen

from seedfsm.errors import StoreError


class NewerFormat(StoreError):
    """A later release wrote the store. It is not damaged, and nothing may change it."""


@frozen
class Ledger:
    """The snapshot as JSON text, and the length and last digest of the journal that led to it."""

    snapshot: str = ""
    length: int = 0
    digest: str = ""


Change = Callable[[Ledger], tuple[Ledger, Sequence[str]]]  # the new ledger, the entries to append


class Store(Protocol):
    def read(self) -> Ledger:
        """The ledger; `Ledger()` in a new store."""

    def update(self, change: Change) -> None:
        """Call `change` once, with other updates shut out, and keep all that it returns.

        If it raises, keep nothing.
        """

    def entries(self, after: int = 0) -> Iterator[str]:
        """The journal in order, without its first `after` entries."""

    def claim(self) -> AbstractContextManager[bool]:
        """Take the sole right to run work, without waiting; False if another has it.

        The right must lapse when its holder dies.
        """
