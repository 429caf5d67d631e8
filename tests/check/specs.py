"""Small specs that several of the checker's tests use."""

from tests.spec.files import load


def spec_of(rules, **invariants):
    return load(rules, {"tests/invariants.toml": invariants_file(invariants)})


def invariants_file(invariants):
    """Each invariant is the inside of an inline table."""
    return "\n".join(f"invariants.{name} = {{ {each} }}" for name, each in invariants.items())


def budgets(count, limit=5, shared=""):
    """Machines that have nothing to do with each other, and their invariants.

    `shared` is one more line for each, in which `#` stands for its number.
    """
    rules, invariants = ["[triggers.agent]", *(f"spend{n} = {{}}" for n in range(count))], {}
    for n in range(count):
        rules += [
            f"[machines.b{n}]",
            'states = ["unused", "used"]',
            f"vars.spent = {{ int = [0, {limit}] }}",
            f'on.spend{n}.from = ["unused", "used"]',
            f'on.spend{n}.to = "used"',
            f'on.spend{n}.if = "b{n}.spent < {limit}"',
            f'on.spend{n}.set = "b{n}.spent += 1"',
            shared.replace("#", str(n)),
        ]
        invariants[f"within{n}"] = f'always = "b{n}.spent <= {limit}"'
        invariants[f"one_by_one{n}"] = (
            f'when = "next.b{n}.spent > b{n}.spent", then = "next.b{n}.spent == b{n}.spent + 1"'
        )
    return "\n".join(rules) + "\n", invariants


# Uses calls, results, a group, memory, computed facts, a budget, a timer and an approval.
SHOP = """
groups.money = ["refund", "credit"]
triggers.system.time_out = {}
memory.user = { on = "result.find_user", value = "result" }
[facts]
found = { type = "bool", from = "result != ''" }
own   = { type = "bool", from = "args.user == memory.user" }
large = { type = "bool", from = "args.amount > 100" }
[machines.auth]
states = ["anonymous", "known"]
on."result.find_user" = { from = "anonymous", to = "known", if = "found" }
on.time_out = { from = "known", to = "anonymous", after = "15m" }
[machines.refunds]
states = ["counting"]
vars.made = { int = [0, 3] }
on."call.money" = { from = "counting", if = "refunds.made < 3", set = "refunds.made += 1" }
[permits.call]
find_user = "true"
money = "auth == 'known' and own"
other = "false"
[approvals.supervisor]
when = "event == 'call.refund' and large"
role = "supervisor"
people = 2
expires = "15m"
"""
SHOP_INVARIANTS = """
[invariants]
known = { when = "event == 'call.money'", after = "event == 'result.find_user' and found" }
theirs = { when = "event == 'call.money'", then = "own and auth == 'known'" }
counted = { when = "event == 'call.money'", then = "next.refunds.made == refunds.made + 1" }
approved = { when = "event == 'call.refund' and large", then = "approved.supervisor" }
found = { when = "auth != next.auth and next.auth == 'known'", then = "found" }
lapses.can_reach = "auth == 'anonymous'"
nothing_else = { when = "event == 'call.other'", then = "false" }
[examples]
memory.user = "ann"
[examples.facts]
found = [{ tool = "find_user", result = "ann", gives = true }, { result = "", gives = false }]
own = [
  { tool = "refund", args = { user = "ann", amount = 500 }, gives = true },
  { tool = "credit", args = { user = "bob", amount = 5 }, gives = false },
]
large = [{ args = { amount = 101 }, gives = true }, { args = { amount = 100 }, gives = false }]
"""


def shop(*edit, invariants=SHOP_INVARIANTS):
    """With `edit`, its first text replaced by its second."""
    assert not edit or edit[0] in SHOP
    return load(SHOP.replace(*edit) if edit else SHOP, {"tests/invariants.toml": invariants})


def failures(report):
    """The events of each violation's trace."""
    return {each.invariant: [step.event for step in each.trace] for each in report.violations}
