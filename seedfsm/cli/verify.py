"""Prove a spec's invariants by trying every event in every reachable state.

A violation is shown as the shortest trace that leads to it. Needs no `init`.
"""

import argparse
import contextlib
import gc
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attrs import asdict, fields

from seedfsm.check import MAX_STATES, Bounds, verify
from seedfsm.cli import common
from seedfsm.core.text import one_line
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
lazy from seedfsm.check.junit import junit
lazy from seedfsm.check.mutation import Fate, mutants, mutate
lazy from seedfsm.coding.site import Site
lazy from seedfsm.coding.vetting import is_verified, note_verified

_VERDICTS = {
    "same": "behaves the same",
    "missed": "MISSED by the invariants",
    "incomplete": "UNDECIDED at the limit on states",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "spec", nargs="?", metavar="SPEC", help="a name or a file (default: the project's, or seed)"
    )
    for bound in fields(Bounds):
        usual = bound.default or "as many as could matter"
        about = f"how many {bound.name} to explore (default: {usual})"
        add(f"--{bound.name}", type=int, default=bound.default, metavar="N", help=about)
    about = "stop and fail past this many states (default: %(default)s)"
    add("--max-states", type=int, default=MAX_STATES, metavar="N", help=about)
    add("--no-reduce", action="store_true", help="search whole states, and tell names apart")
    add("--strict", action="store_true", help="exit 1 on a warning, such as a dead row")
    add("--mutate", action="store_true", help="also list weakened specs that the invariants miss")
    add("--once", action="store_true", help="skip a spec that has passed in this project before")
    add("--json", action="store_true", help="print the report as JSON")
    add("--junit", type=Path, metavar="FILE", help="also write the report as JUnit XML")


def run(args: argparse.Namespace) -> int:
    bounds = Bounds(args.jobs, args.plugins, args.tests, args.sessions)
    site = _remembering_site(args, bounds)
    with _without_collection():
        spec = common.chosen_spec(args.spec)
        if site and is_verified(spec, site):
            print(f"ok: {one_line(spec.name)}: verified before")
            return 0
        report = verify(
            spec,
            bounds,
            reduce=not args.no_reduce,
            max_states=args.max_states,
            progress=lambda states: common.print_progress(f"{states:,} states so far"),
        )
    if site and report.ok:
        note_verified(spec, site)
    fates = list(_mutate(spec, bounds, args)) if args.mutate and report.ok else []
    ok = report.ok and all(fate.ok for fate in fates) and not (args.strict and report.warnings)
    if args.json:
        extra = {"mutants": [asdict(fate) for fate in fates]} if args.mutate else {}
        common.print_json({**report.to_json(), "ok": ok, **extra})
    else:
        print(report)
        if args.strict and report.warnings:
            print("FAILED: --strict allows no warning")
        if args.mutate:
            print(
                "\n".join(_tally(fates)) if report.ok else "No mutants: the spec must pass first."
            )
    if args.junit:
        try:
            args.junit.write_text(junit(report, fates, args.strict), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {args.junit}: {error.strerror}") from None
    return 0 if ok else 1


def _remembering_site(args: argparse.Namespace, bounds: Bounds) -> Site | None:
    """A project remembers only that a spec passed at the default bounds."""
    if not args.once:
        return None
    if (
        bounds != Bounds()
        or args.no_reduce
        or args.strict
        or args.mutate
        or args.json
        or args.junit
    ):
        raise InputError("--once goes with no other option but --max-states")
    return Site.find(Path.cwd())


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A search keeps all that it builds, so looking for garbage in it is time lost."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _mutate(spec: Spec, bounds: Bounds, args: argparse.Namespace) -> Iterator[Fate]:
    total = len(list(mutants(spec)))
    fates = mutate(spec, bounds, reduce=not args.no_reduce, max_states=args.max_states)
    for done, fate in enumerate(fates, 1):
        if done % 10 == 0:
            common.print_progress(f"{done} of {total} mutants")
        yield fate


def _tally(fates: list[Fate]) -> Iterator[str]:
    for fate in fates:
        if fate.verdict != "caught":
            yield f"{_VERDICTS[fate.verdict]}: {one_line(fate.mutant)}"
    count = Counter(fate.verdict for fate in fates)
    undecided = f", {count['incomplete']} undecided" if count["incomplete"] else ""
    yield (
        f"{'ok' if all(fate.ok for fate in fates) else 'FAILED'}: {len(fates)} mutants: "
        f"{count['caught']} caught, {count['same']} the same, {count['missed']} missed{undecided}"
    )
