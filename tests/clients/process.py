"""Start a client with nothing of the caller's: no environment, no home, no lasting process."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tests.clients.script import Player

TIMEOUT = 120.0
REAPER = Path(__file__).with_name("reaper.py")


@contextmanager
def fresh_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="client-home-") as home:
        yield Path(home).resolve()


def system_path() -> str:
    """A PATH without the virtual environment, so that a test sees what the wiring adds to it."""
    programs = filter(None, map(shutil.which, ("node", "git", "bwrap", "socat")))
    directories = [*os.defpath.split(os.pathsep), *map(os.path.dirname, programs)]
    return os.pathsep.join(dict.fromkeys(directories))


def launcher(program: str, home: Path, env: Mapping[str, str]) -> Path:
    """Write a script that runs `program` in this environment alone, whoever starts it."""
    variables = {"PATH": system_path(), "HOME": str(home), "LANG": "C.UTF-8", **env}
    assignments = [f"{name}={value}" for name, value in variables.items()]
    command = ["/usr/bin/env", "-i", *assignments, sys.executable, "-IS", str(REAPER), program]
    script = home / "launch"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o700)
    return script


def run(command: list[str | Path], project: Path, player: Player, timeout: float) -> None:
    """Run a launcher to its end, and give the player its output and any failure."""
    with subprocess.Popen(
        command,
        cwd=project,
        env={},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as client:
        try:
            output = client.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            player.fail(TimeoutError(f"the client was still running after {timeout} s"))
            client.terminate()
            output = client.communicate()
        finally:
            client.terminate()
    player.session.stdout, player.session.stderr = output
    if client.returncode != 0:
        player.fail(AssertionError(f"the client exited with status {client.returncode}"))
