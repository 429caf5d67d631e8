"""A project wired for any harness, its hook called in this process, and an operator's terminal."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

from seedfsm.coding.install import init, site_for
from seedfsm.harnesses.harness import harness_named
from seedfsm.harnesses.hook import respond
from seedfsm.harnesses.wiring import Hooks

PAYLOADS = Path(__file__).parents[1] / "payloads"


def wire(repo, harness):
    init(site_for(repo.root), "seed", Hooks(harness_named(harness)), os.environ)
    if repo.git("status", "--porcelain", "--", ".seedfsm"):
        repo.commit("Add the rules", ".seedfsm")
    return repo


def captured(repo, harness, name, **changes):
    text = (PAYLOADS / harness / f"{name}.json").read_text()
    return json.loads(text.replace("/home/dev/project", str(repo.root))) | changes


def send(repo, harness, payload):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    environ = os.environ | {"PWD": str(repo.root)}
    return json.loads(respond(harness_named(harness), data, environ, str(repo.root)) or "{}")


def refusal(reply):
    """The reason, in either harness's form; "" if the call may go ahead."""
    return reply.get("reason") or specific(reply).get("permissionDecisionReason", "")


def specific(reply):
    return reply.get("hookSpecificOutput", {})


def edit_json(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def approve(repo, keys, *arguments, env=None):
    """Run `seedfsm approve` on a real terminal. Returns its status and what it showed."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "seedfsm", "approve", *arguments]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environ = os.environ | {"NO_COLOR": "1"} | (env or {})
    shown = b""
    with subprocess.Popen(command, cwd=repo.root, env=environ, **streams) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
                if keys and shown.endswith(b"[1]: "):
                    os.write(ours, keys.encode())
                    keys = ""
        except OSError:  # how Linux reports that the other end has closed
            pass
        finally:
            os.close(ours)
    return process.returncode, shown.decode().replace("\r\n", "\n")
