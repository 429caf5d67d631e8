"""Eight processes race on 100 conversations while workers are killed and the server restarts."""

import collections
import contextlib
import itertools
import multiprocessing
import os
import random
import time

import pytest

from seedfsm import Call, Fire, Governors
from seedfsm.engine.replay import export, replay
from seedfsm.errors import StoreError
from tests.store.conftest import BANK

WORKERS, KILLS, EVENTS_BETWEEN_KILLS = 8, 10, 250
KEYS = [f"chat-{number}" for number in range(100)]
BUDGET = 3


def work(governors, name, note):
    """Sends events until it is killed. An event is acknowledged when `handle` has returned."""
    chance = random.Random(name)
    for count in itertools.count():
        # Half of the events go to a few conversations, so that the workers really collide.
        key, id_ = chance.choice(chance.choice([KEYS, KEYS[:3]])), f"{name}.{count}"
        governor, kind = governors[key], chance.choice(["pay", "transfer", "approve", "audit"])
        try:
            if kind == "approve":
                for request in governor.requests:
                    if governor.resolve(request.id, request.approve, by=id_):
                        note("approved", key, request.id)
            else:
                event = Fire(kind, id=id_) if kind == "audit" else Call(kind, {}, id=id_)
                note("acknowledged", key, id_, kind, governor.handle(event).allowed)
        except StoreError:
            note("failed")
            time.sleep(0.01)


def race(governors, note, notes, restart):
    def started(name):
        worker = multiprocessing.get_context("fork").Process(
            target=work, args=[governors, name, note]
        )
        worker.start()
        return worker

    def wait_for_progress():
        wanted = len(notes("acknowledged")) + EVENTS_BETWEEN_KILLS
        while len(notes("acknowledged")) < wanted:
            assert all(worker.is_alive() for worker in workers)
            time.sleep(0.1)

    workers = collections.deque(map(started, range(WORKERS)))
    try:
        for kill in range(KILLS):
            wait_for_progress()
            workers[0].kill()
            workers.popleft().join()
            workers.append(started(WORKERS + kill))
            if kill in (2, 6):
                restart()
        wait_for_progress()
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork")
def test_nothing_is_lost_repeated_or_overspent(shared_url, request, tmp_path):
    file, is_postgres = tmp_path / "notes", shared_url.startswith("postgres")
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    request.addfinalizer(lambda: os.close(descriptor))

    def note(*words):
        os.write(descriptor, f"\n{' '.join(map(str, words))} .".encode())

    def notes(kind):
        lines = map(str.split, file.read_text().splitlines())
        return [tuple(line[1:-1]) for line in lines if line[:1] == [kind] and line[-1] == "."]

    def restart():
        with request.getfixturevalue("server").down() if is_postgres else contextlib.nullcontext():
            pass

    effects = {"send_receipt": lambda context: note("effect", context.event.id)}
    works = {"check_books": lambda _: time.sleep(0.002) or "checked"}
    with Governors(BANK, shared_url, effects=effects, work=works) as governors:
        race(governors, note, notes, restart)
        assert bool(notes("failed")) == is_postgres
        assert sorted(governors) == sorted(KEYS)

        journaled = collections.Counter()
        for key in KEYS:
            governor = governors[key]
            governor.handle(Call("look", {}))  # resumes a killed worker's work
            assert governor.state["books"] == "idle"
            assert list(replay(export(governor.store))) == []
            paid = unused_approvals = 0
            for entry in governor.journal():
                kind, allowed = entry["event"].removeprefix("call."), "cause" not in entry
                if kind in ("pay", "transfer", "audit"):
                    journaled[key, entry["call"], kind, str(allowed)] += 1
                paid += kind == "pay" and allowed
                unused_approvals += allowed and kind == "approve.call.transfer"
                unused_approvals -= allowed and kind == "transfer"
                assert unused_approvals >= 0
            assert paid == governor.state["account.paid"] <= BUDGET

    acknowledged = notes("acknowledged")
    assert {journaled[event] for event in acknowledged} == set(journaled.values()) == {1}
    outcomes = {(kind, allowed) for *_, kind, allowed in acknowledged}
    assert outcomes >= set(itertools.product(["pay", "transfer"], ["True", "False"]))
    for once in (notes("effect"), notes("approved")):
        assert len(set(once)) == len(once) > 0
