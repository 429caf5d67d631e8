"""Show the phase, the jobs, the lock, any breach, and the moves that are legal now."""

import argparse

from termcolor import colored

from seedfsm.cli.common import ask_governor, print_json
from seedfsm.core.text import one_line

_JOBS_SHOWN = 10


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the status as JSON")


def run(args: argparse.Namespace) -> int:
    status = ask_governor("status")
    if args.json:
        print_json(status)
        return 0
    print(" ".join(status["situation"]))
    jobs = [
        " ".join(f"{job[key]}" for key in ("id", "status", "name") if key in job)
        for job in status["jobs"]
    ]
    sections = {
        "Changed outside a lock": status["breach"],
        "Jobs" if len(jobs) <= _JOBS_SHOWN else f"The newest of {len(jobs)} jobs": jobs[
            -_JOBS_SHOWN:
        ],
        "Next moves": status["moves"],
    }
    for title, lines in sections.items():
        if lines:
            print(
                colored(title, attrs=["bold"]), *(f"  {one_line(line)}" for line in lines), sep="\n"
            )
    return 0
