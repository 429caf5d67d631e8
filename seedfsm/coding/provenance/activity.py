"""When the agent may have been acting, in any session and any worktree of a repository.

Each call that is under way is a file in `running/`, so that sessions need no lock to share it.
One that is over becomes a line of `spans`.
"""

import contextlib
import json
import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

lazy import psutil

from seedfsm.coding.files import replace_file
from seedfsm.coding.provenance.edits import digest

_FORGOTTEN = 3600  # seconds after which a silent session is taken to have crashed
_LONGEST = 4_000_000  # bytes of `spans`, of which the older half is then dropped
_SEEDFSM_ITSELF = re.compile(r"seedfsm\S* hook |seedfsm\.resident")
_TICK = 0.01  # seconds by which a file's time may lag behind the clock

type Tops = Callable[[], Sequence[str]]  # gives the repository's work trees


class Doing(StrEnum):
    TURN = "turn"  # between a prompt and a stop
    WRITE = "write"  # a call that writes only the files that it names
    CALL = "call"  # any other call, until the harness reports its end
    LEFT = "left"  # a call that the harness has put in the background
    ORPHANED = "orphaned"  # a call that has ended, and left a process behind
    LISTED = "listed"  # at its last stop, the harness listed tasks that were still running


_REPORTED = (Doing.WRITE, Doing.CALL)


class Span(NamedTuple):
    began: float
    ended: float
    observer: str  # the store that compared its files afterwards


