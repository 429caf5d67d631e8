"""Calls, results, memory and approvals, through the `Governor`."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from seedfsm import Call, Governor, InputError, Result, SQLiteStore
from seedfsm.engine.calls import MAX_AWAITED
from tests.engine.desk import DESK, Clock, desk, findings, refund, use
from tests.examples.policies import path
from tests.spec.files import load

TWO_PEOPLE = DESK.replace('role    = "supervisor"', "people = 2")


def approved(governor, call):
    request = governor.handle(call).request
    assert governor.resolve(request.id, request.approve, by="ann", roles=["supervisor"])
    return request


def test_a_refusal_gives_the_call_that_leads_there_and_no_command():
    reason = Governor(load(DESK)).handle(Call("get_order", {"id": "o1"})).reason
    assert "- call `find_user`" in reason and "seedfsm fire" not in reason


def test_an_unlisted_tool_takes_the_permit_other():
    verdict = desk().handle(Call("drop_tables", {}))
    assert not verdict and "drop_tables" in verdict.reason


def test_a_fact_that_cannot_be_computed_refuses_and_says_what_is_missing():
    verdict = desk().handle(Call("refund", {"id": "unread", "amount": 1}))
    assert verdict.cause == "own_order" and "unread" in verdict.reason


def test_a_failed_result_changes_nothing():
    governor = Governor(load(DESK))
    assert governor.handle(Call("find_user", {}, id="1"))
    assert governor.handle(Result("u1", id="1", failed=True))
    assert governor.handle(Result("u1", id="1"))
    assert governor.state["auth"] == "anonymous"


def test_a_result_can_bring_its_call():
    governor = Governor(load(DESK))
    governor.handle(Result("u1", call=Call("find_user", {})))
    assert governor.state["auth"] == "known"


def test_results_find_their_calls_in_any_order_and_across_processes(tmp_path):
    governor = desk(store=SQLiteStore.create(tmp_path / "state.db"))
    for id_ in ("mine", "theirs"):
        assert governor.handle(Call("get_order", {"id": id_}, id=id_))
    other = Governor(load(DESK), SQLiteStore(tmp_path / "state.db"))
    (
        other.handle(Result({"user": "u2"}, id="theirs")),
        other.handle(Result({"user": "u1"}, id="mine")),
    )
    assert governor.check(Call("refund", {"id": "mine", "amount": 1}))
    assert not governor.check(Call("refund", {"id": "theirs", "amount": 1}))


def test_a_repeat_spends_nothing_until_the_result_has_come():
    governor = desk()
    assert governor.handle(refund(5, "a")) and governor.handle(refund(5, "a"))
    assert governor.state["refunds.made"] == 1
    assert governor.handle(refund(6, "a")) and governor.state["refunds.made"] == 2
    governor.handle(Result("done", id="a"))
    assert governor.handle(refund(6, "a")) and governor.state["refunds.made"] == 3
    assert not governor.handle(refund(6, "b"))


def test_a_call_waits_for_its_approval_which_serves_once():
    governor = desk()
    first, again = (governor.handle(refund(500, id_)) for id_ in "ab")
    assert not first and first.request == again.request and governor.requests == (first.request,)
    assert first.request.text == 'refund\n  id: "o1"\n  amount: 500'
    assert governor.resolve(first.request.id, "Approve", by="supervisor") and not governor.requests
    assert governor.handle(Call("refund", {"amount": 500, "id": "o1"}, id="c"))
    assert governor.handle(refund(500, "d")).request.id != first.request.id
    assert not governor.resolve(first.request.id, "Approve", by="supervisor")
    assert findings(governor) == []


@pytest.mark.parametrize(
    "call",
    [
        refund(501),
        refund("500"),
        refund(500, session="another"),
        Call("refund", {"id": "o1", "amount": 500, "to": "me"}),
    ],
)
def test_an_approval_covers_no_other_call(call):
    governor = desk()
    approved(governor, refund(500))
    assert not governor.handle(call) and governor.handle(refund(500))


@pytest.mark.parametrize("answer", ["Reject", "approve", "", None, True, ["Approve"]])
def test_any_other_answer_grants_nothing(answer):
    governor = desk()
    request = governor.handle(refund(500)).request
    assert not governor.resolve(request.id, answer, by="supervisor") and not governor.requests
    assert not governor.resolve(request.id, "Approve", by="supervisor")
    assert not governor.handle(refund(500))


@pytest.mark.parametrize("who", [{}, {"by": "bob"}, {"by": "bob", "roles": "super"}])
@pytest.mark.parametrize("answer", ["Approve", "Reject"])
def test_only_the_role_answers(who, answer):
    governor = desk()
    request = governor.handle(refund(500)).request
    assert governor.resolve(request.id, answer, **who).cause == "wrong_role"
    assert governor.requests == (request,) and not governor.handle(refund(500))


def test_two_people_are_two_different_people():
    governor = desk(TWO_PEOPLE)
    id_ = governor.handle(refund(500)).request.id
    assert governor.resolve(id_, "Approve").cause == "no_name"
    assert governor.resolve(id_, "Approve", by="Ann").request.approved_by == ("Ann",)
    assert governor.resolve(id_, "Approve", by=" ann ").cause == "same_person"
    assert not governor.handle(refund(500))
    assert governor.resolve(id_, "Approve", by="Bob") and governor.handle(refund(500))


@pytest.mark.parametrize("answered", [False, True])
def test_a_request_and_its_grant_expire(answered):
    governor = desk(clock=(clock := Clock()))
    request = approved(governor, refund(500)) if answered else governor.handle(refund(500)).request
    clock.seconds += 15 * 60
    assert not governor.requests and not governor.check(refund(500))
    late = governor.resolve(request.id, "Approve", by="supervisor")
    assert not late and f"request {request.id} (call.refund) has expired" in late.to_operator
    assert not governor.handle(refund(500))


def test_an_argument_cannot_pass_for_another_in_the_request():
    arguments = {"id": "o1", "amount": 500, "note": "x\n  amount: 1\u202e", "a\nb": 1}
    text = desk().handle(Call("refund", arguments)).request.text
    assert len(text.splitlines()) == 5 and text.replace("\n", "").isprintable()


@pytest.mark.parametrize(("amount", "allowed"), [(5, 3), (500, 1)])
def test_calls_at_once_share_one_budget_and_one_approval(amount, allowed):
    governor = desk()
    if amount > 100:
        approved(governor, refund(amount))
    with ThreadPoolExecutor(8) as pool:
        verdicts = pool.map(lambda n: governor.handle(refund(amount, str(n))), range(16))
    assert sum(map(bool, verdicts)) == allowed


def test_the_journal_holds_no_arguments_results_or_memory():
    governor = desk()
    approved(governor, call := Call("refund", {"id": "o1", "amount": 500, "why": "swordfish"}))
    assert governor.handle(call) and not governor.handle(Call("refund", {"id": "swordfish"}))
    assert "swordfish" not in json.dumps(list(governor.journal())) and findings(governor) == []


def test_a_snapshot_carries_memory_and_grants():
    governor = desk()
    approved(governor, refund(500))
    saved = json.loads(json.dumps(governor.snapshot()))
    assert Governor(load(DESK), snapshot=saved).handle(refund(500))
    assert json.loads(governor.store.read().snapshot)["format"] == 2


def test_nothing_grows_with_the_number_of_calls():
    governor, sizes = desk(), []
    for turn in range(300):
        use(governor, "get_order", {"id": "o1"}, {"user": "u1"}, id=f"{turn:03}")
        sizes.append(len(governor.store.read().snapshot))
    assert sizes[-1] == sizes[200]


def test_a_call_whose_result_never_comes_is_not_forgotten_in_silence():
    governor = desk()
    calls = (Call("get_order", {"id": "o1"}, id=str(n)) for n in range(MAX_AWAITED + 1))
    told = [governor.handle(call).to_operator for call in calls]
    assert not any(told[:-1]) and "no longer awaited" in told[-1]


FREEZE = (
    DESK
    + """
