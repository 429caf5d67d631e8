"""The resident itself, as `lifetime` starts it: with its socket and its directory."""

import gc
import signal
import socket
import sys
from pathlib import Path

from seedfsm.resident.server import Server

door, home = sys.argv[1:]
server = Server(socket.socket(fileno=int(door)), Path(home))
# Left to their first use, these would be paid for by an event that the agent waits on.
for name in ("seedfsm.coding.shell", "seedfsm.core.hierarchy", "dulwich.repo"):
    __import__(name)
gc.freeze()
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
server.serve()