class Activity:
    """`observer` names this worktree's store."""

    def __init__(self, directory: Path, observer: str) -> None:
        self._running, self._spans = f"{directory}/running", directory / "spans"
        self._observer = digest(os.fsencode(observer))

    def begin(self, session: str | None, doing: Doing, call: str | None = None) -> None:
        pids = psutil.pids() if doing is Doing.CALL else None
        note = json.dumps([time.time(), self._observer, pids])
        path = f"{self._running}/{_name(session, call, doing)}"
        if not os.path.isdir(self._running):
            os.makedirs(self._running, exist_ok=True)
        try:
            with open(path, "xb", buffering=0) as file:
                file.write(note.encode())
        except FileExistsError:
            os.utime(path)

    def is_idle(self) -> bool:
        """Whether nothing of any session is running that could write unseen."""
        return all(name.endswith((Doing.TURN, Doing.WRITE)) for name in self._names())

    def in_turn(self, session: str | None) -> bool:
        """With no session, whether any is."""
        own = _name(session, None, Doing.TURN) if session else Doing.TURN
        return any(name.endswith(own) for name in self._names())

    def call_ended(
        self, session: str | None, call: str | None, background: bool, tops: Tops
    ) -> list[str]:
        """What is over now, for `close`."""
        if background:
            self.begin(session, Doing.CALL, call)
        # An end that names no call is that of each call of its session.
        start = _name(session, call, Doing.CALL).rsplit(".", 2 if call is None else 1)[0]
        over = [n for n in self._names() if n.startswith(start) and n.endswith(_REPORTED)]
        for name in over:
            if background or self._has_processes(name, tops, orphans=True):
                later = f"{name.rpartition('.')[0]}.{Doing.LEFT if background else Doing.ORPHANED}"
                # Where calls have no ids, the earliest that is still running stands for them all.
                with contextlib.suppress(FileExistsError, FileNotFoundError):
                    os.link(f"{self._running}/{name}", f"{self._running}/{later}")
        return over

    def turn_ended(self, session: str | None, background: bool | None, tops: Tops) -> list[str]:
        """What is over now, for `close`. `background`: whether the harness says that tasks of the
        session are running; None if it does not say."""
        if background:
            self.begin(session, Doing.LISTED)
        own = _name(session, None, Doing.TURN).partition(".")[0]
        return [
            name
            for name in self._names()
            if self._is_over(name, name.startswith(own), background, tops)
        ]

    def close(self, names: Collection[str], ended: float) -> None:
        """To be called once the files and refs have been looked at, and not before."""
        for name in names:
            if (note := self._note(name)) and not name.endswith(Doing.TURN):
                line = f"{note[0]:.4f} {ended:.4f} {note[1]} {name.rpartition('.')[2]}\n"
                with self._spans.open("ab", buffering=0) as file:
                    file.write(line.encode())
                    size = file.tell()
                if size > _LONGEST:
                    newer = self._spans.read_bytes()[size // 2 :].partition(b"\n")[2]
                    replace_file(self._spans, newer)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self._running}/{name}")

    def spans(self, *, writes: bool = False) -> list[Span]:
        """The time of each call that could write unseen, and with `writes` of the others too.
        One that is still running has no end."""
        left_out = (Doing.TURN,) if writes else (Doing.TURN, Doing.WRITE)
        calls = (self._note(name) for name in self._names() if not name.endswith(left_out))
        found = [Span(note[0], math.inf, note[1]) for note in calls if note]
        lines = self._spans.read_text(errors="replace") if self._spans.exists() else ""
        for line in lines.splitlines():
            with contextlib.suppress(ValueError):  # a crash may have cut a line short
                began, ended, observer, doing = line.split()
                if doing not in left_out:
                    found.append(Span(float(began), float(ended), observer))
        return found

    def touched(self, root: Path, path: str, spans: Sequence[Span], *, observed: bool) -> bool:
        """Whether a file, or the way to it, last changed during a call. If it is `observed`, this
        store looked at it after each of its own calls, so a near miss is no hit."""
        times = list(_change_times(root, path))
        moments = {max(times, default=0), *times[: os.path.lexists(root / path)]}
        for began, ended, observer in spans:
            margin = _TICK if observed and observer == self._observer else 0
            if any(began - _TICK + 2 * margin <= at <= ended - margin for at in moments):
                return True
        return False

    def _is_over(self, name: str, own: bool, background: bool | None, tops: Tops) -> bool:
        doing = name.rpartition(".")[2]
        if not own and doing != Doing.ORPHANED:
            if not self._is_forgotten(name):
                return False
            background = False
        if doing == Doing.LISTED:
            return background is False
        if background and doing == Doing.LEFT:
            return False
        unreported = background is None and doing != Doing.ORPHANED
        return not self._has_processes(name, tops, orphans=not unreported)

    def _is_forgotten(self, name: str) -> bool:
        try:
            return time.time() - os.stat(f"{self._running}/{name}").st_mtime > _FORGOTTEN
        except FileNotFoundError:
            return False

    def _has_processes(self, name: str, tops: Tops, *, orphans: bool) -> bool:
        """Whether a process that is younger than a call is at work in the repository."""
        if not (note := self._note(name)) or note[2] is None:
            return False
        young = set(psutil.pids()).difference(note[2], [os.getpid()])
        places = tops() if young else ()
        return any(_is_at_work(pid, young, places, orphans) for pid in young)

    def _note(self, name: str) -> tuple[float, str, list[int] | None] | None:
        """When a call began, who observes it, and the processes that there were."""
        try:
            with open(f"{self._running}/{name}", "rb", buffering=0) as file:
                began, observer, pids = json.load(file)
        except FileNotFoundError, ValueError, TypeError:
            return None
        return began, observer, pids

    def _names(self) -> list[str]:
        return os.listdir(self._running) if os.path.isdir(self._running) else []


def _name(session: str | None, call: str | None, doing: Doing) -> str:
    return ".".join([*(digest(ascii(each).encode()) for each in (session, call)), doing])


def _change_times(root: Path, path: str) -> Iterator[float]:
    """Of a file and of the directories above it. Unlike mtime, ctime cannot be put back."""
    while path:
        with contextlib.suppress(OSError):
            yield os.lstat(root / path).st_ctime
        path = path.rpartition("/")[0]


def _is_at_work(pid: int, young: Collection[int], tops: Sequence[str], orphans: bool) -> bool:
    try:
        eldest = process = psutil.Process(pid)
        words = [process.cwd(), *process.cmdline()]
        if not any(f"{top}/" in f"{word}/" for top in tops for word in words):
            return False
        while eldest.ppid() in young:
            eldest = psutil.Process(eldest.ppid())
        # A process whose parent has ended is adopted by init, or by the user's systemd.
        adopted = eldest.ppid() == 1 or psutil.Process(eldest.ppid()).name() == "systemd"
        return (adopted or not orphans) and not _SEEDFSM_ITSELF.search(" ".join(words))
    except psutil.Error:  # it has ended, or is another user's
        return False
