"""Each framework's real agent loop, with its fake model played by a script.

A script is a generator. It yields a `tool(...)` call, a list of calls for one turn, or a closing
text, and is sent all that the model was told since.
`operator` is given each request's text. It says whether to approve it, or else who approves it, as
`{"by": …, "roles": …}`.
"""

import asyncio
import itertools
import subprocess
from pathlib import Path

from attrs import define, field

from seedfsm import Tool
from tests.clients import tool

TOOLS = {
    "write_file": Tool(writes=("path",), content="text"),
    "read_file": Tool(reads=("path",)),
    "shell": Tool(runs="command"),
    "tidy": Tool(writes=("path",)),
}
_ids = (f"call{n}" for n in itertools.count())


def own_tools(root: Path):
    def write_file(path: str, text: str) -> str:
        """Write a file."""
        (root / path).write_text(text)
        return "Written."

    def read_file(path: str) -> str:
        """Read a file."""
        return (root / path).read_text()

    def shell(command: str) -> str:
        """Run a command."""
        subprocess.run(command, shell=True, cwd=root, check=True)
        return "Ran."

    def tidy(path: str = "src/a.py") -> str:
        """Empty a file."""
        return write_file(path, "")

    return [write_file, read_file, shell, tidy]


@define
class Run:
    """`opening` is what the model was told first; `asked` and `notices` reached the operator."""

    root: Path
    governor: object
    operator: object = lambda question: True
    opening: str = ""
    asked: list = field(factory=list)
    notices: list = field(factory=list)
    finished: bool = False
    functions: list = field(factory=list)  # the tools, in place of `own_tools`
    conversation: str = "t1"
    prompt: str = "Go."
    _script: object = None

    holds_turns = True

    def write(self, path, text):
        return tool("write_file", path=path, text=text)

    def read(self, path):
        return tool("read_file", path=path)

    def shell(self, command):
        return tool("shell", command=command)

    def ask(self, question):
        return tool("ask_operator", question=question)

    def fire(self, trigger, **arguments):
        return tool(f"fire_{trigger}", **arguments)

    def play(self, script):
        self._script, self.opening = script(), None
        self.loop()
        if not self.finished:
            assert self.next_move(None) == "Done." and self.finished, "the run ended early"

    def next_move(self, heard):
        if self.opening is None:
            self.opening, heard = heard, None
        try:
            return self._script.send(heard)
        except StopIteration:
            self.finished = True
            return "Done."

    def tools(self):
        return self.functions or own_tools(self.root)

    def decide(self, question):
        self.asked.append(question)
        return self.operator(question)


def _calls(move):
    return [(c.name, c.input, next(_ids)) for c in (move if isinstance(move, list) else [move])]


def _since(messages, is_models):
    return reversed(list(itertools.takewhile(lambda m: not is_models(m), reversed(messages))))


class LangChain(Run):
    others = ()

    def agent(self, checkpointer):
        from langchain.agents import create_agent
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage

        from seedfsm.adapters.langchain import SeedMiddleware

        run = self

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *arguments, **options):
                heard = _since(messages, lambda message: message.type == "ai")
                move = run.next_move("\n".join(message.text for message in heard))
                if isinstance(move, str):
                    reply = AIMessage(move)
                else:
                    calls = [{"name": n, "args": given, "id": i} for n, given, i in _calls(move)]
                    reply = AIMessage("", tool_calls=calls)
                self.messages = iter([reply])
                return super()._generate(messages, *arguments, **options)

        return create_agent(
            Model(messages=iter(())),
            self.tools(),
            middleware=[
                *self.others,
                SeedMiddleware(self.governor, to_operator=self.notices.append),
            ],
            checkpointer=checkpointer,
        )

    def invoke(self, agent, given):
        return agent.invoke(given, {"configurable": {"thread_id": self.conversation}})

    def loop(self):
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        agent = self.agent(InMemorySaver())
        result = self.invoke(agent, {"messages": self.prompt})
        while "__interrupt__" in result:
            pause = result["__interrupt__"][0]
            choice = self.decide(pause.value["text"])
            label = pause.value["approve"] if choice else "Reject"
            answer = {"label": label, **choice} if isinstance(choice, dict) else label
            result = self.invoke(agent, Command(resume={pause.id: answer}))


class AsyncLangChain(LangChain):
    def invoke(self, agent, given):
        return asyncio.run(agent.ainvoke(given, {"configurable": {"thread_id": self.conversation}}))


