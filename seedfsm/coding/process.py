"""Running a program that seedfsm does not control: a test, or git with the user's hooks."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from seedfsm.core.text import printable

_TAIL = 3000  # bytes
_PATIENCE = 0.25  # seconds between two looks at whether the run is still wanted
_GRACE = 10  # seconds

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
class Exit:
    """`status` is None if the program could not start or ran out of time."""

    status: int | None
    output: str


def run(
    command: Sequence[str],
    cwd: Path,
    environ: Mapping[str, str],
    timeout: float,
    is_wanted: Callable[[], bool] = lambda: True,
    is_complete: Callable[[], bool] = lambda: True,
) -> Exit:
    """Run until it ends, times out or is no longer wanted, then end all that it started.

    What it started has a little longer, for as long as its work is not complete.
    """
    deadline = time.monotonic() + timeout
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
            return Exit(None, f"{command[0]} cannot start: {error.strerror}")
        # `wait(timeout)` polls, which adds up to 50 ms to every command.
        waiter = threading.Thread(target=process.wait)
        try:
            waiter.start()
            waiter.join(min(max(timeout, 0), _PATIENCE))
            while waiter.is_alive() and (left := deadline - time.monotonic()) > 0 and is_wanted():
                waiter.join(min(left, _PATIENCE))
            status, limit = process.returncode, time.monotonic() + _GRACE
            while status is not None and not is_complete() and time.monotonic() < limit:
                time.sleep(0.01)
        finally:
            warden.communicate(b"\n")
            process.kill()
            process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL))
        output = printable(log.read().decode(errors="replace")).strip()
    return Exit(status, output if status is not None else f"{output}\ntimed out".strip())


def _warden() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WARDEN],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
