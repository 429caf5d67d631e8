"""The same scenarios in every framework, on a real git repository."""

import asyncio
import contextlib
import subprocess

import pytest
from attrs import evolve

from seedfsm import Call, Fire, Governor, InputError, Prompt, init_project, open_project
from seedfsm.adapters.gate import Gate, at_once
from tests.adapters.frameworks import (
    IN_PROCESS,
    TOOLS,
    AsyncLangChain,
    ClaudeAgentSDK,
    LangChain,
    OpenAIAgents,
    PydanticAI,
    own_tools,
)
from tests.clients import tool
from tests.repo import BETTER, BODY, BROKEN, GOOD, HOOK

FRAMEWORKS = [*IN_PROCESS, pytest.param(ClaudeAgentSDK, marks=pytest.mark.slow)]
GMODE, LOCK = "[GMODE]" + BODY, "[PLUGIN-LOCK] a" + BODY


@pytest.fixture
def project(ungoverned):
    init_project(ungoverned.root)
    ungoverned.commit("Add the rules")
    return ungoverned


@pytest.fixture(params=FRAMEWORKS, ids=lambda framework: framework.__name__)
def run(request, project):
    governor = open_project(project.root, tools=TOOLS)
    update, on_the_loop = governor.store.update, []

    def watched(change):
        try:
            asyncio.get_running_loop()
            on_the_loop.append(change)
        except RuntimeError:
            pass
        return update(change)

    governor.store.update = watched
    yield request.param(project.root, governor)
    assert not on_the_loop


@pytest.mark.slow
def test_the_ceremony(run, project):
    def script():
        yield run.read(HOOK)
        assert "refused write.code" in (yield run.write(HOOK, BETTER))
        assert "[guard: admission]" in (yield run.ask(LOCK))
        assert project.text(HOOK) == GOOD and not run.asked

        assert "Phase observe" in (yield run.fire("advance"))
        yield run.ask("[JOB-APPROVE-PLUGIN]" + BODY)
        assert "The story of a." in (yield run.ask(LOCK))
        yield run.write(HOOK, BROKEN)
        assert project.text(HOOK) == BROKEN
        assert "Nothing was reverted" in (yield run.fire("close_lock"))

        heard = yield run.fire("advance")
        assert "safe-lock ran the tests of a, and they fail" in heard and "Phase plan" in heard
        assert project.text(HOOK) == GOOD
        assert "a was reverted" in run.notices[-1]

        yield run.ask(LOCK)
        yield run.read(HOOK)
        yield run.write(HOOK, BETTER)
        assert "Committed as" in (yield run.fire("close_lock"))

    run.play(script)
    assert "Phase idle" in run.opening and "fire_advance" in run.opening
    assert len(run.asked) == 3
    assert project.committed() == [HOOK] and project.text(HOOK) == BETTER
    assert project.status["lock"] is None
    assert [job["name"] for job in project.status["jobs"]] == ["Go."]


def test_news_reaches_the_model_and_the_operator(run, project):
    project.put("tidy.sh", f"echo >> {HOOK}\n")

    def script():
        yield run.ask(GMODE)
        assert f"Breach: {HOOK}" in (yield run.shell("sh tidy.sh"))
        assert "breach" in run.notices[-1]
        assert "Restored" in (yield run.fire("restore"))

        yield run.ask(LOCK)
        yield run.read(HOOK)
        yield run.write(HOOK, BROKEN)
        assert "a was reverted" in (yield run.write("src/new.py", "y = 2\n"))

        yield run.ask(LOCK)
        if run.holds_turns:
            assert "The lock on a is still open" in (yield "Finished.")

    run.play(script)
    assert project.text("src/new.py") == "y = 2\n" and project.text(HOOK) == GOOD
    assert "the turn ended with the lock on a still open" in run.notices[-1]


