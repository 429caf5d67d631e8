"""Starting and stopping the resident. There is one for a repository and all its worktrees.

It holds a lock on a file beside its socket for as long as it lives.
"""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
lazy import fcntl  # absent on Windows

from seedfsm.coding.site import Site
from seedfsm.harnesses.command import PYTHON
from seedfsm.resident import stub

LOCK = "resident.lock"
# What Python itself needs. Everything else comes with each request and is dropped after it.
_KEPT = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def home_of(site: Site) -> Path:
    return site.common_directory / "seedfsm"


def start(site: Site, environ: Mapping[str, str]) -> None:
    """Start one if there is none, without waiting for it. Where it cannot run, nothing happens."""
    if environ.get(stub.SWITCH.decode()) == "0":
        return
    home = home_of(site)
    with contextlib.suppress(OSError), _locked(home) as lock, socket.socket(socket.AF_UNIX) as door:
        if not stub.is_private(os.stat(home)):
            return
        with contextlib.chdir(home):
            Path(stub.SOCKET).unlink(missing_ok=True)
            door.bind(stub.SOCKET)
            os.chmod(stub.SOCKET, 0o600)
        subprocess.Popen(
            [*PYTHON, "-m", "seedfsm.resident", str(door.fileno()), str(home)],
            cwd="/",
            env={name: environ[name] for name in _KEPT if name in environ},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=(lock, door.fileno()),
            start_new_session=True,
        )


def process_id(site: Site) -> int | None:
    """Of the resident that is ready to answer."""
    try:
        with contextlib.closing(stub.connect(str(home_of(site)))) as connection:
            return stub.peer(connection) or None
    except OSError:
        return None


def stop(site: Site) -> None:
    """One that is still starting finds its socket gone, and ends by itself."""
    process = process_id(site)
    with contextlib.suppress(OSError):
        (home_of(site) / stub.SOCKET).unlink()
    for ending in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + stub.PATIENCE
        if process and _is_alive(site):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, ending)
        while _is_alive(site) and time.monotonic() < deadline:
            time.sleep(0.005)


def _is_alive(site: Site) -> bool:
    try:
        with _locked(home_of(site)):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextlib.contextmanager
def _locked(home: Path) -> Iterator[int]:
    lock = os.open(home / LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield lock
    finally:
        os.close(lock)
