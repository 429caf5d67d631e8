"""What any `Store` must do, as one check."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from seedfsm.store import Change, Ledger, Store

_TEXTS = ('{"a": "é 字 🙂"}', "it's; -- \\ %s ?", " line\r\nbreak\n", "same", "same", "x" * 200_000)
_OVERLAP = 0.2  # seconds that an update waits for a rival to break in


def check_store(new_store: Callable[[], Store]) -> None:
    """Raise `AssertionError` if the stores break the protocol. Each call must give an empty one.

    Rivals are threads. That a claim lapses when its process dies is not checked.
    """
    for check in (_keeps_text, _keeps_nothing_of_a_failure, _shuts_rivals_out, _claims):
        check(new_store())


def _require(holds: bool, duty: str) -> None:
    if not holds:
        raise AssertionError(f"a store must {duty}")


def _append(*entries: str) -> Change:
    def change(old: Ledger) -> tuple[Ledger, list[str]]:
        length = old.length + len(entries)
        return Ledger(entries[-1], length, f"digest {length}"), list(entries)

    return change


def _keeps_text(store: Store) -> None:
    _require(store.read() == Ledger() and not list(store.entries()), "start empty")
    journal: list[str] = []
    for entries in [*zip(_TEXTS), tuple(map(str, range(2500)))]:
        expected, _ = _append(*entries)(store.read())
        store.update(_append(*entries))
        journal += entries
        _require(store.read() == expected, "give back the ledger that it was given")
    for after in (0, 1, 1500, len(journal), len(journal) + 1):
        found = list(store.entries(after))
        _require(found == journal[after:], f"give the entries after {after}, unchanged, in order")

    given: list[Ledger] = []

    def rename(old: Ledger) -> tuple[Ledger, list[str]]:
        given.append(old)
        return Ledger("renamed", old.length, old.digest), []

    store.update(rename)
    _require(given == [expected], "call a change once, with its ledger")
    _require(store.read().snapshot == "renamed", "keep a change that has no entries")


class _Abandoned(Exception):
    pass


def _keeps_nothing_of_a_failure(store: Store) -> None:
    def fail(_: Ledger) -> tuple[Ledger, list[str]]:
        raise _Abandoned

    store.update(_append("kept"))
    before = store.read()
    with contextlib.suppress(_Abandoned):
        store.update(fail)
        _require(False, "let the error of a change through")
    _require((store.read(), list(store.entries())) == (before, ["kept"]), "keep nothing of it")
    store.update(_append("later"))
    _require(list(store.entries()) == ["kept", "later"], "go on working after a change fails")


def _shuts_rivals_out(store: Store) -> None:
    inside, rival_inside = threading.Event(), threading.Event()

    def slow(old: Ledger) -> tuple[Ledger, list[str]]:
        inside.set()
        _require(not rival_inside.wait(_OVERLAP), "shut other updates out while one runs")
        return _append("first")(old)[0], ["first"]

    def rival(old: Ledger) -> tuple[Ledger, list[str]]:
        rival_inside.set()
        return _append("second")(old)[0], ["second"]

    def busy(_: int) -> None:
        store.update(_append("a", "b"))
        length = store.read().length
        _require(len(list(store.entries())) >= length, "keep a ledger and its entries as one")

    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(store.update, slow)
        first.add_done_callback(lambda _: inside.set())
        inside.wait()
        store.update(rival)
        first.result()
        list(pool.map(busy, range(100)))
    journal = ["first", "second", *["a", "b"] * 100]
    whole = (store.read().length, list(store.entries())) == (len(journal), journal)
    _require(whole, "lose and mix no updates that come at the same time")


def _claims(store: Store) -> None:
    def claimed() -> bool:
        with store.claim() as mine:
            return mine

    # The pool is left last, so that a rival that wrongly waits is let in and ends.
    with ThreadPoolExecutor(1) as pool, contextlib.suppress(_Abandoned), store.claim() as mine:
        _require(mine, "grant a claim that nobody holds")
        for _ in range(2):  # a refused claim must not release the holder's
            try:
                _require(not pool.submit(claimed).result(5), "grant one claim at a time")
            except TimeoutError:
                _require(False, "refuse a claim without waiting")
        store.update(_append("while claimed"))
        raise _Abandoned
    _require(claimed() and claimed(), "release a claim when its block ends, however it ends")
