import asyncio
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from seedfsm import Call, Fire, Governor, Governors, InputError, Prompt, Result
from seedfsm.engine.replay import export, replay
from seedfsm.errors import StoreError
from tests.store.conftest import BANK
from tests.store.test_keyed import PATIENCE, child, sql

EXAMPLE = Path(__file__).parents[2] / "docs/examples/two_workers.py"
PAY, TRANSFER = Call("pay", {}), Call("transfer", {"amount": 5})
FUNCTIONS = {
    "effects": {"send_receipt": lambda _: None},
    "work": {"check_books": lambda _: "checked"},
}
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork")


def test_each_key_has_its_own_state_and_journal(url):
    with Governors(BANK, url) as governors:
        assert [governors["a"].handle(PAY).allowed for _ in range(4)] == [True, True, True, False]
        assert governors["b"].handle(PAY) and governors["c"].check(PAY)
        assert [governors[key].state["account.paid"] for key in "abc"] == [3, 1, 0]
        assert (list(governors), "b" in governors, "c" in governors) == (["a", "b"], True, False)
        assert [list(replay(export(governors[key].store))) for key in governors] == [[], []]


def test_the_inbox_holds_what_waits_now_the_oldest_first(url):
    now = [1000]
    with Governors(BANK, url, clock=lambda: now[0]) as governors:

        def inbox():
            now[0] += 1
            return [key for key, _ in governors.waiting()]

        governors["quiet"].handle(PAY)
        for key in ("expires", "answered", "deleted"):
            assert key not in inbox()
            governors[key].handle(TRANSFER)
        now[0] += 1
        asked = governors["a question"].request("[NOTIFY] May I?").request
        assert inbox() == ["expires", "answered", "deleted", "a question"]

        [request] = governors["answered"].requests
        assert governors["answered"].resolve(request.id, request.approve)
        governors.delete("deleted")
        assert inbox() == ["expires", "a question"] and "deleted" not in governors
        now[0] += 15 * 60
        assert governors.waiting() == [("a question", asked)]


def test_slow_conversations_do_not_hold_each_other_up_under_asyncio(url):
    async def main():
        together = asyncio.Barrier(50)

        async def send_receipt(_):
            await asyncio.wait_for(together.wait(), PATIENCE)

        with Governors(
            BANK, url, **FUNCTIONS | {"effects": {"send_receipt": send_receipt}}
        ) as all_:
            events = (all_[str(key)].ahandle(Fire("audit")) for key in range(together.parties))
            return await asyncio.gather(*events)

    assert [verdict.allowed for verdict in asyncio.run(main())] == [True] * 50


def test_work_stays_with_a_living_worker_and_passes_on_from_a_dead_one(shared_url):
    ran = []

    def work(pause):
        hanging = FUNCTIONS | {"work": {"check_books": lambda _: pause()}}
        Governors(BANK, shared_url, **hanging)["a"].handle(Fire("audit"))

    counting = FUNCTIONS | {"work": {"check_books": lambda _: ran.append(1) or "checked"}}
    with Governors(BANK, shared_url, **counting) as governors:
        with child(work):
            assert governors["a"].handle(PAY)
            assert (ran, governors["a"].state["books"]) == ([], "checking")
        for _ in range(100 * PATIENCE):  # a server takes a moment to notice
            if governors["a"].handle(Call("look", {})) and ran:
                break
            time.sleep(0.01)
        assert (ran, governors["a"].state["books"]) == ([1], "idle")


def test_a_service_starts_while_its_database_is_down(server):
    url = server.new_url()
    with server.down():
        governors = Governors(BANK, url, **FUNCTIONS)
        assert "pay" in str(governors["a"].spec.events)
        with pytest.raises(StoreError, match="Connection refused"):
            governors["a"].handle(PAY)
    with governors:
        assert governors["a"].handle(PAY)


def test_old_conversations_meet_a_new_spec_and_none_is_reset(shared_url, tmp_path):
    with Governors(BANK, shared_url) as governors:
        for key, payments in [("fits", 1), ("too many", 3)]:
            assert all(governors[key].handle(PAY) for _ in range(payments))
        before = governors["too many"].store.read()
    stricter = tmp_path / "stricter.toml"
    stricter.write_text(BANK.read_text().replace("[0, 3]", "[0, 2]").replace("< 3", "< 2"))
    with Governors(stricter, shared_url) as governors:
        assert [governors["fits"].handle(PAY).allowed for _ in range(2)] == [True, False]
        assert list(replay(export(governors["fits"].store))) == []
        with pytest.raises(InputError, match=r"account\.paid lacks its current value"):
            governors["too many"].handle(PAY)
        assert governors["too many"].store.read().snapshot == before.snapshot


def test_any_text_in_results_arguments_and_names_is_stored(shared_url):
    odd = "nul \0, half a pair \udc80, tab \t, 🙂"
    with Governors(EXAMPLE.parent / "retail/spec.toml", shared_url) as governors:
        governor = governors[odd]
        governor.handle(Result(odd, call=Call("find_user_id_by_email", {}), session=odd))
        change = Call("modify_user_address", {"user_id": odd}, id=odd)
        request = governor.handle(change).request
        assert governors.waiting() == [(odd, request)]
        assert governor.resolve(request.id, request.approve, by=odd) and governor.handle(change)
        assert list(replay(export(governor.store))) == []


def test_the_spec_is_stored_once(shared_url):
    with Governors("seed", shared_url) as governors:
        for key in "ab":
            governors[key].handle(Prompt("Hello"))
        alone = Governor("seed")
        alone.handle(Prompt("Hello"))
        assert next(governors["b"].journal())["evidence"] == next(alone.journal())["evidence"]
    [[longest]] = sql(shared_url, "SELECT max(length(entry)) FROM seedfsm_journal")
    [[spec]] = sql(shared_url, "SELECT length(common) FROM seedfsm_common")
    assert longest < 2000 < spec


@pytest.mark.parametrize("option", ["store", "snapshot"])
def test_what_belongs_to_one_conversation_is_refused(option):
    with pytest.raises(InputError, match=option):
        Governors(BANK, **{option: {}})


@pytest.mark.slow
def test_the_example_asks_in_one_worker_and_answers_in_the_other(shared_url):
    output = subprocess.check_output([sys.executable, EXAMPLE, shared_url], text=True)
    workers, outcomes = zip(*re.findall(r"worker (\d+): (.*)", output), strict=True)
    assert outcomes[2:] == (
        "cancel_pending_order is refused (identified)",
        "cancel_pending_order waits for approval",
        "the request is approved",
        "cancel_pending_order is done",
        "cancel_pending_order is refused (pending)",
    )
    assert workers[3] == workers[5] != workers[4]
