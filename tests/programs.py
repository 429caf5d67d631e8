"""Find the outside programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

NODE_PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"


def need(name: str) -> str:
    """Return the path of a program. Without it the test is skipped, or fails under CI."""
    # The versions pinned in package.json win over whatever the machine has.
    path = shutil.which(name, path=NODE_PROGRAMS) or shutil.which(name)
    if path is not None:
        return path
    reason = f"{name} is neither on PATH nor installed by `npm install` in tests/"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
