"""Rules on a support agent's own tools, in every framework that runs them in this process."""

import asyncio
import contextlib
import json
import re
from decimal import Decimal

import pytest
from attrs import evolve
from pydantic import BaseModel

from seedfsm import Call, Governor, Governors, load_spec
from seedfsm.adapters.gate import Gate
from tests.adapters.frameworks import AsyncLangChain, LangChain, OpenAIAgents, PydanticAI
from tests.clients import tool

SPEC = """
memory.user = { on = "result.log_in", value = "result.user" }

[facts]
is_open = "bool"
own     = { type = "bool", from = "args.order.user == memory.user" }
large   = { type = "bool", from = "args.amount > 100" }
huge    = { type = "bool", from = "args.amount > 1000" }

[machines.auth]
states = ["anonymous", "known"]
on."result.log_in" = { from = "anonymous", to = "known" }

[machines.refunds]
states = ["counted"]
vars.made = { int = [0, 2] }
on."call.refund" = { from = "counted", if = "refunds.made < 2", set = "refunds.made += 1" }

[permits.call]
log_in = "is_open"
refund = "auth == 'known' and own"
other  = "false"

[approvals.customer]
when = "event == 'call.refund' and large and not huge"

[approvals.supervisors]
when   = "event == 'call.refund' and huge"
role   = "supervisor"
people = 2
"""
ASYNC = [AsyncLangChain, PydanticAI, OpenAIAgents]
LOG_IN = tool("log_in", name="ann")


class Order(BaseModel):
    user: str


def refund(amount, user="ann"):
    return tool("refund", order={"user": user}, amount=amount)


def supervisor(name):
    return {"by": name, "roles": ["supervisor"]}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "spec.toml"
    path.write_text(SPEC)
    return load_spec(path)


@pytest.fixture
def governors(spec):
    return Governors(spec, facts={"is_open": lambda _: True})


@pytest.fixture(params=[LangChain, *ASYNC], ids=lambda framework: framework.__name__)
def framework(request):
    return request.param


@pytest.fixture
def paid():
    return []


@pytest.fixture
def start(framework, governors, paid):
    def log_in(name: str) -> dict:
        """Log a customer in."""
        if name == "nobody":
            raise LookupError(name)
        return {"user": name}

    def refund(order: Order, amount: Decimal | int, note: str = "") -> str:
        """Pay money back."""
        paid.append(amount)
        return "Paid."

    def start(conversation="c1", governor=governors, **options):
        functions = [log_in, refund]
        return framework(None, governor, functions=functions, conversation=conversation, **options)

    return start


@pytest.mark.slow
def test_arguments_results_and_a_budget_decide(start, paid):
    def script():
        refusal = yield refund(1)
        assert "refused call.refund" in refusal and "seedfsm fire" not in refusal
        yield LOG_IN
        assert "refused" in (yield refund(2, user="bob"))
        yield [refund(3), refund(3), refund(3)]

    run = start()
    run.play(script)
    assert paid == [3, 3] and not run.asked and "seedfsm" not in run.opening


def test_a_call_that_fails_gives_no_result(start, governors):
    def script():
        yield tool("log_in", name="nobody")

    with contextlib.suppress(LookupError):  # only the OpenAI SDK carries on
        start().play(script)
    assert governors["c1"].state["auth"] == "anonymous"


def test_one_conversation_does_not_log_in_another(start, paid):
    def first():
        yield LOG_IN

    def second():
        yield refund(1)

    start("c1").play(first)
    start("c2").play(second)
    assert paid == []
    start("c1").play(second)
    assert paid == [1]


def test_an_approval_is_for_one_call_and_a_rejection_grants_nothing(start, governors, paid):
    def script():
        yield LOG_IN
        assert "Paid." in (yield refund(150))
        run.operator = lambda _: False
        yield refund(150)
        yield refund(1)

    run = start()
    run.play(script)
    assert paid == [150, 1] and len(run.asked) == 2 and "150" in run.asked[0]
    assert governors.waiting() == []


def test_two_supervisors_approve_by_name(start, governors, paid):
    people = iter([supervisor("sam"), supervisor("tia")])

    def script():
        yield LOG_IN
        yield refund(5000)

    start(operator=lambda _: next(people)).play(script)
    journal = str(list(governors["c1"].journal()))
    assert paid == [5000] and "sam" in journal and "tia" in journal


