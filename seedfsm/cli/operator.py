"""Telling the operator from an agent that runs the same command."""

import os

# Codex and Gemini can give a command a terminal of their own, which the agent types into.
_AGENT_VARIABLES = ("CLAUDECODE", "CODEX_TOOL_CALL_ID", "CODEX_THREAD_ID", "GEMINI_CLI_IN_SHELL")


def is_under_an_agent() -> bool:
    return any(map(os.environ.get, _AGENT_VARIABLES))


def is_operators_terminal() -> bool:
    return os.isatty(0) and os.isatty(1) and not is_under_an_agent()
