"""The commands that a harness's settings name."""

import shlex
import sys
from pathlib import Path

lazy from seedfsm.coding.site import Site

SERVER = "seedfsm"  # the name of the MCP server
HOOK_TOOL = "hook"  # its tool that takes events. It is not listed, so no model can call it.
# -E and -P keep the environment and the current directory from slipping in another seedfsm.
PYTHON = (sys.executable, "-E", "-P")
PACKAGE = Path(__file__).parent.parent
NOT_INSTALLED = (
    "This project is governed by seedfsm, which is not installed here, so the agent may use no"
    " tool. Install it from a clone of seedfsm (pipx install CLONE), so that the command"
    " seedfsm is on your PATH. The next event then sets this clone up."
)

# A script would be compiled on every call, and if it were missing Python would exit with 2,
# which blocks the operator's prompt.
_LOADER = "import sys; sys.path.append(sys.argv[1]); import stub; stub.main(*sys.argv[2:])"
STUB = (*PYTHON, "-S", "-c", _LOADER, str(PACKAGE / "resident"))


def hook_command(harness: str, project_variable: str) -> str:
    """Does what `seedfsm hook HARNESS` does. It names no project, so a project can be moved."""
    return shlex.join([*STUB, "hook", harness, project_variable])


def hook_script(site: Site, harness: str) -> Path:
    """Holds this machine's `hook_command`, for the wiring that is shared."""
    return site.shared / "wired" / f"{harness}.sh"


def shared_hook_command(site: Site, harness: str, git: str, wrapper: str, absent: str) -> str:
    """Runs the clone's own script, or else sets the clone up. `absent` runs with no seedfsm."""
    return (
        f"{{ seedfsm_hook={_in_any_clone(site, hook_script(site, harness), git)};"
        f' if [ -x "$seedfsm_hook" ]; then {wrapper}"$seedfsm_hook";'
        f" elif command -v seedfsm >/dev/null; then {wrapper}seedfsm hook {harness} --shared;"
        f" else {absent}; fi; }}"
    )


def server_command(site: Site) -> dict[str, object]:
    """Starts `seedfsm mcp`. It names no path of this machine, as the file is often committed."""
    script = (
        f"seedfsm_program={_in_any_clone(site, site.bin / 'seedfsm', 'git')};"
        ' [ -x "$seedfsm_program" ] || seedfsm_program=seedfsm; exec "$seedfsm_program" mcp'
    )
    return {"command": "sh", "args": ["-c", script]}


def _in_any_clone(site: Site, path: Path, git: str) -> str:
    """A shell word for a file of the store."""
    inner = shlex.quote(f"/{path.relative_to(site.common_directory)}")
    return f'"$({git} rev-parse --path-format=absolute --git-common-dir)"{inner}'
