"""Hook handlers: which can refuse, and the ways in which each lets an action through."""

from collections.abc import Iterator
from difflib import get_close_matches

from seedfsm.audit.model import Concern, Hazard, Posture
from seedfsm.audit.node import Node

# A block on one of these sends the agent back to work, so the client ignores `onFailure`.
STOP_EVENTS = {"Stop", "SubagentStop", "TaskCompleted", "TeammateIdle"}
# Any failure of a handler stops these.
CLOSED_EVENTS = {"WorktreeCreate", "WorktreeRemove"}
TOOL_GATES = {"PreToolUse", "PermissionRequest"}
BLOCKING_EVENTS = {
    *STOP_EVENTS,
    *CLOSED_EVENTS,
    *TOOL_GATES,
    "ConfigChange",
    "Elicitation",
    "ElicitationResult",
    "PostToolBatch",
    "PreCompact",
    "PreModelSwitch",
    "PreSkillShellCommand",
    "TaskCreated",
    "UserPromptExpansion",
    "UserPromptSubmit",
}
EVENTS = {
    *BLOCKING_EVENTS,
    "CwdChanged",
    "DirectoryAdded",
    "FileChanged",
    "InstructionsLoaded",
    "Interrupt",
    "MessageDisplay",
    "Notification",
    "PermissionDenied",
    "PostCompact",
    "PostModelSwitch",
    "PostToolUse",
    "PostToolUseFailure",
    "SessionEnd",
    "SessionStart",
    "Setup",
    "StopFailure",
    "SubagentStart",
}
# What a failure is, for the handler types that honour `onFailure`.
FAILURES = {
    "command": "a crash, a time-out or a missing program",
    "http": "a failed connection, a time-out or an error status",
}


def hooks_file(document: Node) -> None:
    hooks(document["hooks"])
    for module in document["modules"].elements():
        unread = module.finding(Concern.UNREAD, "registers its handlers in code; read the module")
        module.declare(Posture.OTHER, "hook module", module.text(), "", [unread])
    for name, member in document.members().items():
        if name in EVENTS:
            member.warn(Concern.MALFORMED, 'is outside the "hooks" object, so it never fires')


def hooks(table: Node) -> None:
    for event, groups in table.members().items():
        if event not in EVENTS:
            hint = "".join(f" (did you mean {e}?)" for e in get_close_matches(event, EVENTS, 1))
            groups.warn(Concern.MALFORMED, f"is not a known event{hint}; it may never fire")
        for group in filter(Node.is_object, groups.elements()):
            for handler in filter(Node.is_object, group["hooks"].required().elements()):
                _declare(event, group["matcher"], handler)


def _declare(event: str, matcher: Node, handler: Node) -> None:
    handler["timeout"].number()
    background = handler["async"].flag() or handler["asyncRewake"].flag()
    if event not in EVENTS:
        posture = Posture.OTHER
    elif event in BLOCKING_EVENTS and not background:
        posture = Posture.INTERCEPT
    else:
        posture = Posture.REPORT
    warnings: list[Hazard] = []
    if posture is Posture.INTERCEPT:
        warnings += _gaps(event, matcher, handler)
    elif event in BLOCKING_EVENTS:
        message = "runs in the background, so the action never waits for its verdict"
        warnings.append(handler.finding(Concern.FAILS_OPEN, message))
    kind = handler["type"].required().text()
    if posture is not Posture.INTERCEPT and kind == "command":
        message = "cannot refuse anything, but its command can change anything"
        warnings.append(handler.finding(Concern.RUNS_COMMAND, message))
    if kind == "http":
        warnings.append(handler["url"].finding(Concern.REACH, "sends each event to this address"))
    name = f"{event} on {matcher.text()}" if matcher.text() else event
    handler.declare(posture, f"{kind} hook".strip(), name, _action(kind, handler), warnings)


def _action(kind: str, handler: Node) -> str:
    match kind:
        case "command":
            return handler.command_line()
        case "http":
            return handler["url"].required().text()
        case "mcp_tool":
            return f"{handler['server'].required().text()}: {handler['tool'].required().text()}"
        case "prompt" | "agent":
            return handler["prompt"].required().text()
    if isinstance(handler["type"].value, str):
        handler["type"].warn(Concern.MALFORMED, f'"{kind}" is not a known type of handler')
    return ""


def _gaps(event: str, matcher: Node, handler: Node) -> Iterator[Hazard]:
    kind, on_failure = handler["type"].text(), handler["onFailure"]
    if on_failure.text() not in ("", "block", "continue"):
        on_failure.warn(Concern.MALFORMED, 'should be "block" or "continue"')
    if event in STOP_EVENTS:
        message = "if it fails the agent stops unchecked; onFailure has no effect on this event"
        yield handler.finding(Concern.FAILS_OPEN, message)
    elif kind not in FAILURES:
        message = "if it fails the action goes ahead; only command and http hooks take onFailure"
        yield handler.finding(Concern.FAILS_OPEN, message)
    elif on_failure.text() != "block" and event not in CLOSED_EVENTS:
        message = f'{FAILURES[kind]} lets the action through; set "onFailure": "block"'
        yield handler.finding(Concern.FAILS_OPEN, message)
    if condition := handler["if"].text():
        message = f"the filter {condition} misses a command wrapped in another, as by sh -c"
        yield handler["if"].finding(Concern.FAILS_OPEN, message)
    if kind in ("prompt", "agent"):
        message = "a model gives the verdict, so the same action may be judged differently"
        yield handler.finding(Concern.CONSTRUAL, message)
    if event in TOOL_GATES and (missed := _side_doors(matcher.text())):
        message = f"does not see {', '.join(missed)}, which can make the same change"
        yield matcher.finding(Concern.REACH, message)


def _side_doors(matcher: str) -> list[str]:
    """The tools that a plain list of names leaves out. A pattern is not run: it could hang."""
    names = {name.strip() for name in matcher.replace(",", "|").split("|")}
    if not all(name.isidentifier() for name in names):
        return []
    if names & {"Write", "Edit"}:
        return [tool for tool in ("Write", "Edit", "Bash", "Monitor") if tool not in names]
    return ["Monitor"] if "Bash" in names and "Monitor" not in names else []