@pytest.mark.parametrize(
    "answers", [[True], [{"by": "cal", "roles": ["clerk"]}], [supervisor("sam")] * 2]
)
def test_a_yes_from_the_wrong_people_pays_nothing(start, paid, answers):
    people = iter(answers)

    def script():
        yield LOG_IN
        yield refund(5000)

    start(operator=lambda _: next(people, False)).play(script)
    assert paid == []


def test_a_request_may_be_answered_from_an_inbox_before_the_run_resumes(start, governors, paid):
    def inbox(_):
        [(key, request)] = governors.waiting()
        for name in ("sam", "tia"):
            assert governors[key].resolve(request.id, request.approve, **supervisor(name))
        return True

    def script():
        yield LOG_IN
        yield refund(5000)

    start(operator=inbox).play(script)
    assert paid == [5000]


def test_a_yes_to_an_expired_request_is_not_spent_on_its_successor(start, tmp_path, paid):
    now = [0.0]
    (tmp_path / "spec.toml").write_text(SPEC.replace('not huge"', 'not huge"\nexpires = "1m"'))
    facts = {"is_open": lambda _: True}
    governor = Governor(tmp_path / "spec.toml", facts=facts, clock=lambda: now[0])

    def late(_):
        now[0] += 120
        return now[0] == 120

    def script():
        yield LOG_IN
        yield refund(150)

    start(governor=governor, operator=late).play(script)
    assert paid == []


@pytest.mark.parametrize("framework", ASYNC)
def test_a_fact_may_be_a_coroutine_on_the_runs_own_loop(start, spec):
    async def is_open(_):
        await asyncio.sleep(0)
        return True

    def script():
        assert "refused" not in str((yield LOG_IN))

    governors = Governors(spec, facts={"is_open": is_open})
    start(governor=governors).play(script)
    assert governors["c1"].state["auth"] == "known"


def test_a_call_that_cannot_be_judged_is_refused(start, spec, tmp_path):
    governors = Governors(spec, f"sqlite:///{tmp_path}/s.db", facts={"is_open": lambda _: 1 / 0})

    def script():
        assert "could not judge" in (yield LOG_IN)

    run = start(governor=governors)
    with governors:
        run.play(script)
    assert "ZeroDivisionError" in run.notices[0]


@pytest.mark.parametrize("framework", [PydanticAI])
def test_a_yes_with_other_arguments_asks_again(start, paid):
    from pydantic_ai import ToolApproved

    changed = ToolApproved(override_args={"order": {"user": "ann"}, "amount": 900})
    answers = iter([changed, False])

    def script():
        yield LOG_IN
        yield refund(150)

    run = start(operator=lambda _: next(answers))
    run.play(script)
    assert paid == [] and "900" in run.asked[1]


@pytest.mark.parametrize("framework", [OpenAIAgents])
def test_approving_always_approves_one_call(start, paid):
    def script():
        yield LOG_IN
        for _ in range(3):
            yield refund(150)

    run = start()
    run.always = True
    run.play(script)
    assert paid == [150]


def test_without_a_conversation_no_call_is_allowed(governors):
    verdict = asyncio.run(Gate(governors, lambda _: None).before(Call("log_in", {}, id="1")))
    assert "names no conversation" in verdict.reason


def test_the_gate_keeps_nothing_of_a_conversation_that_is_not_busy(governors):
    shared, call = Gate(governors), Call("log_in", {"name": "ann"}, id="1")

    async def converse(key):
        gate = evolve(shared, session=key)
        assert all(await asyncio.gather(gate.before(call), gate.before(evolve(call, id="2"))))
        await gate.after(call, {"user": "ann"})

    async def many():
        await asyncio.gather(*(converse(f"c{number}") for number in range(20)))

    asyncio.run(many())
    assert not shared._traffic.last and not shared._traffic.writing


