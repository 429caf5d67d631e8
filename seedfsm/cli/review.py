"""Check HEAD's changes to guarded files by the rules of BASE, for a pull request's CI.

It lists each change, runs each changed plugin's tests in both versions, and compares the specs. It
needs no store, and prints Markdown. The exit status is 1 if a test fails, or if the spec does not
load, permits more or promises less.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from attrs import asdict

from seedfsm.cli.common import print_json
from seedfsm.coding.review import BranchReview, GuardedChange, PluginRun, review
from seedfsm.core.text import one_line, shorten
from seedfsm.render import comment
from seedfsm.render.formats import markdown_table, markdown_text

_CLAIMS = {"close": "claims a close", "review": "claims a review", None: "no close"}
_SUBJECT = 60  # characters


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="the branch to join, such as origin/main")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    found = review(Path.cwd(), args.base, os.environ, lambda line: print(line, file=sys.stderr))
    if args.json:
        print_json(_as_json(found))
    else:
        print("\n\n".join(_blocks(found)))
    return 0 if found.ok else 1


def _as_json(found: BranchReview) -> dict[str, object]:
    return {
        "ok": found.ok,
        "base": found.base,
        "fork": found.fork,
        "head": found.head,
        "changes": [asdict(c) | {"claims_a_close": c.claims_a_close} for c in found.changes],
        "runs": [asdict(each) | {"passed": not each.failures} for each in found.runs],
        "untested": found.untested,
        "spec_diff": found.spec_diff and found.spec_diff.to_json(),
        "spec_problem": found.spec_problem,
    }


def _blocks(found: BranchReview) -> Iterator[str]:
    base = markdown_text(found.base)
    yield f"# Guarded files since {base}: {'passed' if found.ok else 'FAILED'}"
    if not found.changes:
        yield "No guarded file has changed."
        return
    yield "## Changes"
    yield (
        "A close is how seedfsm commits a change that has passed its tests or its review. It leaves"
        " a trailer in the commit message. Anyone can type one, so the last column is only a claim."
    )
    rows = [_change(each) for each in found.changes]
    yield markdown_table(["file", "change", "plugin", "commits"], rows)
    yield "## Tests"
    if found.runs:
        yield "This is the evidence: each run was made just now, on this branch's code."
        rows = [[r.plugin, _whose(found, r), _result(r)] for r in found.runs]
        yield markdown_table(["plugin", "tests", "result"], rows)
    for each in (each for each in found.runs if each.failures):
        yield f"### {markdown_text(each.plugin)}, with {markdown_text(_whose(found, each))} tests"
        if each.tests == "base":
            yield "The branch changes these tests. Check that it has not weakened them."
        yield _quoted("\n".join(each.failures))
    if unchecked := [c.path for c in found.changes if c.plugin in (None, *found.untested)]:
        yield f"No test covers {markdown_text(', '.join(unchecked))}. Read that diff yourself."
    if found.spec_problem:
        yield "## The spec does not load"
        yield _quoted(found.spec_problem)
    elif found.spec_diff:
        yield comment(found.spec_diff).rstrip()


def _change(change: GuardedChange) -> list[str]:
    commits = (
        f"{each.id:.7} {shorten(one_line(each.subject), _SUBJECT)} ({_CLAIMS[each.claims]})"
        for each in change.commits
    )
    return [change.path, change.kind, change.plugin or "none", "; ".join(commits)]


def _whose(found: BranchReview, run: PluginRun) -> str:
    return f"{found.base}'s" if run.tests == "base" else "this branch's"


def _result(run: PluginRun) -> str:
    left_out = f"; not run: {', '.join(run.not_run)}" if run.not_run else ""
    return ("FAILED" if run.failures else "passed") + left_out


def _quoted(text: str) -> str:
    """Indented, because a test's output could close a fence."""
    return "\n".join(f"    {one_line(line)}" for line in text.splitlines())
