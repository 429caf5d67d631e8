"""A LangGraph run that pauses for the operator in one process and goes on in another.

    python langgraph_resume.py PROJECT          runs until the agent asks
    python langgraph_resume.py PROJECT LABEL    gives the answer, and runs on

PROJECT is a git repository. Needs the extra `langchain` and `langgraph-checkpoint-sqlite`.
"""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from seedfsm import Tool, init_project
from seedfsm.adapters.langchain import SeedMiddleware

CALLS = [
    ("ask_operator", {"question": "[GMODE]\n" + "The greeting is missing. " * 25}),
    ("write_file", {"path": "hello.txt", "text": "Hello.\n"}),
]


class ScriptedModel(BaseChatModel):
    """Stands in for your model: it makes the calls above, then repeats the last result."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        turn = sum(message.type == "ai" for message in messages)
        reply = AIMessage(messages[-1].text)
        if turn < len(CALLS):
            name, given = CALLS[turn]
            reply = AIMessage("", tool_calls=[{"name": name, "args": given, "id": f"call{turn}"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def main(project: Path, label: str | None = None) -> None:
    def write_file(path: str, text: str) -> str:
        """Write a file of the project."""
        (project / path).write_text(text)
        return f"Wrote {path}."

    governor = init_project(project, tools={"write_file": Tool(writes=("path",), content="text")})
    # Under .git/, the agent cannot write to its own checkpoints.
    with SqliteSaver.from_conn_string(str(project / ".git/checkpoints.db")) as checkpointer:
        agent = create_agent(
            ScriptedModel(),
            [write_file],
            middleware=[SeedMiddleware(governor, to_operator=print)],
            checkpointer=checkpointer,
        )
        given = {"messages": "Add a greeting"} if label is None else Command(resume=label)
        result = agent.invoke(given, {"configurable": {"thread_id": "greeting"}})

    for pause in result.get("__interrupt__", ()):
        print(pause.value["text"])
        for option in pause.value["options"]:
            print(f"  {option['label']}: {option['description']}")
    print(result["messages"][-1].text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
