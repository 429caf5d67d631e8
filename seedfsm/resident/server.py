"""The resident's loop: one request at a time, since the store takes one update at a time."""

import contextlib
import functools
import marshal
import os
import site as site_packages
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from seedfsm.coding.site import Site
from seedfsm.errors import SeedError
from seedfsm.resident import stub
from seedfsm.resident.held import HeldProject
from seedfsm.resident.lifetime import home_of
from seedfsm.resident.requests import answer

IDLE = 900.0  # seconds
_TICK = 0.5  # seconds between two looks at whether to go on


class Server:
    def __init__(self, door: socket.socket, home: Path) -> None:
        self._door, self._home = door, home
        self._project = functools.lru_cache(maxsize=8)(HeldProject)
        self._mounts = _mounts(os.getpid())
        self._socket, self._code = self._socket_now(), list(_code())

    def serve(self, idle: float = IDLE) -> None:
        self._door.settimeout(_TICK)
        self._door.listen(128)
        used = looked = time.monotonic()
        try:
            while True:
                with contextlib.suppress(TimeoutError), self._door.accept()[0] as connection:
                    used = time.monotonic()
                    self._serve(connection)
                if (now := time.monotonic()) - looked >= _TICK:
                    looked = now
                    if now - used > idle or not self._is_current():
                        return
        finally:
            if self._socket_now() == self._socket:
                (self._home / stub.SOCKET).unlink(missing_ok=True)

    def _serve(self, connection: socket.socket) -> None:
        """To hang up without a word is to decline. Any other error ends the resident."""
        with contextlib.suppress(OSError, EOFError, ValueError):
            connection.settimeout(stub.PATIENCE / 2)
            # A caller in a sandbox or a container must not get from us what it cannot do itself.
            if _mounts(stub.peer(connection)) != self._mounts:
                return
            message = b"".join(iter(lambda: connection.recv(65536), b""))
            installation, request = marshal.loads(message)
            if installation == stub.INSTALLATION:
                self._answer(connection, request)

    def _answer(self, connection: socket.socket, request: stub.Request) -> None:
        _, start, variables, _, _ = request
        site = Site.find(start)
        if site is None or home_of(site) != self._home:
            return
        project = self._project(site)
        governor, environ = project.for_caller(tuple(variables.items()))

        def reply() -> bool:
            text = None
            with contextlib.suppress(SeedError):  # the caller meets the same error, and reports it
                text = answer(request, environ, lambda each: governor if each == site else None)
            if text is not None:
                after = project.store.read()
                connection.sendall(marshal.dumps((text, after.length, after.digest)))
            return text is not None

        if project.store.hold(reply):
            connection.sendall(stub.COMMITTED)

    def _is_current(self) -> bool:
        in_place = self._socket is not None and self._socket_now() == self._socket
        return in_place and list(_code()) == self._code

    def _socket_now(self) -> int | None:
        try:
            return (self._home / stub.SOCKET).stat().st_ino
        except OSError:
            return None


def _mounts(process: int) -> str | None:
    return os.readlink(f"/proc/{process}/ns/mnt") if sys.platform == "linux" else None


def _code() -> Iterator[tuple[str, int]]:
    """seedfsm's own files, and the directories in which its libraries are installed."""
    paths = site_packages.getsitepackages()
    for parent, directories, names in os.walk(Path(__file__).parents[1], followlinks=True):
        directories[:] = [name for name in directories if name != "__pycache__"]
        paths += [f"{parent}/{name}" for name in names]
    for path in paths:
        with contextlib.suppress(OSError):
            yield path, os.stat(path).st_ctime_ns
