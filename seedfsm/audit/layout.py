"""Where a plugin or a project keeps each kind of component."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from seedfsm.audit.files import Files
from seedfsm.audit.hooks import hooks, hooks_file
from seedfsm.audit.model import Audit, Concern, Posture
from seedfsm.audit.node import Node
from seedfsm.audit.prompts import prompt_file
from seedfsm.audit.servers import language_servers, mcp_servers, monitors
from seedfsm.audit.settings import settings
from seedfsm.errors import InputError

MANIFEST = ".claude-plugin/plugin.json"
SETTINGS = ("settings.json", "settings.local.json")
PROMPTS = {"skills": "skill", "commands": "command", "agents": "agent"}
# A file given by itself is read as settings, unless its name says otherwise.
READERS: dict[str, Callable[[Node], None]] = {
    ".lsp.json": lambda table: language_servers([table]),
    ".mcp.json": mcp_servers,
    "monitors.json": monitors,
}


def audit(path: Path) -> Audit:
    """Audit a plugin's directory, a project's directory, or one JSON file."""
    found = Audit()
    real = Path(os.path.realpath(path))
    if os.path.isdir(real):
        _directory(Files(real, found))
        if not (found.files or found.warnings):
            raise InputError(f"{path} holds no Claude Code plugin or settings")
    elif real.match(MANIFEST) and os.path.exists(real):
        _directory(Files(real.parent.parent, found))
    else:
        document = Files(real.parent, found).json(real.name, "settings")
        if not document.present:
            raise InputError(f"{path} {found.warnings[-1].message}")
        READERS.get(path.name, settings)(document)
    return found


def _directory(files: Files) -> None:
    _plugin(files, files.optional_json(MANIFEST, "manifest"))
    for name in SETTINGS:
        settings(files.optional_json(f".claude/{name}", "settings"))
    for folder, kind in PROMPTS.items():
        _prompts(files, kind, f".claude/{folder}")


def _plugin(files: Files, manifest: Node) -> None:
    hooks_file(files.optional_json("hooks/hooks.json", "hooks"))
    for entry in _entries(manifest["hooks"]):
        if isinstance(entry.value, str):
            hooks_file(files.json(entry.value, "hooks"))
        else:
            hooks(entry)
    language_servers(list(_tables(files, ".lsp.json", manifest["lspServers"])))
    for table in _tables(files, ".mcp.json", manifest["mcpServers"]):
        mcp_servers(table)
    # The manifest's monitors replace the default file's. Listing both errs on the safe side.
    monitors(files.optional_json("monitors/monitors.json", "monitors"))
    for declared in (manifest["experimental"]["monitors"], manifest["monitors"]):
        is_path = isinstance(declared.value, str)
        monitors(files.json(declared.value, "monitors") if is_path else declared)
    documents = [files.optional_json(name, "settings") for name in SETTINGS]
    for document in (*documents, manifest["settings"]):
        settings(document)
        if manifest.present and (document["hooks"].present or document["permissions"].present):
            document.warn(Concern.AVAILABILITY, "a plugin's settings cannot add hooks or rules")
    for dependency in manifest["dependencies"].elements():
        dependency.warn(Concern.UNREAD, "brings in another plugin; audit that too")
    _prompts(files, "skill", "SKILL.md")
    for folder, kind in PROMPTS.items():
        _prompts(files, kind, folder)
        for entry in _entries(manifest[folder]):
            if isinstance(entry.value, str) and files.exists(entry.value):
                _prompts(files, kind, entry.value)
            else:
                entry.warn(Concern.UNREAD, "is not the path of a file or directory here")
    # By itself, `bin` is no sign of a plugin.
    if files.exists("bin") and files.audit.files:
        for name in files.under("bin"):
            program = Node(files.audit, name)
            warning = program.finding(Concern.REACH, "a plugin's bin/ is on the agent's PATH")
            program.declare(Posture.OTHER, "program", name, "", [warning])


def _entries(declared: Node) -> list[Node]:
    """A manifest key holds one entry or a list of them."""
    if isinstance(declared.value, list):
        return declared.elements()
    return [declared] if declared.present else []


def _tables(files: Files, default: str, declared: Node) -> Iterator[Node]:
    yield files.optional_json(default, declared.key)
    for entry in _entries(declared):
        if not isinstance(entry.value, str):
            yield entry
        elif "://" in entry.value or entry.value.endswith((".mcpb", ".dxt")):
            entry.warn(Concern.UNREAD, f"loads the bundle {entry.value}; unpack it and read it")
        else:
            yield files.json(entry.value, declared.key)


def _prompts(files: Files, kind: str, location: str) -> None:
    if not files.exists(location):
        return
    for name in files.under(location):
        wanted = Path(name).name == "SKILL.md" if kind == "skill" else name.endswith(".md")
        if wanted and (document := files.text(name, kind)).present:
            prompt_file(kind, document)
