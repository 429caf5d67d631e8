"""Fire one of the operator's or the system's triggers. This is the operator's command.

It needs no terminal, so a script can run it, but it refuses to run inside an agent's session.
"""

import argparse
import sys

from attrs import asdict, evolve

from seedfsm.cli import service
from seedfsm.cli.common import current_project, print_json, print_progress, print_verdict
from seedfsm.cli.operator import is_under_an_agent
from seedfsm.core.text import printable
from seedfsm.engine.arguments import parse_value
from seedfsm.engine.events import Signal
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trigger", metavar="TRIGGER")
    parser.add_argument("facts", metavar="FACT=VALUE", nargs="*", help="facts that its rows read")
    parser.add_argument("--job", metavar="ID", help="the job, for a trigger that names one")
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    service.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if is_under_an_agent():
        print("seedfsm: signal needs the operator's own shell, not the agent's", file=sys.stderr)
        return 1
    with service.chosen(args) as chosen:
        if chosen is None:
            return _signal(current_project().governor(progress=print_progress), args)
        return service.with_loop(lambda: _signal(chosen.governor(to_change=True), args))


def _signal(governor: Governor, args: argparse.Namespace) -> int:
    facts = _facts(governor.spec, args.facts)
    verdict = governor.handle(Signal(args.trigger, facts, args.job))
    if args.json:
        print_json(asdict(verdict))
        return 0 if verdict else 1
    if verdict.to_operator:
        print(printable(verdict.to_operator))
    if verdict.cause in governor.spec.facts.keys() - facts.keys():
        hint = f"{args.trigger} was refused on the fact {verdict.cause}: give {verdict.cause}=VALUE"
        print(f"seedfsm: {hint}", file=sys.stderr)
        return 1
    if not verdict:
        return print_verdict(evolve(verdict, to_agent=""))
    print(f"{args.trigger} was fired.")
    return 0


def _facts(spec: Spec, words: list[str]) -> dict[str, Value]:
    facts: dict[str, Value] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise InputError(f"expected FACT=VALUE, not {word!r:.60}")
        if name not in spec.facts:
            raise InputError(unknown("fact", name, spec.facts))
        if name in facts:
            raise InputError(f"the fact {name!r} is given twice")
        type_ = spec.facts[name]
        facts[name] = text if type_.kind == "text" else parse_value(name, type_, text)
    return facts
