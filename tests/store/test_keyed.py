"""The three keyed stores, below the engine. A snapshot that is a number waits until that time."""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import sqlite3
import threading
import time
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from seedfsm.errors import InputError, StoreError
from seedfsm.store import Ledger, NewerFormat, SQLiteStore
from seedfsm.store.keyed import Contents, connect, database, pool
from seedfsm.testing import check_store
from tests.store import postgres

FORK = multiprocessing.get_context("fork")
PATIENCE = 30  # seconds after which something that should happen at once has failed to
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork")


def waits_until(snapshot):
    return float(snapshot) if snapshot.isdigit() or snapshot == "inf" else None


def opened(url, common="x" * 1000, **options):
    return contextlib.closing(connect(url, Contents(waits_until, common), **options))


def put(snapshot, meanwhile=lambda: None):
    def change(old):
        meanwhile()
        return Ledger(snapshot, old.length + 1, "digest"), [snapshot]

    return change


def sql(url, query):
    if url.startswith("postgres"):
        return postgres.sql(url, query)
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"), autocommit=True)) as db:
        return db.execute(query).fetchall()


@contextlib.contextmanager
def child(function):
    """Run a function in a forked process until it calls `pause`; kill it when the block ends."""
    ours, theirs = FORK.Pipe()
    process = FORK.Process(target=function, args=[lambda: (theirs.send(None), signal.pause())])
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield
    finally:
        process.kill()
        process.join()


@pytest.fixture
def stores(url):
    with opened(url) as stores:
        yield stores


@pytest.fixture
def shared(shared_url):
    with opened(shared_url) as stores:
        yield stores


def test_each_conversation_is_a_store(stores):
    numbers = itertools.count()
    check_store(lambda: stores[str(next(numbers))])


def test_a_key_is_only_data(stores):
    keys = ["a", "A", "a ", "a\0", "a\0b", "é", "e\u0301", "\udc80", "%s $1 ?", "../x", "🙂" * 500]
    keys += ["'; DROP TABLE seedfsm_journal; --", "\\x61", os.urandom(1000).hex()]
    for key in keys:
        stores[key].update(put(ascii(key)))
    assert [list(stores[key].entries()) for key in keys] == [[ascii(key)] for key in keys]
    assert list(stores) == sorted(keys)


@pytest.mark.parametrize("key", ["", None, 7, b"a", "x" * 2001, "🙂" * 501], ids=range(6))
def test_a_bad_key_is_refused(key):
    with pytest.raises(InputError, match="key"):
        connect(None, Contents(waits_until))[key]


def test_the_common_text_is_kept_once_and_outlives_a_change_of_it(shared_url):
    entries = ["é the old spec!", "the old spec", "the new spec, the new spec", "neither"]
    for common in ("the old spec", "the new spec"):
        with opened(shared_url, common) as stores:
            for key in "ab":
                stores[key].update(lambda old: (Ledger("", old.length + 4, ""), entries))
    with opened(shared_url, "") as stores:
        assert list(stores["a"].entries()) == list(stores["b"].entries()) == 2 * entries
    assert len(sql(shared_url, "SELECT * FROM seedfsm_common")) == 2
    assert sql(shared_url, "SELECT entry FROM seedfsm_journal WHERE seq = 1") == [("é !",)] * 2


def test_looking_stores_nothing(stores):
    assert (stores["a"].read(), list(stores["a"].entries())) == (Ledger(), [])
    stores["a"].update(lambda ledger: (ledger, []))
    assert list(stores) == []


def test_the_waiting_are_those_whose_last_snapshot_still_waits(stores):
    for key, snapshots in {
        "answered": ["inf", "none"],
        "expired": ["99"],
        "never asked": ["none"],
        "patient": ["none", "inf", "inf"],
        "soon": ["101"],
    }.items():
        for snapshot in snapshots:
            stores[key].update(put(snapshot))
    assert sorted(stores.waiting(100)) == [("patient", "inf"), ("soon", "101")]


def test_finding_the_waiting_does_not_read_every_conversation(shared_url, shared):
    is_postgres = shared_url.startswith("postgres")
    binary, explain = ("bytea", "EXPLAIN") if is_postgres else ("blob", "EXPLAIN QUERY PLAN")
    shared["a"].update(put("inf"))
    sql(
        shared_url,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
        " INSERT INTO seedfsm_conversations"
        f" SELECT CAST('k' || i AS {binary}), 1, '', NULL, '' FROM n",
    )
    sql(shared_url, "ANALYZE seedfsm_conversations")
    plan = sql(shared_url, f"{explain} {database.WAITING.replace('$1', '100')}")
    assert "seedfsm_waiting" in str(plan)


