import io
import os
import shlex
import signal
import sys
from typing import NamedTuple

import pytest

from seedfsm.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, request):
    """Runs a command line in this process; with `typed`, in a terminal at which that is typed."""
    handler = signal.getsignal(signal.SIGTERM)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, handler))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(line, typed=None):
        with monkeypatch.context() as patch:
            patch.setattr(os, "isatty", lambda _: typed is not None)
            patch.setattr(sys, "stdin", io.StringIO(typed))
            try:
                status = main(shlex.split(line))
            except SystemExit as exit_:
                status = exit_.code
            return Ran(status, *capsys.readouterr())

    return run