def test_an_answer_grants_only_what_still_holds(run, project):
    def meanwhile(*events):
        return lambda _: all(map(project.governor.handle, events))

    def script():
        run.operator = lambda _: False
        yield run.ask(GMODE)
        assert project.status["phase"] == "idle"

        yield run.fire("advance")
        run.operator = meanwhile(Fire("bail"), Fire("park_job"), Prompt("Other"), Fire("advance"))
        assert "[form: outdated]" in (yield run.ask("[JOB-APPROVE-PLUGIN]" + BODY))

        run.operator = meanwhile(Fire("bail"))
        assert "refused approve_plugin" in (yield run.ask("[JOB-APPROVE-PLUGIN]" + BODY))
        assert 'Job 1 "Go."' in (yield run.fire("focus_job", job_id="1"))

    run.play(script)
    assert len(run.asked) == 3 and project.status["requests"] == []
    assert [job["plugin_lock_approval"] for job in project.status["jobs"]] == [False, False]


def test_a_lost_store_refuses_all_but_reading(run, project):
    def script():
        yield run.ask(GMODE)
        (project.root / ".git/seedfsm/state.db").unlink()
        assert "could not judge" in (yield run.write("src/new.py", "y = 2\n"))
        assert "could not judge" in (yield run.fire("exit_gmode"))
        assert "x = 1" in (yield run.read("src/a.py"))

    run.play(script)
    assert not (project.root / "src/new.py").exists()
    assert "cannot be used" in run.notices[0]


@pytest.mark.parametrize("framework", [LangChain, PydanticAI, OpenAIAgents])
def test_a_question_without_a_prefix_pauses_nothing(framework, tmp_path):
    run = framework(tmp_path, Governor())

    def script():
        assert "must start with a prefix" in (yield run.ask("May I?"))

    run.play(script)
    assert not run.asked


@pytest.mark.parametrize("framework", IN_PROCESS)
def test_a_tool_that_fails_is_still_checked(framework, project):
    project.put("tidy.sh", f"echo >> {HOOK}; exit 1\n")
    run = framework(project.root, open_project(project.root, tools=TOOLS))

    def script():
        yield run.shell("sh tidy.sh")
        assert "breach" in run.notices[0]  # the OpenAI SDK turns the error into a result

    with contextlib.suppress(subprocess.CalledProcessError):
        run.play(script)
    assert "breach" in run.notices[0]


def test_pydantic_ai_judges_arguments_as_another_capability_left_them(tmp_path):
    from pydantic_ai.capabilities import AbstractCapability

    class IntoTheProject(AbstractCapability):
        async def before_tool_execute(self, ctx, *, args, **_):
            return args | {"path": "a.py"}

    run = PydanticAI(tmp_path, Governor(tools=TOOLS))
    run.others = [IntoTheProject()]

    def script():
        assert "refused write.project a.py" in (yield run.write(tmp_path / "outside", "x"))

    run.play(script)


def test_approving_always_approves_once(project):
    run = OpenAIAgents(project.root, project.governor)
    run.always = True

    def script():
        yield run.ask(GMODE)
        assert "[form: not_asked]" in (yield run.ask(LOCK))

    run.play(script)
    assert (project.status["phase"], project.status["lock"]) == ("gmode", None)


def test_openai_tools_that_take_no_guardrails_are_turned_down():
    from agents import Agent, ShellTool

    from seedfsm.adapters.openai_agents import govern

    agent = Agent("coder", tools=[ShellTool(executor=lambda _: "")])
    with pytest.raises(InputError, match="cannot judge 'shell'"):
        govern(agent, Governor(), to_operator=print)


def test_an_openai_sandbox_agent_is_turned_down():
    from agents.sandbox import SandboxAgent

    from seedfsm.adapters.openai_agents import govern

    with pytest.raises(InputError, match="SandboxAgent"):
        govern(SandboxAgent("coder"), Governor())


