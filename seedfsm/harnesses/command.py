"""The command that a harness's settings name."""

import shlex
import sys
from pathlib import Path

# -E and -P keep the environment and the current directory from slipping in another seedfsm.
PYTHON = (sys.executable, "-E", "-P")
_STUB = Path(__file__).parents[1] / "resident"  # the directory of stub.py

# A script would be compiled on every call, and if it were missing Python would exit with 2,
# which blocks the operator's prompt.
_LOADER = "import sys; sys.path.append(sys.argv[1]); import stub; stub.main(*sys.argv[2:])"


def hook_command(harness: str, project_variable: str = "") -> str:
    """Does what `seedfsm hook HARNESS` does. It names no project, so a project can be moved."""
    variable = [project_variable] if project_variable else []
    return shlex.join([*PYTHON, "-S", "-c", _LOADER, str(_STUB), "hook", harness, *variable])
