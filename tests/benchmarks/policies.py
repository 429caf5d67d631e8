"""One decision through `Governor.handle`, journal on, beside Dogwood's on the same three rules.

No refund before authentication; a refund over 100 needs approval for that order; no email after a
web read. The history is one authentication, then lookups, then one approval, and the decision is
to allow a refund of 500. Dogwood's approval is an earlier call, so ours is too; a last row uses
`[approvals]` instead, where the decision also spends a grant for those exact arguments.
"""

import itertools
import statistics

from seedfsm import Call, Governor, Prompt, Result
from tests.benchmarks.timing import Row, milliseconds
from tests.spec.files import load

RULES = """
[machines.auth]
states = ["anonymous", "known"]
on."result.authenticate" = { from = "anonymous", to = "known" }
[machines.web]
states = ["unread", "read"]
on."call.read_web" = { from = ["unread", "read"], to = "read" }
[facts]
large = { type = "bool", from = "args.amount > 100" }
[permits.call]
send_email = "web == 'unread'"
other      = "true"
"""
REMEMBERED = f"""{RULES}
refund = "auth == 'known' and (not large or cleared)"
[facts.cleared]
type = "bool"
from = "args.order in memory.approved"
[memory.approved]
on    = "call.approve"
key   = "args.order"
value = "true"
"""
GRANTED = f"""{RULES}
refund = "auth == 'known'"
[approvals.supervisor]
when = "event == 'call.refund' and large"
"""
TOOLS = ("authenticate", "lookup", "approve", "refund", "read_web", "send_email")
SCHEMA = (
    "namespace Shop { entity User; entity Desk; "
    + " ".join(
        f'action "{tool}" appliesTo {{ principal: [User], resource: [Desk],'
        " context: { input: { order: String, amount: Long } } };"
        for tool in TOOLS
    )
    + " }"
)
POLICY = """
permit (principal, action, resource);
forbid (principal, action == Shop::Action::"refund", resource)
unless temporal { formerly within 24h Shop::Action::"authenticate"::request{} };
forbid (principal, action == Shop::Action::"refund", resource)
when { context.input.amount > 100 }
unless temporal {
  formerly within 24h Shop::Action::"approve"::request{ input.order: context.input.order }
};
forbid (principal, action == Shop::Action::"send_email", resource)
when temporal { formerly within 24h Shop::Action::"read_web"::request{} };
"""
ROUNDS, SAMPLES = 15, 5
_ids = map(str, itertools.count())


def ours(spec):
    governor = Governor(spec)

    def call(tool, order="o1", amount=0):
        event = Call(tool, {"order": order, "amount": amount}, id=next(_ids))
        verdict = governor.handle(event)
        if tool == "authenticate":
            governor.handle(Result("u1", id=event.id))
        if verdict.request:
            governor.resolve(verdict.request.id, verdict.request.approve)
        return verdict.allowed

    return call


def dogwood():
    from dogwood.native import NativeAuthorizer

    authorize = NativeAuthorizer(POLICY, SCHEMA).authorize_request

    def call(tool, order="o1", amount=0):
        who = f"Shop::Action::{tool}", 'Shop::User::"u1"', 'Shop::Desk::"d"'
        return authorize(*who, {"order": order, "amount": amount}) == "Allow"

    return call


def check(call):
    """Both engines must enforce the same three rules, or their times mean nothing."""
    script = [("refund", "o1", 5), ("authenticate",), ("refund", "o1", 5), ("refund", "o1", 500)]
    script += [("approve", "o1"), ("refund", "o1", 500), ("refund", "o2", 500)]
    script += [("send_email",), ("read_web",), ("send_email",)]
    assert [call(*each) for each in script] == [0, 1, 1, 0, 1, 1, 0, 1, 1, 0]


def with_history(call, calls, orders=1):
    assert call("authenticate") and all(call("lookup", f"o{n}") for n in range(calls - 2))
    assert all(call("approve", f"o{n + 1}") for n in range(orders))
    return call


def refund(call, prepare=None):
    """Microseconds to allow the refund."""
    verdicts, times = [], []
    for _ in range(SAMPLES):
        if prepare:
            prepare(call)
        times.append(1000 * milliseconds(lambda: verdicts.append(call("refund", "o1", 500))))
    assert all(verdicts)
    return statistics.median(times)


def side_by_side(*measures):
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return map(statistics.median, zip(*rounds, strict=True))


def rows():
    remembered, granted = load(REMEMBERED), load(GRANTED)
    check(ours(remembered)), check(dogwood())
    for calls in (10, 100, 1000):
        times = side_by_side(
            lambda n=calls: refund(with_history(ours(remembered), n)),
            lambda n=calls: refund(with_history(dogwood(), n)),
        )
        yield Row(f"A decision after {calls:,} calls, against dogwood-py", *times, "µs", 0.5)
    times = side_by_side(
        lambda: refund(with_history(ours(granted), 10), lambda call: call("refund", "o1", 500)),
        lambda: refund(with_history(dogwood(), 10)),
    )
    yield Row("The same after 10 calls, spending a person's approval", *times, "µs", 0.5)

    long = with_history(ours(remembered), 100_000)
    times = side_by_side(lambda: refund(long), lambda: refund(with_history(ours(remembered), 10)))
    yield Row("A decision after 100,000 calls, against one after 10", *times, "µs", 1.2)
    large, small = (with_history(ours(remembered), 10, orders) for orders in (10_000, 1000))
    times = side_by_side(lambda: refund(large), lambda: refund(small))
    yield Row("A decision with 10,000 entries in memory, against 1,000", *times, "µs", 2)
    many, one = with_finished_jobs(10_000), with_finished_jobs(1)
    times = side_by_side(lambda: prompt(many), lambda: prompt(one))
    yield Row("A prompt after 10,000 finished jobs, against one after 1", *times, "µs")


def with_finished_jobs(count):
    governor = Governor("gate")
    for _ in range(count):
        prompt(governor)
    return governor


def prompt(governor):
    """Microseconds for a prompt that starts a job, which is then completed."""
    time = 1000 * milliseconds(lambda: governor.handle(Prompt("Mend the cart")))
    request = governor.ask("complete_job").request
    assert governor.resolve(request.id, request.approve)
    return time
