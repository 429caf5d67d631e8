"""Gemini CLI, run as `gemini -p`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.clients.process import TIMEOUT, fresh_home, launcher, run
from tests.clients.script import Call, Player, Result, Script, Session, tool
from tests.clients.server import Json, serve, since_last_move
from tests.programs import need

HOOK_CONTEXT = re.compile(r"\s*<hook_context>.*?</hook_context>", re.DOTALL)
FAILED_COMMAND = re.compile(r"^Exit Code: [1-9]", re.MULTILINE)
SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},  # It may try to download ripgrep.
    "model": {"disableLoopDetection": True},  # A script may repeat a call on purpose.
}


def shell(command: str, **arguments: object) -> Call:
    return tool("run_shell_command", command=command, **arguments)


def run_gemini(
    project: Path,
    script: Script,
    *,
    approval_mode: str = "yolo",
    sandbox: bool = False,
    prompt: str = "Go.",
    arguments: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
) -> Session:
    """Play a script through `gemini -p`."""
    program = need("gemini")
    player = Player(script)
    with fresh_home() as home, serve(_model, player) as url:
        (home / ".gemini").mkdir()
        security = SETTINGS["security"] | {"toolSandboxing": sandbox}
        (home / ".gemini/settings.json").write_text(json.dumps(SETTINGS | {"security": security}))
        offline = {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # Spares a second start of Node.
        }
        command = [launcher(program, home, {**offline, **(env or {})}), "-m", "gemini-2.5-flash"]
        command += ["--approval-mode", approval_mode, *arguments, "-p", prompt]
        run(command, project, player, timeout)
    return player.finish()


def _model(player: Player, path: str, request: Json) -> list[Json] | None:
    if ":streamGenerateContent" not in path:
        return None
    groups = request.get("tools", [])
    tools = [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]
    move = player.reply(_result(request["contents"]), tools)
    if isinstance(move, Call):
        part = {"functionCall": {"name": move.name.replace("__", "_"), "args": move.input}}
    else:
        part = {"text": move}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def _result(contents: list[Json]) -> Result:
    output, context, is_error = "", [], False
    for content in since_last_move(contents, lambda content: content["role"] == "model"):
        for part in content["parts"]:
            if "functionResponse" in part:
                response = part["functionResponse"]["response"]
                output = response.get("error") or response.get("output", "")
                is_error = "error" in response or bool(FAILED_COMMAND.search(output))
                context += HOOK_CONTEXT.findall(output)
            else:
                context.append(part.get("text", ""))
    return Result(HOOK_CONTEXT.sub("", output), is_error, "\n".join(context))
