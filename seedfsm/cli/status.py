"""Show where things stand.

In a terminal it says what waits for the operator, and their next command. Otherwise it lists the
moves that the agent may make. For a service with no --key, it lists every request that waits.
"""

import argparse
import os
import shlex
from collections.abc import Iterable, Mapping

from termcolor import colored
lazy from attrs import asdict

from seedfsm.cli import service
from seedfsm.cli.common import ask_governor, current_project, print_json
from seedfsm.cli.operator import is_under_an_agent
from seedfsm.core.text import one_line, shorten
lazy from seedfsm.engine.events import Request, Signal
lazy from seedfsm.engine.governor import Governor
lazy from seedfsm.engine.status import Status

_JOBS_SHOWN = 10
_NOTHING_WAITS = "Nothing waits for you."


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the status as JSON")
    service.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with service.chosen(args) as chosen:
        if chosen and chosen.key is None:
            print_inbox(chosen, as_json=args.json)
        elif chosen and args.json:
            print_json(service.with_loop(chosen.governor().status))
        elif chosen:
            options = f" {chosen.options(args.key)}"
            service.with_loop(lambda: _tell_operator(chosen.governor(), options))
        elif args.json:
            print_json(ask_governor("status"))
        elif os.isatty(1) and not is_under_an_agent():
            _tell_operator(current_project().governor(), "")
        else:
            _tell_agent(ask_governor("status"))
    return 0


def print_inbox(chosen: service.Service, *, as_json: bool = False) -> None:
    waiting = chosen.waiting()
    if as_json:
        print_json({"waiting": [{"key": key, **asdict(request)} for key, request in waiting]})
    elif not waiting:
        print(_NOTHING_WAITS)
    else:
        lines = (_waiting(request, f" {chosen.options(key)}") for key, request in waiting)
        _print_sections({"Waiting for you": [line for pair in lines for line in pair]})


def _tell_agent(status: Status) -> None:
    print(one_line(" ".join(status["situation"])))
    _print_sections(
        {
            "Changed outside a lock": status.get("breach", []),
            **_jobs(status),
            "Next moves": status["moves"],
            "For the operator": status["to_operator"],
        }
    )


def _tell_operator(governor: Governor, options: str) -> None:
    """`options` make a command reach the same conversation."""
    status = governor.status()
    waiting = [line for request in governor.requests for line in _waiting(request, options)]
    waiting += status["to_operator"]
    if not waiting:
        print(_NOTHING_WAITS)
    _print_sections(
        {
            "Waiting for you": waiting,
            "Where things stand": [
                *status["situation"],
                *(f"{name} is {value}." for name, value in status["budgets"].items()),
                *[f"The work {status['work']} has begun and not ended."] * bool(status["work"]),
            ],
            **_jobs(status),
            "You may": _signals(governor, options),
            "The agent may": status["moves"],
        }
    )


def _waiting(request: Request, options: str) -> tuple[str, str]:
    role = f" --role {shlex.quote(request.role)}" if request.role else ""
    so_far = f" ({len(request.approved_by)} of {request.people} have approved)"
    return (
        f"Question {request.id}: {summary(request)}{so_far if request.people > 1 else ''}",
        f"  Run `seedfsm approve {request.id}{role}{options}` to read and answer it.",
    )


def summary(request: Request) -> str:
    return shorten(" ".join(request.text[:200].split()), 70)


def _signals(governor: Governor, options: str) -> list[str]:
    """The operator's triggers that may be legal now, but for the one that `accept` fires."""
    spec, lines = governor.spec, []
    for name in spec.document.triggers.operator:
        if name == "accept_changes" or spec.events[name].target == "arg":
            continue
        verdict = governor.check(Signal(name))
        if verdict or verdict.cause in spec.facts:
            command = f"{name}{'' if verdict else f' {verdict.cause}=…'}{options}"
            purpose = spec.events[name].description
            lines.append(f"run `seedfsm signal {command}`" + (f": {purpose}" if purpose else ""))
    return lines


def _jobs(status: Status) -> dict[str, list[str]]:
    jobs = status["jobs"]
    title = "Jobs" if len(jobs) <= _JOBS_SHOWN else f"The newest of {len(jobs)} jobs"
    return {
        title: [
            " ".join(f"{job[key]}" for key in ("id", "status", "name") if key in job)
            for job in jobs[-_JOBS_SHOWN:]
        ]
    }


def _print_sections(sections: Mapping[str, Iterable[str]]) -> None:
    for title, lines in sections.items():
        if indented := [f"  {one_line(line)}" for line in lines]:
            print(colored(title, attrs=["bold"]), *indented, sep="\n")
