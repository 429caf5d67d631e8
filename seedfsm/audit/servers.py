"""The processes that live as long as a session: language servers, MCP servers and monitors."""

from collections.abc import Iterator

from seedfsm.audit.model import Concern, Hazard, Posture
from seedfsm.audit.node import Node

ANALYSIS_INPUTS = ("env", "initializationOptions", "settings", "workspaceFolder")


def language_servers(tables: list[Node]) -> None:
    """Takes all the tables at once, because servers compete for extensions across files."""
    owners: dict[str, str] = {}
    for table in tables:
        for name, server in table.members().items():
            if not server.is_object():
                continue
            warnings = list(_tuning(server))
            extensions = server["extensionToLanguage"].required().members()
            for extension, language in extensions.items():
                if (owner := owners.setdefault(extension.lower(), name)) != name:
                    message = f"{owner} claims {extension} too; the first to register gets it"
                    warnings.append(language.finding(Concern.REACH, message))
            title = f"{name} on {' '.join(extensions)}" if extensions else name
            command = server.command_line()
            server.declare(Posture.DIAGNOSE, "language server", title, command, warnings)


def _tuning(server: Node) -> Iterator[Hazard]:
    restart, limit, push = server["restartOnCrash"], server["maxRestarts"], server["diagnostics"]
    if not restart.flag(default=True):
        yield restart.finding(Concern.AVAILABILITY, "restartOnCrash is off: one crash ends it")
    if limit.number() == 0:
        yield limit.finding(Concern.AVAILABILITY, "maxRestarts is 0: one crash ends it")
    if not push.flag(default=True):
        yield push.finding(Concern.VISIBILITY, "diagnostics is off: the model is told of no errors")
    for key in ANALYSIS_INPUTS:
        if server[key].present and server[key].value:
            message = f"{key} can change its results, and the results do not show it"
            yield server[key].finding(Concern.CONSTRUAL, message)


def mcp_servers(table: Node) -> None:
    # A plugin's file may have the wrapper that a project's must have.
    if table["mcpServers"].present:
        table = table["mcpServers"]
    for name, server in table.members().items():
        if not server.is_object():
            continue
        if server["url"].present and not server["command"].present:
            action = server["url"].text()
            warnings = [server.finding(Concern.REACH, "adds tools that send their input here")]
        else:
            action = server.command_line()
            warnings = [server.finding(Concern.RUNS_COMMAND, "adds tools from a local program")]
        if helper := server["headersHelper"].text():
            message = f"gets its headers by running: {helper}"
            warnings.append(server["headersHelper"].finding(Concern.RUNS_COMMAND, message))
        server.declare(Posture.OTHER, "MCP server", name, action, warnings)


def monitors(entries: Node) -> None:
    for monitor in filter(Node.is_object, entries.elements()):
        name = f"{monitor['name'].required().text()} ({monitor['when'].text() or 'always'})"
        message = "runs unsandboxed until the session ends, and the model reads all it prints"
        warning = monitor.finding(Concern.RUNS_COMMAND, message)
        monitor.declare(Posture.REPORT, "monitor", name, monitor.command_line(), [warning])