class PydanticAI(Run):
    others = ()

    def loop(self):
        from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
        from pydantic_ai import messages as m
        from pydantic_ai.models.function import FunctionModel

        from seedfsm.adapters.pydantic_ai import SeedCapability

        def model(messages, _):
            heard = _since(messages, lambda message: message.kind == "response")
            move = self.next_move("\n".join(str(p.content) for each in heard for p in each.parts))
            if isinstance(move, str):
                return m.ModelResponse([m.TextPart(move)])
            return m.ModelResponse([m.ToolCallPart(*call) for call in _calls(move)])

        agent = Agent(
            FunctionModel(model),
            tools=self.tools(),
            output_type=[str, DeferredToolRequests],
            capabilities=[
                *self.others,
                SeedCapability(self.governor, to_operator=self.notices.append),
            ],
        )
        result = asyncio.run(agent.run(self.prompt, conversation_id=self.conversation))
        while isinstance(result.output, DeferredToolRequests):
            asked = result.output.metadata
            choices = {id: self.decide(request["text"]) for id, request in asked.items()}
            answers = DeferredToolResults(
                approvals={id: c if hasattr(c, "kind") else bool(c) for id, c in choices.items()},
                metadata={id: c for id, c in choices.items() if isinstance(c, dict)},
            )
            history = m.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
            result = asyncio.run(agent.run(message_history=history, deferred_tool_results=answers))


class OpenAIAgents(Run):
    holds_turns = False
    always = False

    def loop(self):
        asyncio.run(self._loop())

    def choose(self, item):
        """An approval in the SDK names nobody, so each person answers the governor itself."""
        governor = self.governor
        governor = governor if hasattr(governor, "resolve") else governor[self.conversation]
        choice = True
        while request := next((r for r in governor.requests if r.call == item.call_id), None):
            choice = self.decide(request.text)
            if not isinstance(choice, dict) or not governor.resolve(
                request.id, request.approve, **choice
            ):
                break
        return choice

    async def _loop(self):
        import agents
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        from seedfsm.adapters.openai_agents import govern

        def respond(call):
            move = self.next_move(call.input[-1].get("output") or call.system_instructions)
            if isinstance(move, str):
                return [assistant_message(move)]
            return [function_call(name, given, call_id=id) for name, given, id in _calls(move)]

        agents.set_tracing_disabled(True)
        plain = agents.Agent(
            "coder",
            instructions="Be brief.",
            model=ScriptedModel([ModelStep.respond(respond)] * 50),
            tools=[agents.function_tool(each) for each in self.tools()],
        )
        agent = govern(
            plain, self.governor, to_operator=self.notices.append, session=self.conversation
        )
        result = await agents.Runner.run(agent, self.prompt, max_turns=50)
        while result.interruptions:
            state = await agents.RunState.from_string(agent, result.to_state().to_string())
            for item in state.get_interruptions()[: 1 if self.always else None]:
                choice = self.choose(item)
                if choice:
                    state.approve(item, always_approve=self.always)
                else:
                    state.reject(item)
            result = await agents.Runner.run(agent, state)


class ClaudeAgentSDK(Run):
    def write(self, path, text):
        return tool("Write", file_path=self.root / path, content=text)

    def read(self, path):
        return tool("Read", file_path=self.root / path)

    def shell(self, command):
        return tool("Bash", command=command)

    def ask(self, question):
        from tests.clients.claude import ask

        return ask(question)

    def fire(self, trigger, **arguments):
        return tool(f"mcp__seedfsm__fire_{trigger}", **arguments)

    def loop(self):
        from claude_agent_sdk import ClaudeAgentOptions

        from seedfsm.adapters.claude_agent_sdk import govern
        from tests.clients.claude import run_claude

        def script():
            move = self.next_move("")
            while not self.finished:
                result = yield move
                move = self.next_move(result and f"{result.text}\n{result.context}")

        options = govern(ClaudeAgentOptions(), self.governor, to_operator=self.notices.append)
        self.opening = run_claude(
            self.root,
            script,
            answer=lambda question, labels: labels[1 if self.decide(question) else 0],
            hooks=options.hooks,
            mcp_servers=options.mcp_servers,
            permit=lambda prompt: "seedfsm" not in prompt.tool,
        ).opening


IN_PROCESS = [LangChain, AsyncLangChain, PydanticAI, OpenAIAgents]
