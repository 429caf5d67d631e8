"""Events on PostgreSQL against a bare transaction and LangGraph; many conversations against few.

An event is an allowed call that spends from a budget, so it changes the state and adds an entry.
Waiting for the disk costs every contender the same and hides the differences, so commits do not
wait except in the rows that say so.
"""

import contextlib
import itertools
import random
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver

from seedfsm import Call, Governors
from tests.benchmarks.timing import Row, medians
from tests.store import postgres

FEW, MANY = 1_000, 100_000
ROUNDS, BATCH = 100, 10
SPEC = """
[machines.account]
states = ["open"]
vars.paid = { int = [0, 1000] }

[machines.account.on."call.pay"]
from = "open"
to   = "open"
if   = "account.paid < 1000"
set  = "account.paid += 1"

[permits.call]
pay   = "true"
other = "false"
"""
# Copies of one real conversation, since 100,000 first events would take minutes.
COPY = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count} - 1)
INSERT INTO {table} SELECT CAST('chat-' || i AS {binary}), {columns} FROM n, {table}
"""
COLUMNS = {
    "seedfsm_conversations": "length, digest, waits_until, snapshot",
    "seedfsm_journal": "seq, entry, common_at, common_digest",
}
# A process of its own, so that its peak is not that of the benchmarks before it.
FOOTPRINT = """
import os, re, sys
from seedfsm import Call, Governors
governors = Governors(sys.argv[1], sys.argv[2])
for number in range(0, int(sys.argv[3]), 20):
    assert governors[f"chat-{number}"].handle(Call("pay", {}))
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(int(peak) / 1024, len(os.listdir("/dev/fd")))
"""


def rows():
    with (
        tempfile.TemporaryDirectory() as directory,
        postgres.running("synchronous_commit = off") as server,
    ):
        spec = Path(directory, "spec.toml")
        spec.write_text(SPEC)
        urls = {
            "PostgreSQL": {count: server.new_url() for count in (FEW, MANY)},
            "SQLite": {count: f"sqlite:///{directory}/{count}.db" for count in (FEW, MANY)},
        }
        for count, url in itertools.chain.from_iterable(map(dict.items, urls.values())):
            _fill(spec, url, count)
        postgres.sql(urls["PostgreSQL"][FEW], "CHECKPOINT")
        durable = server.new_url() + "%20-csynchronous_commit%3Don"
        _fill(spec, durable, FEW)
        yield from _against_peers(spec, durable, "PostgreSQL, waiting for the disk")
        yield from _against_peers(spec, urls["PostgreSQL"][FEW], "PostgreSQL")
        for name, sizes in urls.items():
            yield from _growth(spec, name, sizes)


def _fill(spec, url, count):
    with Governors(spec, url) as governors:
        assert governors["chat-0"].handle(Call("pay", {}))
    if url.startswith("sqlite"):
        connection, binary = (
            sqlite3.connect(url.removeprefix("sqlite:///"), autocommit=True),
            "blob",
        )
    else:
        connection, binary = psycopg.connect(url, autocommit=True), "bytea"
    with contextlib.closing(connection):
        for table, columns in COLUMNS.items():
            connection.execute(
                COPY.format(table=table, columns=columns, count=count, binary=binary)
            )
            connection.execute(f"ANALYZE {table}")


def _batch(action, count):
    """An action on conversations that are chosen at random."""
    chance = random.Random(0)

    def batch():
        for _ in range(BATCH):
            action(f"chat-{chance.randrange(count)}")

    return batch


def _event(governors):
    def event(key):
        assert governors[key].handle(Call("pay", {"amount": 5}))

    return event


def _against_peers(spec, url, name):
    with (
        Governors(spec, url) as governors,
        psycopg.connect(url, autocommit=True) as connection,
        PostgresSaver.from_conn_string(url) as saver,
    ):
        actions = {
            "ours": _event(governors),
            "bare": _bare(connection, governors["chat-0"].store),
            "saver": _checkpoint(saver),
        }
        took = medians({who: _batch(action, FEW) for who, action in actions.items()}, ROUNDS)
    rate = {who: 1000 * BATCH / milliseconds for who, milliseconds in took.items()}
    what = f"Events on {name}, against"
    bare = "a transaction that updates one row and inserts one"
    yield Row(f"{what} {bare}", rate["ours"], rate["bare"], "a second", at_least=0.5)
    saved = "LangGraph's PostgresSaver reading a checkpoint and writing the next"
    yield Row(f"{what} {saved}", rate["ours"], rate["saver"], "a second")


def _bare(connection, store):
    """It writes texts as long as ours, and neither reads nor decides."""
    snapshot, [*_, entry], numbers = store.read().snapshot, store.entries(), itertools.count()
    connection.execute("CREATE TABLE heads (key text PRIMARY KEY, snapshot text)")
    connection.execute("CREATE TABLE lines (key text, seq int, entry text, PRIMARY KEY (key, seq))")
    connection.execute(f"INSERT INTO heads SELECT 'chat-' || generate_series(0, {FEW}), ''")

    def transaction(key):
        with connection.transaction():
            connection.execute("UPDATE heads SET snapshot = %s WHERE key = %s", [snapshot, key])
            connection.execute("INSERT INTO lines VALUES (%s, %s, %s)", [key, next(numbers), entry])

    return transaction


def _checkpoint(saver):
    saver.setup()

    def step(key):
        config = {"configurable": {"thread_id": key, "checkpoint_ns": ""}}
        last = saver.get_tuple(config)
        paid = last.checkpoint["channel_values"]["paid"] + 1 if last else 1
        versions = {"paid": paid}
        values = {"channel_values": {"paid": paid}, "channel_versions": versions}
        saver.put(last.config if last else config, empty_checkpoint() | values, {}, versions)

    return step


def _growth(spec, name, urls):
    with Governors(spec, urls[FEW]) as few, Governors(spec, urls[MANY]) as many:
        took = medians({FEW: _batch(_event(few), FEW), MANY: _batch(_event(many), MANY)}, ROUNDS)
        inbox = medians({FEW: few.waiting, MANY: many.waiting}, ROUNDS)
    size = f"{name}, {MANY:,} conversations against {FEW:,}"
    yield Row(f"An event on {size}", took[MANY] / BATCH, took[FEW] / BATCH, "ms", at_most=1.2)
    yield Row(f"Listing the requests that wait on {size}", inbox[MANY], inbox[FEW], "ms")
    footprints = (
        subprocess.check_output([sys.executable, "-c", FOOTPRINT, spec, urls[count], str(count)])
        for count in (MANY, FEW)
    )
    memory, descriptors = zip(*(map(float, each.split()) for each in footprints), strict=True)
    served = f"of a worker that has served one conversation in twenty on {size}"
    yield Row(f"Peak memory {served}", *memory, "MB", at_most=1.2)
    yield Row(f"Descriptors {served}", *descriptors, "open", at_most=1)
