"""Skills, commands and agents. They are mostly prose, but can carry commands and hooks."""

import re

from seedfsm.audit.model import Concern, Posture
from seedfsm.audit.node import Node

FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)
INLINE_SHELL = re.compile(r"```!(.*?)```|(?<!\S)!`([^`]+)`", re.DOTALL)
POWERS = {
    "hooks": (Concern.UNREAD, "its front matter declares hooks; read them there"),
    "mcpServers": (Concern.UNREAD, "its front matter declares MCP servers; read them there"),
    "allowed-tools": (Concern.REACH, "its allowed-tools run without asking while it is in use"),
    "permissionMode": (Concern.AVAILABILITY, "its permissionMode may turn off prompts"),
}


def prompt_file(kind: str, document: Node) -> None:
    text = document.text()
    front_matter = FRONT_MATTER.match(text)
    keys = KEY.findall(front_matter[1]) if front_matter else []
    warnings = [document.finding(*POWERS[key]) for key in POWERS if key in keys]
    for block, inline in INLINE_SHELL.findall(text):
        message = f"runs on loading, unseen by PreToolUse hooks: {(block or inline).strip()}"
        warnings.append(document.finding(Concern.RUNS_COMMAND, message))
    document.declare(Posture.OTHER, kind, document.file, "", warnings)
