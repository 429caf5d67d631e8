"""Under LangGraph, a run that paused in one process goes on in another."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "docs/examples/langgraph_resume.py"


@pytest.mark.slow
def test_the_answer_is_given_in_another_process(ungoverned):
    def process(*answer):
        command = [sys.executable, EXAMPLE, ungoverned.root, *answer]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "  Enter gmode: " in process()
    assert ungoverned.status["phase"] == "idle" and len(ungoverned.status["requests"]) == 1

    assert "Wrote hello.txt." in process("Enter gmode")
    assert ungoverned.text("hello.txt") == "Hello.\n"
    events = [entry["event"] for entry in ungoverned.journal]
    for event in ("human_prompt", "ask.enter_gmode", "enter_gmode"):
        assert events.count(event) == 1
