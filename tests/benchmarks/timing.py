"""Rows of the table, and timing several things in turns so that all meet the same machine."""

import os
import random
import statistics
import subprocess
import time

from attrs import frozen


@frozen
class Row:
    """The target is on `ours / peer`."""

    what: str
    ours: float
    peer: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def cells(self):
        ratio = self.ours / self.peer
        target, met = "", ""
        if self.at_most:
            target, met = f"≤ {self.at_most:g}×", "yes" if ratio <= self.at_most else "**no**"
        elif self.at_least:
            target, met = f"≥ {self.at_least:g}×", "yes" if ratio >= self.at_least else "**no**"
        figures = (f"{_number(value)} {self.unit}" for value in (self.ours, self.peer))
        return [self.what, *figures, f"{ratio:.2f}×", target, met]


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def medians(actions, rounds):
    """Each action's median milliseconds on the clock, after one round to warm up."""
    times, order = {name: [] for name in actions}, random.Random(0)
    for _ in range(rounds + 1):
        for name in order.sample(list(actions), len(actions)):
            times[name].append(milliseconds(actions[name]))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def milliseconds(action):
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def process(command, cwd, data=b"", status=0, prints=b"", **variables):
    """An action that runs a whole process, through `sh` if the command is text, and checks it."""
    environ = os.environ | {"CLAUDE_PROJECT_DIR": str(cwd)} | variables

    def run():
        shell = isinstance(command, str)
        done = subprocess.run(
            command, shell=shell, cwd=cwd, env=environ, input=data, capture_output=True
        )
        assert done.returncode == status, done
        assert prints in done.stdout if prints is not None else not done.stdout, done

    return run