@pytest.mark.slow
def test_the_claude_agent_sdk_under_the_same_rules(paid, tmp_path):
    import claude_agent_sdk as sdk

    from seedfsm.adapters.claude_agent_sdk import govern
    from tests.clients.claude import run_claude

    @sdk.tool("log_in", "Log a customer in.", {"name": str})
    async def log_in(given):
        return {"content": [{"type": "text", "text": json.dumps({"user": given["name"]})}]}

    @sdk.tool("refund", "Pay money back.", {"order": dict, "amount": int})
    async def pay(given):
        paid.append(given["amount"])
        return {"content": [{"type": "text", "text": "Paid."}]}

    people = iter([supervisor("sam"), supervisor("tia"), None])

    async def operator(name, given, _):
        [question], person = given["questions"], next(people)
        answers = {question["question"]: "Approve" if person else "Reject"}
        return sdk.PermissionResultAllow(updated_input={"answers": answers, **(person or {})})

    def served(call):
        return tool(f"mcp__shop__{call.name}", **call.input)

    def script():
        assert "refused call.other Bash" in (yield tool("Bash", command="touch x")).text
        assert "refused" in (yield served(refund(1))).text
        yield served(LOG_IN)
        assert "Paid." in (yield served(refund(5000))).text
        assert "did not approve" in (yield served(refund(150))).text

    renamed = re.sub(r"\b(log_in|refund)\b", r"mcp__shop__\1", SPEC)
    (tmp_path / "spec.toml").write_text(renamed)
    governors = Governors(tmp_path / "spec.toml", facts={"is_open": lambda _: True})
    servers = {"shop": sdk.create_sdk_mcp_server("shop", tools=[log_in, pay])}
    options = govern(sdk.ClaudeAgentOptions(can_use_tool=operator, mcp_servers=servers), governors)
    run_claude(tmp_path, script, hooks=options.hooks, mcp_servers=options.mcp_servers)
    [session] = governors
    assert paid == [5000] and governors[session].state["refunds.made"] == 1


def openai_run(governors, function_tool, **arguments):
    """Call `log_in` once, through a tool that is built in one of the SDK's other ways."""
    import agents
    from agents.testing import ScriptedModel, assistant_message, function_call

    from seedfsm.adapters.openai_agents import govern

    agents.set_tracing_disabled(True)
    steps = [[function_call("log_in", arguments, call_id="1")], [assistant_message("Done.")]]
    plain = agents.Agent("support", model=ScriptedModel(steps), tools=[function_tool])
    agent = govern(plain, governors, session=agents.SQLiteSession("c1"))
    return asyncio.run(agents.Runner.run(agent, "Go."))


def test_an_openai_tool_that_times_out_gives_no_result(governors):
    import agents

    async def log_in() -> dict:
        await asyncio.Event().wait()

    assert openai_run(governors, agents.function_tool(log_in, timeout=0.01)).final_output
    assert "c1" in governors and governors["c1"].state["auth"] == "anonymous"


def test_an_openai_agent_used_as_a_tool_gives_its_answer_as_the_result(governors):
    import agents
    from agents.testing import ScriptedModel, assistant_message

    clerk = agents.Agent("clerk", model=ScriptedModel([[assistant_message('{"user": "ann"}')]]))
    openai_run(governors, clerk.as_tool("log_in", "Log a customer in."), input="ann")
    assert governors["c1"].check(Call("refund", refund(1).input))


def test_an_openai_tool_keeps_its_own_need_for_approval(governors):
    import agents

    async def is_bob(context, arguments, id):
        return arguments["name"] == "bob"

    def log_in(name: str) -> dict:
        return {"user": name}

    careful = agents.function_tool(log_in, needs_approval=is_bob)
    assert openai_run(governors, careful, name="bob").interruptions
    assert not openai_run(governors, careful, name="ann").interruptions


@pytest.mark.parametrize("asynchronous", [False, True])
def test_langchain_reads_a_model_and_counts_calls_that_share_an_id(governors, asynchronous):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    from seedfsm.adapters.langchain import SeedMiddleware

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def log_in() -> Order:
        """Log a customer in."""
        return Order(user="ann")

    def refund(order: dict, amount: int) -> str:
        """Pay money back."""
        paid.append(amount)
        return "Paid."

    def calls(name, arguments, times):
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "0"}] * times)

    paid, arguments = [], {"order": {"user": "ann"}, "amount": 5}
    model = Model(messages=iter([calls("log_in", {}, 1), calls("refund", arguments, 4), "Done."]))
    agent = create_agent(model, [log_in, refund], middleware=[SeedMiddleware(governors)])
    run = {"messages": "Go"}, {"configurable": {"thread_id": "c"}}
    asyncio.run(agent.ainvoke(*run)) if asynchronous else agent.invoke(*run)
    assert paid == [5, 5]
