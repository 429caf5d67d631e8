"""`seedfsm verify seed` against SPIN's generate, compile and search on the same model, and
twenty budgets against `seed`.

All are whole processes, run in turns. Writing the Promela is not charged to SPIN, and it gets
whichever optimisation level makes its total least. Memory is the peak of the largest process.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from seedfsm.spec.loader import load_spec
from tests.benchmarks.timing import Row
from tests.check.specs import budgets, invariants_file
from tests.check.spin.promela import Model
from tests.check.spin.search import commands, result

ROUNDS = 3
LEVELS = ("-O0", "-Og", "-O1", "-O2")
VERIFY = [str(Path(sys.executable).with_name("seedfsm")), "verify"]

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


def rows():
    if missing := [name for name in ("spin", "gcc") if shutil.which(name) is None]:
        raise SystemExit(f"This benchmark needs {' and '.join(missing)} on PATH.")
    spec = load_spec("seed")
    samples = {name: [] for name in ("seed", "budgets", *LEVELS)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.pml").write_text(str(Model(spec)))
        write_budgets(Path(folder))
        for _ in range(ROUNDS):
            samples["seed"].append(run([[*VERIFY, "seed"]], folder)[0])
            samples["budgets"].append(run([[*VERIFY, "budgets.toml"]], folder)[0])
            for level in LEVELS:
                cost, output = run(commands(level), folder)
                assert not result(spec, output).broken
                samples[level].append(cost)
    medians = {
        name: [statistics.median(column) for column in zip(*costs, strict=True)]
        for name, costs in samples.items()
    }
    level = min(LEVELS, key=lambda each: medians[each][0])
    kinds = [("time", "s", 0.5), ("CPU time", "s", None), ("peak memory", "MB", None)]
    against_spin = [
        Row(f"verify seed, {what}, against SPIN with gcc {level}", ours, peer, unit, at_most)
        for (what, unit, at_most), ours, peer in zip(
            kinds, medians["seed"], medians[level], strict=True
        )
    ]
    what = "verify twenty independent budgets of five, against verify seed"
    return [*against_spin, Row(what, medians["budgets"][0], medians["seed"][0], "s", at_most=2)]


def write_budgets(folder):
    rules, invariants = budgets(20)
    (folder / "budgets.toml").write_text(rules)
    (folder / "tests").mkdir()
    (folder / "tests/invariants.toml").write_text(invariants_file(invariants))
