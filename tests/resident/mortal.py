"""Runs real residents, one after another, that signal themselves in the middle of an event.

Arguments: the directory, the signal, and moments to take in turn. At `judged` the event has been
handled and nothing sent; at `replied` the reply is out; at `committed` the store has it too.
"""

import fcntl
import itertools
import os
import socket
import sys
from pathlib import Path

from seedfsm.resident import lifetime, stub
from seedfsm.resident.server import Server

home, ending, *moments = sys.argv[1:]
send = socket.socket.sendall


def sendall(connection, data):
    if moment == ("committed" if data == stub.COMMITTED else "judged"):
        os.kill(os.getpid(), int(ending))
    send(connection, data)
    if moment == "replied":
        os.kill(os.getpid(), int(ending))


socket.socket.sendall = sendall
os.chdir(home)
fcntl.flock(os.open(lifetime.LOCK, os.O_RDONLY | os.O_CREAT), fcntl.LOCK_EX)
door = socket.socket(socket.AF_UNIX)
door.bind(stub.SOCKET)
for number, moment in enumerate(itertools.cycle(moments)):  # noqa: B007
    if os.fork() == 0:
        server = Server(door, Path(home))
        door.listen()  # which is what tells a caller the id of this process
        if number == 0:
            print("ready", flush=True)
        server.serve()
        os._exit(0)
    if os.WIFSIGNALED(os.wait()[1]):
        print("killed", flush=True)
