"""Whether a harness's hooks are as they must be: present, failing closed, and patient enough."""

import os
import shlex
from collections.abc import Iterator, Mapping

from seedfsm.coding import process
from seedfsm.coding.site import Site
from seedfsm.core.text import listing
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.doctor.checks import Diagnosis, ok, problem, warning
from seedfsm.harnesses.doctor.start import read
from seedfsm.harnesses.harness import REFUSE, Harness, Json
from seedfsm.spec.resolved import Spec

_START = 60  # seconds


def launcher(site: Site, harness: Harness) -> Diagnosis:
    """It names the Python that the hooks name, so this shows that seedfsm is still in there."""
    outcome = process.run([str(site.bin / "seedfsm"), "--version"], site.root, {}, _START)
    if outcome.status == 0:
        return ok("program", outcome.output)
    return problem("program", f"seedfsm does not start: {outcome.output}", _again(harness))


def examine(harness: Harness, site: Site, spec: Spec | None) -> list[Diagnosis]:
    """Without a spec, the hooks are compared with what `init` wrote."""
    try:
        settings = wiring.read(site.root / harness.settings)
        wanted = wiring.receipt(harness, site).files
        if spec:
            wanted = harness.wiring(wiring.Hooks(harness).setup(site, spec))
        flaws = list(_flaws(harness, site, settings, wanted.get(harness.settings, {})))
        others = list(_others(harness, site, wanted))
    except (InputError, OSError) as error:
        return [problem("hooks", str(error), f"Mend that. {_again(harness)}")]
    events: dict[tuple[str, str], list[str]] = {}
    for name, message, event in flaws:
        events.setdefault((name, message), []).append(event)
    problems = [
        problem(name, message.replace("EVENTS", ", ".join(where), 1), _again(harness))
        for (name, message), where in events.items()
    ]
    return (problems or [ok("hooks", f"wired in {harness.settings}, failing closed")]) + others


def server_in_worktree(harness: Harness, site: Site) -> Iterator[Diagnosis]:
    """A client looks for its servers in the worktree and above it, not in the main checkout."""
    files = (directory / harness.servers for directory in (site.root, *site.root.parents))
    if site.worktree and not any(wiring.server(read(path)) for path in files):
        message = f"This worktree lacks {harness.servers}, so a sandboxed agent can make no move."
        repair = f"Commit that file, or run `seedfsm init --harness {harness.name}` here."
        yield warning("server", message, repair)


def _others(harness: Harness, site: Site, wanted: Mapping[str, Json]) -> Iterator[Diagnosis]:
    """The MCP server, and the lines by which a sandbox hides the store."""
    found = wiring.server(wiring.read(site.root / harness.servers))
    if found and found == wiring.server(wanted.get(harness.servers, {})):
        yield ok("server", f"registered in {harness.servers}")
    elif found:
        message = f"seedfsm's MCP server in {harness.servers} is not as `init` would write it now."
        yield problem("server", message, _again(harness))
    else:
        message = f"{harness.servers} lacks seedfsm's MCP server, which a sandboxed agent needs."
        yield problem("server", message, _again(harness))
    for name, settings in wanted.items():
        for line in settings.get(wiring.LINES, ()):
            if line not in wiring.read(site.root / name).get(wiring.LINES, ()):
                message = f"{name} lacks {line}, so the sandbox does not hide the store."
                yield problem("sandbox", message, _again(harness))


def _flaws(
    harness: Harness, site: Site, settings: Json, wanted: Json
) -> Iterator[tuple[str, str, str]]:
    """The name of each check that fails, its message, and the event that it concerns."""
    if (old := wiring.receipt(harness, site).root) not in ("", str(site.root)):
        yield "moved", f"EVENTS was wired at {old}; rules and trust name that path.", "The project"
    present, changed = list(wiring.handlers(settings)), wiring.missing(harness, site)
    for event, needed, model in wiring.handlers(wanted):
        found = [(matcher, handler) for name, matcher, handler in present if name == event]
        flaws = [list(_compare(*each, needed, model)) for each in found]
        if not found:
            yield "hooks", f"{harness.settings} lacks the hook for EVENTS.", event
        elif all(flaws):
            yield from ((name, message, event) for name, message in flaws[0])
        elif event in changed:
            yield "hooks", "The hook for EVENTS is not as `init` wrote it.", event


def _compare(
    matcher: object, handler: Json, needed: object, model: Json
) -> Iterator[tuple[str, str]]:
    if absent := [path for path in _paths(handler) if not os.path.exists(path)]:
        yield "program", f"The hook for EVENTS needs {listing(absent)}, which is gone."
    if _fails_closed(model) and not _fails_closed(handler):
        yield "fails open", "If the hook for EVENTS fails, the call goes ahead."
    timeout = handler.get("timeout")
    if not isinstance(timeout, int | float) or timeout < model["timeout"]:
        message = f"The time-out for EVENTS is {timeout}; the spec's tests need {model['timeout']}."
        yield "time-out", message
    if matcher not in (None, "", "*") and (missed := _tools(needed) - _tools(matcher)):
        yield "matchers", f"The hook for EVENTS does not see {listing(sorted(missed))}."


def _fails_closed(handler: Json) -> bool:
    refuses = handler.get("onFailure") == "block" or REFUSE in str(handler.get("command"))
    return refuses and not handler.get("async")


def _paths(handler: Json) -> list[str]:
    try:
        words = shlex.split(str(handler.get("command")))
        return [word for word in words if word.startswith("/")]
    except ValueError:
        return []


def _tools(matcher: object) -> set[str]:
    """The names in a list of them. A pattern is not run: it could hang."""
    return set(
        str(matcher or "*").replace("\\", "").removeprefix("^(").removesuffix(")$").split("|")
    )


def _again(harness: Harness) -> str:
    return f"Run `seedfsm init --harness {harness.name}`."