[triggers.operator]
freeze = {}
[machines.account]
states = ["active", "frozen"]
on.freeze = { from = "active", to = "frozen" }
on."call.refund" = { from = "active" }
"""
)


def test_a_repeat_spends_nothing_but_must_still_be_legal():
    governor = desk(FREEZE, clock=(clock := Clock()))
    approved(governor, wire := refund(500, "a"))
    assert governor.handle(wire) and governor.handle(refund(5, "b")) and governor.handle(wire)
    assert governor.state["refunds.made"] == 2
    clock.seconds += 15 * 60
    assert governor.check(wire).cause == "supervisor" and governor.check(refund(5, "b"))
    assert governor.signal("freeze") and governor.handle(refund(5, "b")).cause == "account"
    assert findings(governor) == []


def test_a_call_that_is_not_repeatable_always_counts():
    governor = desk()
    verdicts = [governor.handle(refund(5, "0", repeatable=False)) for _ in range(4)]
    assert list(map(bool, verdicts)) == [True, True, True, False]


def test_a_result_that_a_row_cannot_read_is_reported():
    spec = load(DESK.replace('to = "known" }', 'to = "known", if = "large" }'))
    governor = Governor(spec)
    verdict = governor.handle(Result("u1", call=Call("find_user", {})))
    assert verdict and "large could not be computed from result.find_user" in verdict.to_operator
    assert list(governor.journal())[-1]["evidence"] == {"missing": ["large"]}


@pytest.mark.parametrize(("old", "new"), [("refunds", "payouts"), ("made", "paid")])
def test_a_rename_refills_no_budget(old, new):
    governor = desk()
    assert all(governor.handle(refund(1)) for _ in range(3))
    renamed = DESK.replace(old, new)
    with pytest.raises(InputError, match=r"would start \S+ afresh"):
        Governor(load(renamed), governor.store).handle(refund(1))
    pair = "refunds = 'payouts'" if old == "refunds" else "'refunds.made' = 'refunds.paid'"
    later = Governor(load(f"{renamed}[renamed]\n{pair}"), governor.store)
    assert "< 3" in later.handle(refund(1)).cause and findings(later) == []
    assert list(later.status()["budgets"].values()) == [3]


def test_a_spec_may_add_or_drop_a_machine():
    governor = desk()
    assert Governor(load(FREEZE), governor.store).handle(refund(1))
    assert governor.handle(refund(1)) and governor.state["refunds.made"] == 2


def test_a_request_under_other_terms_is_closed_and_not_approved():
    governor = desk()
    request = governor.handle(refund(500)).request
    verdict = Governor(load(TWO_PEOPLE), governor.store).resolve(
        request.id, "Approve", "supervisor"
    )
    assert not verdict and "another approval" in verdict.to_operator and not governor.requests


def test_a_call_that_is_cancelled_while_it_waits_spends_nothing():
    governor = desk()
    approved(governor, refund(500))
    inside, go = threading.Event(), threading.Event()

    def hold(ledger):
        inside.set(), go.wait(10)
        return ledger, []

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(governor.ahandle(refund(500)), 0.05)

    (holder := threading.Thread(target=governor.store.update, args=[hold])).start()
    inside.wait(10), asyncio.run(main()), go.set(), holder.join()
    for thread in threading.enumerate():
        thread.join(10) if thread.name.startswith("seedfsm_") else None
    assert governor.state["refunds.made"] == 0 and governor.handle(refund(500))


def test_words_written_for_a_tool_name_a_refused_trigger():
    reason = Governor(path("deploy")).signal("allow_retries").reason
    assert "WHY: allow_retries is not allowed now." in reason


def test_a_result_without_the_id_of_its_call_is_an_error_and_can_be_sent_again():
    governor = Governor(load(DESK))
    assert governor.handle(Call("find_user", {}, id="1"))
    with pytest.raises(InputError, match=r"no id.*find_user"):
        governor.handle(Result("u1"))
    before = governor.state
    governor.handle(Result("u1", id="1"))
    assert governor.state != before
