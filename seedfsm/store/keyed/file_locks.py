"""Numbered locks that the processes of one machine share: each is a byte of an empty file.

The kernel releases a process's locks when it dies, and a forked child does not inherit them. But it
cannot tell threads apart, and closing any descriptor of the file releases them all. So the process
keeps one descriptor for the file while it holds any lock there, and its own record of them.
"""

import os
import threading
lazy import fcntl

_files: dict[str, tuple[int, set[int]]] = {}  # the descriptor, and the locks that are held
_changing = threading.Lock()


def try_lock(path: str, lock: int) -> bool:
    """`path` must be a real path, so that the file has one name here."""
    with _changing:
        if path not in _files:
            _files[path] = os.open(path, os.O_RDWR | os.O_CREAT, 0o660), set()
        descriptor, held = _files[path]
        if lock in held:
            return False
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, lock)
            held.add(lock)
        except BlockingIOError, PermissionError:
            return False
        finally:
            if not held:
                os.close(_files.pop(path)[0])
        return True


def unlock(path: str, lock: int) -> None:
    with _changing:
        descriptor, held = _files.get(path, (-1, set()))
        if held == {lock}:
            os.close(_files.pop(path)[0])
        elif lock in held:
            fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, lock)
            held.remove(lock)


def _forget() -> None:
    global _changing
    _changing = threading.Lock()
    while _files:
        os.close(_files.popitem()[1][0])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
