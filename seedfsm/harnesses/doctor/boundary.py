"""Whether a harness's sandbox is on, and what it then keeps the agent's scripts from doing."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seedfsm.coding.tables import tables
from seedfsm.core.text import listing
from seedfsm.harnesses import sandbox
from seedfsm.harnesses.doctor.checks import Diagnosis, ok, problem, warning
from seedfsm.harnesses.doctor.start import Start, at, read
from seedfsm.spec.resolved import Spec

_OFF = (
    "off. A script's change to a guarded file is found afterwards, and nothing protects the store."
)
_STORE_ONLY = (
    "on. No script can change the store, so none can forge an approval or the rules in force."
    " A script's change to a guarded file is found afterwards."
)
_OWN_ENVIRONMENT = "Install seedfsm apart (`pipx install` with its clone), and run `init` again."


def examine(start: Start, spec: Spec) -> list[Diagnosis]:
    ways = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}
    found = list(ways[start.harness.name](start, spec))
    if tables(spec).suite.project and all(each.message != _OFF for each in found):
        message = "This spec runs the project's tests outside the sandbox, and asks nobody first."
        repair = "Run the whole agent in a container, if the tests that it writes may be hostile."
        found.append(warning("sandbox", message, repair))
    return found


def _claude_code(start: Start, spec: Spec) -> Iterator[Diagnosis]:
    files = [read(path).get("sandbox") for path in start.claude_files()]

    def joined(*keys: str) -> list[Any]:
        return [item for t in files if isinstance(items := at(t, *keys), list) for item in items]

    if _chosen(files, "enabled") is not True:
        yield ok("sandbox", _OFF)
        return
    site, flaws = start.site, list[Diagnosis]()
    needed = ("bwrap", "socat") if sys.platform == "linux" else ()
    if absent := [name for name in needed if not shutil.which(name, path=start.path)]:
        message = f"The sandbox is turned on, but cannot start without {listing(absent)}."
        flaws.append(problem("sandbox", message, "Install bubblewrap and socat."))
    denied = [site.root / str(path) for path in joined("filesystem", "denyWrite")]

    def is_open(path: str) -> bool:
        return not any(map((site.root / path).is_relative_to, denied))

    wanted = [*sandbox.guarded_paths(site, spec), sandbox.store_path(site)]
    if opened := list(filter(is_open, [*wanted, *sandbox.program_paths()])):
        message = f"The sandbox lets a script write {listing(opened)}."
        flaws.append(problem("sandbox", message, "Run `seedfsm init`."))
    flaws += _imports(start, list(filter(is_open, sys.path)))
    if excluded := list(map(str, joined("excludedCommands"))):
        message = f"These run outside the sandbox, and can change anything: {listing(excluded)}."
        flaws.append(warning("sandbox", message, "Remove them from sandbox.excludedCommands."))
    if _chosen(files, "filesystem", "disabled") is True:
        message = "The sandbox leaves files alone, so a script can change anything."
        flaws.append(warning("sandbox", message, "Remove sandbox.filesystem.disabled."))
    holds = "on. No script can change a guarded file, the store or seedfsm itself"
    if _chosen(files, "allowUnsandboxedCommands") is not False:
        holds += ", unless the client is permitted to run it outside (allowUnsandboxedCommands)"
    yield from flaws or [ok("sandbox", f"{holds}.")]


def _codex(start: Start, _: Spec) -> Iterator[Diagnosis]:
    files = [read(path) for path in start.codex_files()]
    if _chosen(files, "sandbox_mode") == "danger-full-access":
        yield ok("sandbox", _OFF)
        return
    roots = _chosen(files, "sandbox_workspace_write", "writable_roots")
    git = start.site.common_directory
    if isinstance(roots, list) and any(Path(str(root)).is_relative_to(git) for root in roots):
        message = f"writable_roots names {git}, so a script can change the store."
        yield warning("sandbox", message, "Remove that root.")
    else:
        yield from _imports(start, [*sandbox.program_paths(), *sys.path]) or [
            ok("sandbox", _STORE_ONLY)
        ]


def _gemini(start: Start, _: Spec) -> Iterator[Diagnosis]:
    files = [read(path) for path in start.gemini_files()]
    if _chosen(files, "security", "toolSandboxing") is not True:
        yield ok("sandbox", _OFF)
    else:
        yield from _imports(start, [*sandbox.program_paths(), *sys.path]) or [
            ok("sandbox", _STORE_ONLY)
        ]


def _imports(start: Start, paths: list[str]) -> list[Diagnosis]:
    """The hook runs outside the sandbox, and so does whatever a script leaves for it to import."""
    # Python puts the directory of `-m` first, but the hook is started so that it does not.
    started_in = () if sys.flags.safe_path else sys.path[:1]
    real = {os.path.realpath(path) for path in paths if path not in started_in}
    inside = sorted(path for path in real if Path(path).is_relative_to(start.site.root))
    message = f"The hook imports from {listing(inside)}, which a script can write."
    return [warning("sandbox", message, _OWN_ENVIRONMENT)] if inside else []


def _chosen(files: list[Any], *keys: str) -> Any:
    """The value in the last of the files that sets one."""
    values = (at(table, *keys) for table in reversed(files))
    return next((value for value in values if value is not None), None)