def test_deleting_removes_one_conversation_whole(stores):
    for key in "ab":
        stores[key].update(put("inf"))
    stores.delete("a")
    stores.delete("never stored")
    assert (stores["a"].read(), list(stores["a"].entries())) == (Ledger(), [])
    assert (list(stores), list(stores.waiting(0))) == (["b"], [("b", "inf")])
    assert list(stores["b"].entries()) == ["inf"]


def test_a_conversation_is_not_deleted_under_its_work(stores):
    stores["a"].update(put("kept"))
    with stores["a"].claim(), pytest.raises(StoreError, match="running work"):
        stores.delete("a")
    assert stores["a"].read().snapshot == "kept"


def test_no_conversation_waits_for_another(stores):
    """All are inside `change` at once, each with a claim, and they far outnumber the pool."""
    count = 10 * pool.SIZE
    together = threading.Barrier(count, timeout=PATIENCE)

    def event(key):
        def claim_and_wait():
            with stores[key].claim() as claimed:
                assert claimed
                together.wait()
                stores[f"{key} reads and writes"].update(put(stores[key].read().snapshot))

        stores[key].update(put("done", claim_and_wait))

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(event, map(str, range(count))))
    assert len(list(stores)) == 2 * count


def test_events_that_wait_for_another_worker_hold_up_no_other(shared_url, shared):
    """More events wait than the pool has connections."""
    keys = list(map(str, range(2 * pool.SIZE)))
    with opened(shared_url) as worker, ThreadPoolExecutor(len(keys)) as threads:
        waiting = []

        def hold(rest):
            if not rest:
                return shared["free"].update(put("not held up"))

            def meanwhile():
                waiting.append(threads.submit(shared[rest[0]].update, put("second")))
                time.sleep(0.02)
                hold(rest[1:])

            return worker[rest[0]].update(put("first", meanwhile))

        hold(keys)
        assert [each.result() for each in waiting] == [None] * len(keys)
    assert all(list(shared[key].entries()) == ["first", "second"] for key in keys)


def test_a_hung_event_makes_the_next_say_so(stores):
    stores.wait = 0.05
    with pytest.raises(StoreError, match=r"'a' has been busy"):
        stores["a"].update(put("outer", lambda: stores["a"].update(put("inner"))))
    stores["a"].update(put("later"))
    assert list(stores["a"].entries()) == ["later"]


def test_two_openings_in_one_process_shut_each_other_out(shared_url, shared):
    def rival():
        with opened(shared_url) as other:
            other.wait = 0.05
            other["b"].update(put("free"))
            with pytest.raises(StoreError, match="busy"):
                other["a"].update(put("rival"))

    shared["a"].update(put("first", lambda: (rival(), rival())))
    assert list(shared["a"].entries()) == ["first"]


def test_a_dead_workers_turn_and_claim_lapse(shared):
    """The worker is forked from a process that is connected, as a preloading web server does."""
    shared["a"].update(put("before"))

    def work(pause):
        with shared["a"].claim():
            shared["a"].update(put("lost", pause))

    with child(work):
        with shared["a"].claim() as claimed:
            assert not claimed
        shared["b"].update(put("free"))
        shared.wait = 0.05
        with pytest.raises(StoreError, match="busy"):
            shared["a"].update(put("too early"))
    shared.wait = PATIENCE
    shared["a"].update(put("after"))
    assert list(shared["a"].entries()) == ["before", "after"]
    for _ in range(100 * PATIENCE):  # a server lets go of a dead session's locks one at a time
        with shared["a"].claim() as claimed:
            if claimed:
                break
        time.sleep(0.01)
    assert claimed


def test_a_workers_child_does_not_keep_its_locks_alive(shared):
    reading, writing = os.pipe()

    def work(pause):
        def fork_and_pause():
            if not os.fork():
                os.close(writing)
                os.read(reading, 1)
                os._exit(0)
            pause()

        shared["a"].update(put("lost", fork_and_pause))

    try:
        with child(work):
            pass
        shared.wait = PATIENCE
        shared["a"].update(put("after"))
    finally:
        os.close(writing)
        os.close(reading)
    assert list(shared["a"].entries()) == ["after"]


