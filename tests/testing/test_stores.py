import contextlib
import itertools

import pytest

from seedfsm.store import MemoryStore, SQLiteStore
from seedfsm.testing import check_store


def test_the_memory_store_conforms():
    check_store(MemoryStore)


def test_the_sqlite_store_conforms(tmp_path):
    numbers = itertools.count()
    check_store(lambda: SQLiteStore.create(tmp_path / f"{next(numbers)}.db"))


class NotAtomic(MemoryStore):
    def update(self, change):
        result = change(self.read())
        super().update(lambda _: result)


class Retrying(MemoryStore):
    def update(self, change):
        change(self.read())
        super().update(change)


class Swallowing(MemoryStore):
    def update(self, change):
        with contextlib.suppress(Exception):
            super().update(change)


class Tidying(MemoryStore):
    def entries(self, after=0):
        return map(str.strip, super().entries(after))


class Generous(MemoryStore):
    def claim(self):
        return contextlib.nullcontext(True)


class Clinging(MemoryStore):
    def claim(self):
        return contextlib.nullcontext(self._working.acquire(blocking=False))


@pytest.mark.parametrize(
    ("store", "duty"),
    [
        (NotAtomic, "shut other updates out"),
        (Retrying, "call a change once"),
        (Swallowing, "let the error of a change through"),
        (Tidying, "unchanged, in order"),
        (Generous, "one claim at a time"),
        (Clinging, "release a claim"),
    ],
)
def test_a_faulty_store_is_told_its_duty(store, duty):
    with pytest.raises(AssertionError, match=duty):
        check_store(store)
