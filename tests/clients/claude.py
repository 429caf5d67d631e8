"""Claude Code, as bundled with the Agent SDK."""

import asyncio
import json
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from tests.clients.process import TIMEOUT, fresh_home, launcher, run
from tests.clients.script import Call, Player, Prompt, Result, Script, Session, User
from tests.clients.server import Json, serve, since_last_move

CLIENT = Path(sdk.__file__).parent / "_bundled" / "claude"
REMINDER = re.compile(r"\s*<system-reminder>.*?</system-reminder>", re.DOTALL)

# Takes a question and its labels. Returns a label or free text, or None to dismiss the dialog.
Answer = Callable[[str, list[str]], str | None]
# Returns True, False, or "always" to accept the client's offer not to ask again.
Permit = Callable[[Prompt], bool | str]


def ask(question: str, *labels: str) -> Call:
    """An AskUserQuestion call with one question."""
    options = [{"label": label, "description": label} for label in labels or ("Approve", "Reject")]
    entry = {"question": question, "header": "Question", "options": options, "multiSelect": False}
    return Call("AskUserQuestion", {"questions": [entry]})


def run_claude(
    project: Path,
    script: Script,
    *,
    answer: Answer | str | None = None,
    permit: Permit | bool | str = True,
    permission_mode: str = "default",
    prompt: str = "Go.",
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
    **options: Any,
) -> Session:
    """Play a script through the SDK. `options` are further `ClaudeAgentOptions`."""
    player = Player(script)
    operator = Operator(player, answer, permit)

    def keep_stderr(line: str) -> None:
        player.session.stderr += line + "\n"

    with fresh_home() as home, serve(_model, player) as url:
        # The SDK passes on all of os.environ. The launcher drops it, so repeat what the SDK adds.
        hosted = {"CLAUDE_CODE_ENTRYPOINT": "sdk-py", "CLAUDE_CODE_SDK_READS_SESSION_STATE": "1"}
        defaults = {
            "cli_path": _launcher(home, url, {**hosted, **(env or {})}),
            "cwd": project,
            "setting_sources": ["project", "local"],
            "permission_mode": permission_mode,
            "can_use_tool": operator.decide,
            "stderr": keep_stderr,
        }
        try:
            asyncio.run(
                _converse(sdk.ClaudeAgentOptions(**defaults | options), player, prompt, timeout)
            )
        except TimeoutError:
            player.fail(TimeoutError(f"the client was still running after {timeout} s"))
        except sdk.ClaudeSDKError as failure:
            player.fail(failure)
    return player.finish()


def run_claude_print(
    project: Path,
    script: Script,
    *,
    permission_mode: str = "bypassPermissions",
    prompt: str = "Go.",
    arguments: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
) -> Session:
    """Play a script through `claude -p`, which has no operator to ask."""
    player = Player(script)
    with fresh_home() as home, serve(_model, player) as url:
        command = [_launcher(home, url, env or {}), "-p", prompt]
        run([*command, "--permission-mode", permission_mode, *arguments], project, player, timeout)
    return player.finish()


@dataclass
class Operator:
    """The person at the keyboard."""

    player: Player
    answer: Answer | str | None
    permit: Permit | bool | str

    async def decide(
        self, name: str, arguments: Json, context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        prompt = Prompt(name, arguments)
        self.player.session.prompts.append(prompt)
        try:
            if name == "AskUserQuestion":
                allowed = self._answer(prompt)
            else:
                allowed = self._permit(prompt, context)
        except BaseException as failure:  # The SDK would hide it from the test.
            self.player.fail(failure)
            allowed = None
        return allowed or sdk.PermissionResultDeny(message="The operator declined.")

    def _answer(self, prompt: Prompt) -> sdk.PermissionResultAllow | None:
        answers = {
            question: self.answer(question, labels) if callable(self.answer) else self.answer
            for question, labels in prompt.options.items()
        }
        if None in answers.values():
            return None
        return sdk.PermissionResultAllow(updated_input={**prompt.input, "answers": answers})

    def _permit(
        self, prompt: Prompt, context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResultAllow | None:
        choice = self.permit(prompt) if callable(self.permit) else self.permit
        if choice == "always":
            return sdk.PermissionResultAllow(updated_permissions=context.suggestions)
        return sdk.PermissionResultAllow() if choice else None


async def _converse(
    options: sdk.ClaudeAgentOptions, player: Player, prompt: str, timeout: float
) -> None:
    async with asyncio.timeout(timeout), sdk.ClaudeSDKClient(options) as client:
        move = User(prompt)
        while isinstance(move, User):
            await client.query(move.text)
            async for message in client.receive_response():
                player.session.messages.append(message)
                if isinstance(message, sdk.SystemMessage) and message.subtype == "informational":
                    player.session.notices.append(message.data["content"])
            move = await asyncio.to_thread(player.turn_ended)
        if move is not None:
            player.fail(AssertionError(f"the turn had ended when the script yielded {move!r}"))


def _launcher(home: Path, url: str, env: Mapping[str, str]) -> Path:
    offline = {
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_CODE_TMPDIR": str(home),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "IS_SANDBOX": "1",  # CI runs as root, where bypassPermissions needs it.
    }
    return launcher(str(CLIENT), home, {**offline, **env})


def _model(player: Player, path: str, request: Json) -> list[Json] | None:
    if path.partition("?")[0] != "/v1/messages":
        return None
    tools = [tool["name"] for tool in request.get("tools", [])]
    # A request without tools is a chore of the client's, such as naming the session.
    return _events(player.reply(_result(request["messages"]), tools) if tools else "Fine.")


def _result(messages: list[Json]) -> Result:
    output, context, is_error = "", [], False
    for message in since_last_move(messages, lambda message: message["role"] == "assistant"):
        for block in _blocks(message["content"]):
            if block["type"] == "tool_result":
                parts = _blocks(block.get("content", ""))
                output = "\n".join(part.get("text", "") for part in parts)
                is_error = block.get("is_error", False)
                context += REMINDER.findall(output)
            else:
                context.append(block.get("text", ""))
    return Result(REMINDER.sub("", output), is_error, "\n".join(context))


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _events(move: Call | str) -> list[Json]:
    unique = uuid.uuid4().hex
    if isinstance(move, Call):
        block = {"type": "tool_use", "id": f"toolu_{unique}", "name": move.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move.input)}
        stop = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": move}
        stop = "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{unique}", "type": "message", "role": "assistant", "model": "mock"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
