"""Running a program that seedfsm does not control: a test, or git with the user's hooks."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

from seedfsm.core.text import printable

_TAIL = 3000  # bytes

# Reads a process group, and ends it at the next line or when this process dies, however it dies.
# TERM comes first, so that git takes its lock files away.
_WARDEN = """
read group && [ "$group" ] || exit
read _
kill -TERM -"$group" || exit
sleep 0.2
kill -KILL -"$group"
"""


@frozen
class Outcome:
    """`status` is None if the program could not start or ran out of time."""

    status: int | None
    output: str


def run(command: Sequence[str], cwd: Path, environ: Mapping[str, str], timeout: float) -> Outcome:
    """Run to the end or the time-out, then end all that the program started."""
    # A file, because a pipe stays open for as long as any child left in the background.
    with tempfile.TemporaryFile() as log, _warden() as warden:
        assert warden.stdin
        lifeline = warden.stdin.fileno()
        try:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # The child reports itself, since this process may die before it could do so.
                preexec_fn=lambda: os.write(lifeline, b"%d\n" % os.getpid()),
            )
        except OSError as error:
            return Outcome(None, f"{command[0]} cannot start: {error.strerror}")
        # `wait(timeout)` polls, which adds up to 50 ms to every command.
        waiter = threading.Thread(target=process.wait)
        try:
            waiter.start()
            waiter.join(max(timeout, 0))
            status = process.returncode
        finally:
            warden.communicate(b"\n")
            process.kill()
            process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL))
        output = printable(log.read().decode(errors="replace")).strip()
    return Outcome(status, output if status is not None else f"{output}\ntimed out".strip())


def _warden() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WARDEN],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
