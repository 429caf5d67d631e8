"""Running the agent's `seedfsm` commands from the hook, because its sandbox shuts out the store.

Only the calls that begin a command are run: nothing but `cd` comes before them, so running them
early changes nothing. Each leaves a receipt, a script that prints what the call printed and exits
as it did. The shell runs the receipt in the call's place, so pipes and `&&` work as written.
"""

import fcntl
import hashlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import frozen

from seedfsm.coding.files import replace_file
from seedfsm.coding.install import PROGRAM
from seedfsm.coding.shell import syntax
from seedfsm.coding.site import Site
from seedfsm.engine.events import Event
from seedfsm.harnesses.calls import Invocation, invocations
from seedfsm.harnesses.mailbox import SESSION_VARIABLE
from seedfsm.harnesses.mentions import Mentions, call_number, is_mention, word

# None of these takes a file to write. `log --follow` would never end.
_RELAYED = ("fire", "status", "ask", "log", "doctor")
_FOLLOW = re.compile(r"-+f")
_NEGATED = re.compile(r"(?<![^\s;&|(])!\s+(\ue000|cd\b)")  # the syntax tree leaves `!` out
_KEPT = 24 * 3600  # seconds
_INTERRUPTED = b"seedfsm: this call was interrupted. `seedfsm status` says where things stand.\n"


@frozen
class Relay:
    """`key` names the tool call. However often its hook runs, each call in it is made once."""

    site: Site
    event: Event
    key: str
    environ: Mapping[str, str]

    def receipts(self, mentions: Mentions) -> dict[int, str]:
        """Make the leading calls. Returns the program to put in the place of each."""
        programs, cwd, status = {}, self.event.cwd, 0
        for operator, node in () if _NEGATED.search(mentions.numbered) else _steps(mentions.tree):
            piped = isinstance(node, syntax.Pipeline)
            node = node.stages[0] if isinstance(node, syntax.Pipeline) else node
            if (operator == "&&" and status) or (operator == "||" and not status):
                continue
            if word(node, 0) == "cd":
                call = self._only(node, cwd)
                if call is None or len(call.arguments) != 1:
                    break
                cwd, status = os.path.normpath(os.path.join(cwd, call.arguments[0])), 0
                if not os.path.isdir(cwd):
                    break
            elif (number := call_number(node)) is not None:
                call = self._only(node, cwd)
                if call is None or not self._may_make(call):
                    break
                receipt = self._receipt(mentions, number)
                status = self._make_once(mentions, call, receipt)
                programs[number] = shlex.quote(str(receipt / "seedfsm"))
            else:
                break
            if piped:
                break
        return programs

    def _only(self, node: syntax.Node, cwd: str) -> Invocation | None:
        """The one call that a simple command makes, if all that it is given is known."""
        if not isinstance(node, syntax.Command) or any(r.operator == "<" for r in node.redirects):
            return None
        calls = invocations(
            node, lambda name: name == "cd" or is_mention(name), cwd, self.site, self.environ
        )
        texts = [text for call in calls for text in (*call.arguments, call.stdin or "")]
        return calls[0] if len(calls) == 1 and syntax.UNTOLD not in "".join(texts) else None

    def _may_make(self, call: Invocation) -> bool:
        name, *rest = call.arguments or [""]
        endless = name == "log" and any(map(_FOLLOW.match, rest))
        return name in _RELAYED and not endless and Site.find(Path(call.cwd)) == self.site

    def _receipt(self, mentions: Mentions, number: int) -> Path:
        name = hashlib.sha256(ascii((self.key, mentions.numbered, number)).encode()).hexdigest()
        receipts = self.site.store / "receipts"
        for old in receipts.glob("*"):
            if _age(old) > _KEPT:
                shutil.rmtree(old, ignore_errors=True)
        (receipts / name[:20]).mkdir(parents=True, exist_ok=True)
        return receipts / name[:20]

    def _make_once(self, mentions: Mentions, call: Invocation, receipt: Path) -> int:
        with (receipt / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (receipt / "status").exists():
                _record(receipt, b"", _INTERRUPTED, 1)  # stays if this process is killed
                name, *rest = map(mentions.restored, call.arguments)
                who = ["--subagent"] if name == "ask" and self.event.subagent else []
                done = subprocess.run(
                    [*PROGRAM, name, *who, *rest],
                    cwd=call.cwd,
                    env={**self.environ, SESSION_VARIABLE: self.event.session or ""},
                    input=mentions.restored(call.stdin or "").encode(),
                    capture_output=True,
                )
                _record(receipt, done.stdout, done.stderr, done.returncode % 256)
            return int((receipt / "status").read_text())


def _steps(node: syntax.Node, operator: str = ";") -> Iterator[tuple[str, syntax.Node]]:
    """A list's commands in order, each after the operator that leads to it."""
    if isinstance(node, syntax.Sequence) and operator == ";":
        yield from itertools.chain.from_iterable(map(_steps, node.steps))
    elif isinstance(node, syntax.Chain) and operator == ";":
        yield from [(";", node.first), *node.rest]
    else:
        yield operator, node


def _record(receipt: Path, stdout: bytes, stderr: bytes, status: int) -> None:
    here = shlex.quote(str(receipt))
    script = f"#!/bin/sh\ncat {here}/stderr >&2\ncat {here}/stdout\nexit {status}\n"
    replace_file(receipt / "stdout", stdout)
    replace_file(receipt / "stderr", stderr)
    replace_file(receipt / "seedfsm", os.fsencode(script), 0o700)
    replace_file(receipt / "status", b"%d" % status)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
