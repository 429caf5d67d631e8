"""`seedfsm verify seed` against SPIN's generate, compile and search on the same model.

Both are whole processes, run in turns. Writing the Promela is not charged to SPIN, and it gets
whichever optimisation level makes its total least. Memory is the peak of the largest process.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from seedfsm.spec.loader import load_spec
from tests.check.spin.promela import Model
from tests.check.spin.search import commands, result

ROUNDS = 5
LEVELS = ("-O0", "-Og", "-O1", "-O2")
OURS = [[str(Path(sys.executable).with_name("seedfsm")), "verify", "seed"]]

# A child's peak memory starts from its parent's, so the parent is a process with nothing loaded.
METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
cpu = usage.ru_utime + usage.ru_stime
print(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run(steps, folder):
    """Seconds on the clock and of CPU, peak megabytes, and the last output."""
    costs = []
    for step in steps:
        command = [sys.executable, "-IS", "-c", METER, *step]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        costs.append([float(number) for number in done.stderr.split()[-3:]])
    clock, cpu, memory = zip(*costs, strict=True)
    return (sum(clock), sum(cpu), max(memory)), done.stdout


def measure() -> list[tuple[str, float, float, str]]:
    if missing := [name for name in ("spin", "gcc") if shutil.which(name) is None]:
        raise SystemExit(f"This benchmark needs {' and '.join(missing)} on PATH.")
    spec = load_spec("seed")
    samples = {name: [] for name in ("ours", *LEVELS)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.pml").write_text(str(Model(spec)))
        for _ in range(ROUNDS):
            samples["ours"].append(run(OURS, folder)[0])
            for level in LEVELS:
                cost, output = run(commands(level), folder)
                assert not result(spec, output).broken
                samples[level].append(cost)
    medians = {
        name: [statistics.median(column) for column in zip(*costs, strict=True)]
        for name, costs in samples.items()
    }
    level = min(LEVELS, key=lambda each: medians[each][0])
    rows = [("time", "s"), ("CPU time", "s"), ("peak memory", "MB")]
    return [
        (f"verify seed, {what}, against SPIN with gcc {level}", ours, peer, unit)
        for (what, unit), ours, peer in zip(rows, medians["ours"], medians[level], strict=True)
    ]


if __name__ == "__main__":
    for what, ours, peer, unit in measure():
        print(f"{what}: {ours:.2f} {unit} against {peer:.2f} {unit} ({ours / peer:.2f} times)")
