"""Generating, compiling and running SPIN's verifier."""

import re
import subprocess

from attrs import frozen

from tests.check.spin.promela import Model


@frozen
class Result:
    states: int
    broken: frozenset[str]


def commands(level, spin="spin", gcc="gcc"):
    """A full search that goes on past a failed assertion. It reads `model.pml`."""
    return [
        [spin, "-a", "model.pml"],
        [
            gcc,
            level,
            "-w",
            "-DSAFETY",
            "-DNOREDUCE",
            "-DNOFAIR",
            "-DNOBOUNDCHECK",
            "-opan",
            "pan.c",
        ],
        ["./pan", "-c0", "-n", "-m20000", "-w18"],
    ]


def result(spec, output):
    assert "too small" not in output and "not completed" not in output, output
    broken = re.findall(r"assertion violated\W+broken_(\d+)", output)
    assert f"errors: {len(broken)}\n" in output, output
    states = re.search(r"(\d+) states, stored", output)
    names = [*(each.name for each in spec.invariants), "out of range"]
    return Result(int(states[1]), frozenset(names[int(index)] for index in broken))


def search(spec, folder, programs, **bounds):
    (folder / "model.pml").write_text(str(Model(spec, **bounds)))
    for command in commands("-O0", *programs):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
    return result(spec, done.stdout)
