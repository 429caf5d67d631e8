"""Codex CLI, run as `codex exec`."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w

from tests.clients.process import TIMEOUT, fresh_home, launcher, run
from tests.clients.script import Call, Player, Result, Script, Session, tool
from tests.clients.server import Json, serve, since_last_move
from tests.programs import need

# Codex marks no output as an error. Only a success has a mark, in its header.
SUCCESS = re.compile(r"^(Process exited with code 0|Exit code: 0|Process running with .*)$", re.M)


def shell(command: str, **arguments: object) -> Call:
    # By default Codex hands back a command that is still running after ten seconds.
    return tool(
        "exec_command", **{"cmd": command, "login": False, "yield_time_ms": 30_000} | arguments
    )


def patch(*lines: str) -> Call:
    """An apply_patch call, from the lines between its first and last markers."""
    return tool("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch", ""]))


def run_codex(
    project: Path,
    script: Script,
    *,
    sandbox: str = "danger-full-access",
    trust_hooks: bool = True,
    model: str = "gpt-5.5",
    prompt: str = "Go.",
    arguments: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
) -> Session:
    """Play a script through `codex exec`. `project` is in a git repository."""
    program = need("codex")
    player = Player(script)
    with fresh_home() as home, serve(_model, player) as url:
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(tomli_w.dumps(_config(project, url)))
        command = [launcher(program, home, {"MOCK_API_KEY": "dummy", **(env or {})}), "exec"]
        if trust_hooks:
            command.append("--dangerously-bypass-hook-trust")
        run([*command, "-m", model, "-s", sandbox, *arguments, prompt], project, player, timeout)
    return player.finish()


def _config(project: Path, url: str) -> Json:
    project = project.resolve()
    root = next((path for path in (project, *project.parents) if (path / ".git").exists()), project)
    provider = {
        "name": "mock",
        "base_url": f"{url}/v1",
        "env_key": "MOCK_API_KEY",
        "wire_api": "responses",
        "request_max_retries": 0,
        "stream_max_retries": 0,
    }
    return {
        "model_provider": "mock",
        "model_providers": {"mock": provider},
        "projects": {str(root): {"trust_level": "trusted"}},
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "otel": {"metrics_exporter": "none"},
        "features": {"plugins": False, "apps": False},  # Both fetch a catalogue at start.
    }


def _model(player: Player, path: str, request: Json) -> list[Json] | None:
    if path != "/v1/responses":
        return None
    tools = [tool.get("name", tool["type"]) for tool in request.get("tools", [])]
    item = _item(player.reply(_result(request["input"]), tools))
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _result(items: list[Json]) -> Result:
    output, context = None, []
    for item in since_last_move(items, _by_model):
        if "output" in item:
            output = _text(item["output"])
        else:
            context.append(_text(item.get("content", "")))
    is_error = output is not None and not SUCCESS.search(output.partition("\nOutput:")[0])
    return Result(output or "", is_error, "\n".join(context))


def _by_model(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type", "").endswith("_call")


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


def _item(move: Call | str) -> Json:
    if isinstance(move, str):
        content = [{"type": "output_text", "text": move}]
        return {"type": "message", "role": "assistant", "content": content}
    call = {"call_id": f"call_{uuid.uuid4().hex}", "name": move.name}
    if move.name.startswith("mcp__"):
        call["namespace"], _, call["name"] = move.name.rpartition("__")
    if move.input.keys() == {"input"}:  # A tool that takes free text, as apply_patch does.
        return {"type": "custom_tool_call", **call, **move.input}
    return {"type": "function_call", **call, "arguments": json.dumps(move.input)}