def test_a_child_forked_during_an_event_takes_its_turn_afterwards(shared):
    process = FORK.Process(target=lambda: (shared["a"].update(put("child")), shared.close()))
    shared["a"].update(put("parent", process.start))
    process.join()
    shared["a"].update(put("parent"))
    assert list(shared["a"].entries()) == ["parent", "child", "parent"]


def test_a_busy_worker_does_not_starve_another(shared_url, shared):
    """The waiter is next, so the holder cannot take a second turn before it."""
    locks = database.Locks.of(b"a")
    with opened(shared_url) as other, contextlib.closing(other._link()) as waiter:
        assert waiter.try_lock(locks.next)
        shared.wait = 0.05
        with pytest.raises(StoreError, match="busy"):
            shared["a"].update(put("jumped the queue"))


@pytest.mark.parametrize("empty_file", [False, True])
def test_workers_that_start_together_make_the_tables_once(shared_url, tmp_path, empty_file):
    if empty_file:
        (tmp_path / "agents.db").touch()
    together = FORK.Barrier(6)

    def work():
        with opened(shared_url) as stores:
            together.wait()
            for _ in range(10):
                stores["a"].update(put("x"))

    workers = [FORK.Process(target=work) for _ in range(together.parties)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 6
    with opened(shared_url) as stores:
        assert stores["a"].read().length == len(list(stores["a"].entries())) == 60


@pytest.mark.slow
def test_memory_and_descriptors_do_not_grow_with_conversations(shared):
    def after(keys):
        for key in keys:
            with shared[str(key)].claim():
                shared[str(key)].update(put("x"))
        gc.collect()
        return len(os.listdir("/dev/fd")), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        few, many = after(range(200)), after(range(200, 600))
    finally:
        tracemalloc.stop()
    assert many[0] == few[0]
    assert many[1] - few[1] < 400 * 50


def test_closing_lets_go_and_spares_an_event_under_way(shared):
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    shared["a"].update(put("kept", shared.close))
    assert shared["a"].read().snapshot == "kept"
    shared.close()
    assert len(os.listdir("/dev/fd")) == before


def test_a_newer_format_is_left_alone(shared_url, shared):
    shared["a"].update(put("x"))
    shared.close()
    sql(shared_url, "UPDATE seedfsm_format SET version = version + 1")
    with opened(shared_url) as stores, pytest.raises(NewerFormat, match="Upgrade seedfsm"):
        stores["a"].update(put("y"))
    assert sql(shared_url, "SELECT entry FROM seedfsm_journal") == [("x",)]


def test_tables_that_vanish_are_not_made_again(shared_url, shared):
    shared["a"].update(put("x"))
    for table in ("format", "conversations", "journal"):
        sql(shared_url, f"DROP TABLE seedfsm_{table}")
    for _ in range(3):
        with pytest.raises(StoreError, match="seedfsm"):
            shared["a"].update(put("y"))


def test_a_failed_write_keeps_nothing_and_frees_the_conversation(shared_url, shared):
    shared["a"].update(put("x"))
    sql(
        shared_url, "INSERT INTO seedfsm_journal SELECT key, 2, 'stray', 0, '' FROM seedfsm_journal"
    )
    with pytest.raises(StoreError, match=r"(?i)unique"):
        shared["a"].update(put("y"))
    sql(shared_url, "DELETE FROM seedfsm_journal WHERE seq = 2")
    with opened(shared_url) as other:
        assert other["a"].read().snapshot == "x"
        other["a"].update(put("z"))


def test_only_looking_makes_no_store(shared_url, tmp_path):
    with opened(shared_url, create=False) as stores, pytest.raises(StoreError, match="Check its"):
        stores["a"].read()
    assert list(tmp_path.iterdir()) == []


def test_sqlite_shares_a_file_with_the_applications_tables(tmp_path):
    url = f"sqlite:///{tmp_path}/app.db"
    sql(url, "CREATE TABLE orders AS SELECT 1 AS id")
    with opened(url) as stores:
        stores["a"].update(put("x", lambda: sql(url, "INSERT INTO orders VALUES (2)")))
        assert list(stores) == ["a"]
    assert sql(url, "SELECT id FROM orders") == [(1,), (2,)]


def test_sqlite_refuses_a_file_that_is_something_else(tmp_path):
    SQLiteStore.create(tmp_path / "one.db")
    (tmp_path / "notes.txt").write_text("Not a database, and worth keeping.")
    for name, cause in [
        ("one.db", "single conversation"),
        ("notes.txt", "not a database"),
        ("absent/a.db", "No such file"),
    ]:
        with (
            opened(f"sqlite:///{tmp_path / name}") as stores,
            pytest.raises(StoreError, match=cause),
        ):
            stores["a"].update(put("x"))
    assert (tmp_path / "notes.txt").read_text() == "Not a database, and worth keeping."


def test_a_server_that_is_down_is_named_and_used_again_when_it_is_back(server):
    url, calls = server.new_url(), []
    with opened(url) as stores, opened(url) as idle, opened(url) as late:
        stores["a"].update(put("before"))
        idle["a"].read()
        try:
            with pytest.raises(StoreError, match=f"127.0.0.1:{server.port}"):
                stores["a"].update(put("lost", lambda: (calls.append(1), server.stop())))
            for each in (stores, late):
                with pytest.raises(StoreError, match="Connection refused") as raised:
                    each["a"].update(put("refused", lambda: calls.append(2)))
                assert postgres.PASSWORD not in "".join(traceback.format_exception(raised.value))
        finally:
            server.start()
        for each in (stores, idle, late):
            each["a"].update(put("after"))
        assert list(stores["a"].entries()) == ["before", "after", "after", "after"]
    assert calls == [1]


def test_a_frozen_server_is_given_up_on(server, monkeypatch):
    url = server.new_url()
    with opened(f"{url}&application_name=frozen") as stores:
        stores["a"].read()
        [[pid]] = sql(url, "SELECT pid FROM pg_stat_activity WHERE application_name = 'frozen'")

        def freeze():
            os.kill(pid, signal.SIGSTOP)
            monkeypatch.setattr(pool, "PATIENCE", 0.05)

        try:
            with pytest.raises(StoreError, match="did not answer"):
                stores["a"].update(put("perhaps", freeze))
        finally:
            os.kill(pid, signal.SIGCONT)
            monkeypatch.undo()
        stores["a"].update(put("after"))
        assert stores["a"].read().snapshot == "after"


def test_a_worker_that_lost_its_connection_cannot_write_over_its_successor(server):
    url = server.new_url()
    with opened(f"{url}&application_name=cut") as cut_off, opened(url) as successor:

        def overtake():
            sessions = "FROM pg_stat_activity WHERE application_name = 'cut'"
            sql(url, f"SELECT pg_terminate_backend(pid) {sessions}")
            successor["a"].update(put("successor"))

        with pytest.raises(StoreError):
            cut_off["a"].update(put("stale", overtake))
        assert list(cut_off["a"].entries()) == ["successor"]


def test_the_stores_of_two_schemas_share_no_locks(server):
    with opened(server.new_url()) as one, opened(server.new_url()) as other:
        other.wait = 0
        one["a"].update(put("one", lambda: other["a"].update(put("other"))))
        assert [each["a"].read().snapshot for each in (one, other)] == ["one", "other"]


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://seedfsm:open-sesame@{}/postgres",
        "postgresql://seedfsm@{}/postgres?password=open-sesame",
        "postgresql://{}?password=open@sesame",
        "postgresql://seedfsm:open@sesame@{}/postgres",
        "postgresql://seedfsm:open/sesame@{}/postgres",
        "postgresql://seedfsm:open%sesame@{}/postgres",
        "postgresql://seedfsm:open%ffsesame@{}/postgres",
        "postgresql://seedfsm:open sesame@{}/postgres",
        "postgresql://seedfsm:open-sesame@[{}/postgres",
        "postgresql://seedfsm:open-sesame@{}/postgres?colour=red",
        "postgresql://seedfsm:open-sesame@{}/postgres?connect_timeout=soon",
        "postgresql+psycopg://seedfsm:open-sesame@{}/postgres",
        "sqlite://seedfsm:open-sesame@{}/postgres",
    ],
)
def test_no_error_shows_the_password(server, template):
    url = template.format(f"127.0.0.1:{server.port}")
    with pytest.raises((InputError, StoreError)) as raised, opened(url) as stores:
        stores["a"].read()
    assert "sesame" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("url", ["", "agents.db", "sqlite://", "sqlite:///:memory:", b"x"])
def test_a_url_that_names_no_store_is_refused(url):
    with pytest.raises(InputError, match="sqlite:///relative/path"):
        connect(url, Contents(waits_until))
