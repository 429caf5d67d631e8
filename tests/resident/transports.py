"""Ways for a `Repo` to send its events through the wired command, as a harness does.

This is also a pytest plugin, which makes every test of the fixtures `repo` and `ungoverned` do so:

    python -m pytest -p tests.resident.transports --transport killed tests/ceremony
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from seedfsm.coding.site import Site
from seedfsm.harnesses.claude_code import HARNESS
from seedfsm.resident import lifetime

COMMAND = HARNESS.command
ON = {"SEEDFSM_RESIDENT": "1"}
MOMENTS = ("judged", "replied", "committed")
WAYS = ("warm", "cold", "killed")


def site(repo):
    return Site.at(repo.root)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def ready(repo):
    """The id of the project's resident, which is started if need be."""
    return until(lambda: lifetime.process_id(site(repo)) or lifetime.start(site(repo), {}))


@contextlib.contextmanager
def resident(repo):
    try:
        yield ready(repo)
    finally:
        lifetime.stop(site(repo))


@contextlib.contextmanager
def mortal(repo, ending, *moments):
    """Residents that each get the signal `ending` in their first event, at the next moment."""
    script, home = Path(__file__).with_name("mortal.py"), lifetime.home_of(site(repo))
    command = [sys.executable, "-P", script, home, str(int(ending)), *moments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
        try:
            assert parent.stdout.readline() == b"ready\n"
            yield parent.stdout  # a line for each that was killed
        finally:
            os.killpg(parent.pid, signal.SIGKILL)


def wired(repo, data, command=COMMAND, **variables):
    done = subprocess.run(
        command,
        shell=True,
        cwd=repo.root,
        env=os.environ | ON | variables,
        input=data,
        capture_output=True,
    )
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    return done.stdout.decode()


@contextlib.contextmanager
def transport(way):
    """One of WAYS, or of MOMENTS to be killed at that one always."""
    with contextlib.ExitStack() as stack:
        homes = set()

        def send(repo, data):
            if way == "cold" or not (found := Site.find(repo.root)):
                return wired(repo, data, SEEDFSM_RESIDENT="0")
            if found.git_directory not in homes:
                homes.add(found.git_directory)
                stack.callback(lifetime.stop, found)
                if way != "warm":
                    moments = MOMENTS if way == "killed" else [way]
                    stack.enter_context(mortal(repo, signal.SIGKILL, *moments))
            if way == "warm":
                ready(repo)
            return wired(repo, data)

        yield send


def pytest_addoption(parser):
    parser.addoption("--transport", choices=[*WAYS, *MOMENTS], default="warm")


@pytest.fixture(autouse=True)
def _through_the_wired_command(request):
    with transport(request.config.getoption("--transport")) as send:
        if "ungoverned" in request.fixturenames:
            request.getfixturevalue("ungoverned").transport = send
        yield
