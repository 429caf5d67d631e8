"""Settings files: hooks, permission rules, and the keys that weaken either."""

from functools import reduce

from seedfsm.audit.hooks import hooks_file
from seedfsm.audit.model import Concern, Posture
from seedfsm.audit.node import Node
from seedfsm.audit.servers import mcp_servers

# Key, the value that earns a warning, and the warning.
SWITCHES = (
    ("disableAllHooks", True, Concern.AVAILABILITY, "turns off all hooks but managed ones"),
    ("allowManagedHooksOnly", True, Concern.AVAILABILITY, "drops user, project and plugin hooks"),
    ("allowManagedPermissionRulesOnly", True, Concern.AVAILABILITY, "drops unmanaged rules"),
    ("sandbox.enabled", False, Concern.AVAILABILITY, "turns off the shell's sandbox"),
    ("sandbox.allowUnsandboxedCommands", True, Concern.REACH, "lets commands leave the sandbox"),
    ("enableAllProjectMcpServers", True, Concern.REACH, "starts the project's servers unasked"),
)
# Key of a list, and the warning for each entry.
LISTS = (
    ("permissions.allow", Concern.REACH, "allows {} without asking"),
    ("permissions.additionalDirectories", Concern.REACH, "opens {} to the agent"),
    ("sandbox.excludedCommands", Concern.REACH, "runs {} outside the sandbox"),
    ("enabledMcpjsonServers", Concern.REACH, "starts the server {} unasked"),
    ("disabledMcpjsonServers", Concern.AVAILABILITY, "turns off the server {}"),
)
UNASKED_MODES = {"acceptEdits": "edits", "auto": "most calls", "bypassPermissions": "all calls"}
COMMANDS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "otelHeadersHelper",
    "fileSuggestion.command",
    "statusLine.command",
    "subagentStatusLine.command",
)


def settings(document: Node) -> None:
    hooks_file(document)
    mcp_servers(document["mcpServers"])
    _permissions(document["permissions"])
    for key, value, concern, message in SWITCHES:
        if (switch := _at(document, key)).flag(default=not value) == value:
            switch.warn(concern, message)
    for key, concern, message in LISTS:
        for entry in _at(document, key).elements():
            if entry.text():
                entry.warn(concern, message.format(entry.text()))
    for key in COMMANDS:
        if (command := _at(document, key)).text():
            warning = command.finding(Concern.RUNS_COMMAND, "the client runs this by itself")
            command.declare(Posture.OTHER, "helper", key, command.text(), [warning])
    # Values are left out, since they are often secrets.
    for variable in document["env"].members().values():
        variable.warn(Concern.CONSTRUAL, "is set for the client and the programs that it starts")
    for plugin in document["enabledPlugins"].members().values():
        if plugin.value is False:
            plugin.warn(Concern.AVAILABILITY, "turns off this plugin and its hooks")
        else:
            plugin.warn(Concern.UNREAD, "turns on a plugin; audit its directory too")
    if agent := document["agent"].text():
        document["agent"].warn(Concern.CONSTRUAL, f"gives the session the prompt of {agent}")
    if (timeout := document["askUserQuestionTimeout"]).present and timeout.value != "never":
        timeout.warn(Concern.AVAILABILITY, "lets a question close with nobody answering")


def _permissions(permissions: Node) -> None:
    for verdict in ("deny", "ask"):
        for rule in filter(Node.text, permissions[verdict].elements()):
            warnings = []
            if rule.text().startswith(("Write(", "NotebookEdit(")):
                message = "has no effect: a rule for a path must be written Edit(...)"
                warnings.append(rule.finding(Concern.FAILS_OPEN, message))
            elif rule.text().startswith(("Edit(", "Read(", "Bash(")):
                message = "does not see what a script does, as under python -c or sh -c"
                warnings.append(rule.finding(Concern.REACH, message))
            rule.declare(Posture.INTERCEPT, f"{verdict} rule", rule.text(), "", warnings)
    mode = permissions["defaultMode"]
    if calls := UNASKED_MODES.get(mode.text()):
        mode.warn(
            Concern.AVAILABILITY, f"{mode.text()} turns off the operator's prompt for {calls}"
        )


def _at(document: Node, key: str) -> Node:
    return reduce(Node.__getitem__, key.split("."), document)
