"""The commands that an agent runs often, against `python -c pass`."""

import itertools
import sys
from pathlib import Path

from tests.benchmarks.projects import project
from tests.benchmarks.timing import Row, medians, process

ROUNDS = 21
SEEDFSM = str(Path(sys.executable).with_name("seedfsm"))
LEAN = "import sys, seedfsm; assert not {'dulwich', 'seedfsm.cli'} & sys.modules.keys()"


def rows():
    with project() as repo:

        def firing(**variables):
            return [process([SEEDFSM, "fire", each], repo.root, **variables) for each in triggers]

        triggers, turn = ("advance", "back_to_execute"), itertools.cycle([0, 1])
        warm, cold = firing(), firing(SEEDFSM_RESIDENT="0")
        status = [SEEDFSM, "status"]
        targeted = {
            "`status`": process(status, repo.root, prints=b"Phase"),
            "`fire`": lambda: warm[next(turn)](),
            "`--help`": process([SEEDFSM, "--help"], repo.root),
        }
        others = {
            "`import seedfsm`, which loads neither dulwich nor the CLI": process(
                [sys.executable, "-c", LEAN], repo.root
            ),
            "`status` with no resident": process(status, repo.root, SEEDFSM_RESIDENT="0"),
            "`fire` with no resident": lambda: cold[next(turn)](),
        }
        bare = {"bare": process([sys.executable, "-c", "pass"], repo.root)}
        for actions, rounds, target in [(targeted, ROUNDS, 8), (others, 5, None)]:
            took = medians(actions | bare, rounds)
            for name in actions:
                yield Row(f"{name}, against bare Python", took[name], took["bare"], "ms", target)