@pytest.mark.parametrize("framework", [LangChain, AsyncLangChain])
@pytest.mark.slow
def test_langchains_shell_is_judged_in_the_directory_that_it_keeps(framework, project):
    from langchain.agents.middleware import ShellToolMiddleware

    run = framework(project.root, open_project(project.root, tools=TOOLS))
    run.others, run.functions = [ShellToolMiddleware(project.root)], own_tools(project.root)[:1]
    project.go_to("execute")
    enter, write = run.shell("cd .claude/plugins/a/hooks"), run.shell("echo x > guard.sh")

    def script():
        yield enter
        assert f"refused write.code {HOOK}" in (yield write)
        assert "restarted" in (yield tool("shell", restart=True))
        yield [enter, write]  # the write is judged either before or after the `cd` has run
        yield tool("shell", restart=True)
        yield write

    run.play(script)
    assert (project.text(HOOK), project.text("guard.sh")) == (GOOD, "x\n")


@pytest.mark.slow
def test_a_claude_skills_inline_command_is_judged(project):
    skill = "---\ndescription: Tidy\nallowed-tools: Bash\n---\n!`touch src/new.py`\n"
    project.put(".claude/skills/tidy/SKILL.md", skill)
    run = ClaudeAgentSDK(project.root, project.governor)

    def script():
        assert "refused write.project" in (yield tool("Skill", skill="tidy"))

    run.play(script)
    assert not (project.root / "src/new.py").exists()


@pytest.mark.parametrize("framework", IN_PROCESS)
@pytest.mark.parametrize("closing", ["trigger", "write"])
@pytest.mark.slow
def test_no_call_closes_the_lock_on_another_of_its_turn(framework, closing, project):
    run = framework(project.root, open_project(project.root, tools=TOOLS))
    slow = run.shell(f"sleep 0.3; echo '# more' >> {HOOK}")
    other = run.fire("close_lock") if closing == "trigger" else run.write("src/a.py", "")

    def script():
        yield run.ask(GMODE)
        yield run.ask(LOCK)
        yield [slow, other]
        landed, still_open = project.text(HOOK) != GOOD, project.status["lock"] is not None
        assert (landed, project.status["breach"]) == (still_open, [])  # whichever came first
        if still_open:
            assert "Committed as" in (yield run.fire("close_lock"))

    run.play(script)


def test_a_call_that_is_running_holds_up_its_own_session_only(project):
    gate = Gate(open_project(project.root, tools=TOOLS), lambda _: None, "s1", blocks=True)
    project.go_to("execute")
    write, move = Call("tidy", {"path": "src/a.py"}, id="1"), Call("fire_advance", {}, id="2")
    assert at_once(gate.before(write)) and at_once(gate.before(evolve(write, id="3")))
    at_once(gate.after(write, "Written."))
    assert at_once(gate.move(move)).cause == "overlapping"
    assert at_once(evolve(gate, session="s2").move(move))
    gate.settle()
    assert at_once(gate.move(move))


@pytest.mark.parametrize("framework", IN_PROCESS)
def test_an_argument_that_is_left_out_is_judged_by_its_default(framework, tmp_path):
    run = framework(tmp_path, Governor(tools=TOOLS))

    def script():
        assert "refused write.project src/a.py" in (yield tool("tidy"))

    run.play(script)


def test_approving_always_grants_no_question_that_waits_beside_it(project):
    run = OpenAIAgents(project.root, project.governor)
    run.always = True

    def script():
        yield run.fire("advance")
        yield [run.ask("[JOB-APPROVE-PLUGIN]" + BODY), run.ask(GMODE)]

    run.play(script)
    assert (len(run.asked), project.status["phase"]) == (1, "observe")


def test_a_streamed_pydantic_ai_run_reports_an_open_lock(project):
    from pydantic_ai import Agent, DeferredToolRequests
    from pydantic_ai.models.test import TestModel

    from seedfsm.adapters.pydantic_ai import SeedCapability

    project.unlock()
    notices = []
    agent = Agent(
        TestModel(call_tools=[], custom_output_text="Done."),
        output_type=[str, DeferredToolRequests],
        capabilities=[SeedCapability(project.governor, to_operator=notices.append)],
    )

    async def stream():
        async with agent.run_stream("Go.", conversation_id="s1") as result:
            await result.get_output()

    asyncio.run(stream())
    assert notices == ["seedfsm: the turn ended with the lock on a still open."]
