"""A small spec over tools, and a clock that a test turns."""

from seedfsm import Call, Governor, Result
from seedfsm.engine.replay import export, replay
from tests.spec.files import load

DESK = """
[memory]
user   = { on = "result.find_user", value = "result" }
orders = { on = "result.get_order", key = "args.id", value = "result" }

[facts]
own_order = { type = "bool", from = "memory.orders[args.id].user == memory.user" }
large     = { type = "bool", from = "args.amount > 100" }

[machines.auth]
states = ["anonymous", "known"]
on."result.find_user" = { from = "anonymous", to = "known" }

[machines.refunds]
states = ["counting"]
vars.made = { int = [0, 3] }
on."call.refund" = { from = "counting", if = "refunds.made < 3", set = "refunds.made += 1" }

[permits.call]
find_user = "true"
get_order = "auth == 'known'"
refund    = "auth == 'known' and own_order"
other     = "false"

[approvals.supervisor]
when    = "event == 'call.refund' and large"
role    = "supervisor"
expires = "15m"
"""


class Clock:
    def __init__(self):
        self.seconds = 1_000_000

    def __call__(self):
        return self.seconds


def use(governor, tool, arguments, result, id="use"):
    verdict = governor.handle(Call(tool, arguments, id=id))
    assert verdict, verdict.reason
    governor.handle(Result(result, id=id))


def desk(text=DESK, **options):
    """A governor that knows the user `u1` and their order `o1`."""
    governor = Governor(load(text), **options)
    use(governor, "find_user", {}, "u1")
    use(governor, "get_order", {"id": "o1"}, '{"user": "u1", "note": "swordfish"}')
    return governor


def refund(amount, id=None, **more):
    return Call("refund", {"id": "o1", "amount": amount}, id=id, **more)


def findings(governor):
    return list(replay(export(governor.store)))
