"""Ways for a `Repo` to send its events through the wired command, as a harness does."""

import contextlib
import os
import subprocess
import time

from seedfsm.adapters.claude_code import HARNESS
from seedfsm.resident import lifetime
from seedfsm.resident.command import hook_command
from seedfsm.workspace.site import Site

COMMAND = hook_command(HARNESS.name, HARNESS.project_variable)
ON = {"SEEDFSM_RESIDENT": "1"}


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
