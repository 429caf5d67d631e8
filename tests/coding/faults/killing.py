"""Killing a process just before its nth change to anything outside itself."""

import os
import signal
import sys
from pathlib import Path

from seedfsm.store import SQLiteStore
from tests.coding.faults.bench import in_child

_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.symlink", "os.link", "os.chmod"}
_GIT_CHANGES = {"add", "commit", "reset", "update-ref"}


def killed_at(point, function, root):
    """None if it was killed; if there are fewer boundaries than that, the list of them."""

    def doomed():
        passed = []

        def boundary(name):
            if len(passed) == point:
                os.kill(os.getpid(), signal.SIGKILL)
            passed.append(name)

        _watch(boundary, str(root))
        function()
        return passed

    return in_child(doomed)


def _watch(boundary, root):
    update, write_bytes = SQLiteStore.update, Path.write_bytes

    def watched_update(store, change):
        def watched_change(ledger):
            result = change(ledger)
            boundary("before COMMIT")
            return result

        update(store, watched_change)
        boundary("after COMMIT")

    def torn_write(path, data):
        write_bytes(path, data[: len(data) // 2])
        boundary(f"half of {path}")
        with os.fdopen(os.open(path, os.O_RDWR), "r+b") as file:
            return file.write(data)

    def audit(event, arguments):
        if event == "subprocess.Popen":
            words = arguments[1]
            if _GIT_CHANGES.intersection(words) or words[0] == "bash":
                boundary(" ".join(words))
        elif event == "open":
            # Given a descriptor, the file has just been made, and is still empty.
            made = (
                isinstance(arguments[0], int)
                and arguments[1] == "w"
                and os.path.isfile(arguments[0])
            )
            if made or (arguments[2] & os.O_EXCL and str(arguments[0]).startswith(root)):
                boundary(f"open {arguments[0]}")
        elif event in _CHANGES and str(arguments[event == "os.symlink"]).startswith(root):
            boundary(f"{event} {arguments[0]}")

    SQLiteStore.update, Path.write_bytes = watched_update, torn_write
    sys.addaudithook(audit)
