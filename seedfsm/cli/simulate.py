"""Try a spec on recorded conversations, before you enforce it.

FILE has one {"id", "messages"} a line, in OpenAI's chat format, and may be gzipped. Each result is
applied even if its call would have been refused, and approvals are taken as given.
"""

import argparse
import gzip
import sys
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from tabulate import tabulate
from tqdm import tqdm

from seedfsm.cli.common import print_json
from seedfsm.core import operations
from seedfsm.core.text import counted, one_line, shorten
from seedfsm.core.values import Budget, DataError, encode, plain
from seedfsm.engine.governor import Governor
from seedfsm.engine.recordings import recordings
from seedfsm.engine.simulate import JudgedCall, simulate
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec

EXAMPLES = 2  # for each rule that refuses
Runs = Iterable[tuple[str | int, list[JudgedCall]]]


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="a TOML file or a bundled name")
    parser.add_argument("file", metavar="FILE", type=Path, help="the recorded conversations")
    parser.add_argument(
        "--now",
        metavar="TIME",
        help="where the clock stands, such as 2024-05-15T15:00 (UTC unless it has a zone)",
    )
    parser.add_argument("--json", action="store_true", help="print the verdict on every call")


def run(args: argparse.Namespace) -> int:
    try:
        now = time.time() if args.now is None else float(operations.time(args.now))
    except DataError as error:
        raise InputError(f"--now: {error}") from None
    spec = load_spec(args.spec)
    if spec.tool_event("call", "") is None and spec.domain.package is None:
        raise InputError(f"{args.spec} has no permits.call, so it would allow every call")
    runs = _runs(Governor(spec, clock=lambda: now), args.file)
    if args.json:
        print_json({"runs": [{"id": id_, "calls": [*map(_json, each)]} for id_, each in runs]})
    else:
        print("\n".join(_summary(runs)))
    return 0


def _runs(governor: Governor, path: Path) -> Runs:
    try:
        with (
            path.open("rb") as raw,
            tqdm(
                total=path.stat().st_size,
                unit="B",
                unit_scale=True,
                delay=1,
                leave=False,
                disable=not (sys.stderr.isatty() and raw.seekable()),
            ) as bar,
        ):
            is_zipped = raw.peek(2).startswith(b"\x1f\x8b")
            file = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if is_zipped else raw
            for recording in recordings(file):
                yield recording.id, simulate(governor, recording)
                if not bar.disable:
                    bar.update(raw.tell() - bar.n)
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _json(ruling: JudgedCall) -> dict[str, str | None]:
    call = ruling.call
    return {"id": call.id, "tool": call.tool, "verdict": ruling.verdict, "cause": ruling.cause}


def _summary(runs: Runs) -> Iterator[str]:
    total, verdicts = 0, Counter[str]()
    calls, affected = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    examples: dict[str, list[str]] = defaultdict(list)
    for id_, rulings in runs:
        total += 1
        verdicts.update(each.verdict for each in rulings)
        rules = [(each.verdict, each.cause) for each in rulings if each.cause]
        calls.update(rules)
        affected.update(set(rules))
        for each in rulings:
            if each.verdict == "refused" and len(examples[str(each.cause)]) < EXAMPLES:
                examples[str(each.cause)].append(_example(id_, each))
    counts = ", ".join(f"{verdicts[each]:,} {each}" for each in ("allowed", "asked", "refused"))
    yield f"{counted(total, 'run')}, {counted(verdicts.total(), 'call')}: {counts}"
    ranked = sorted(calls, key=lambda rule: (rule[0] != "refused", -calls[rule], rule[1]))
    if ranked:
        rows = [(one_line(rule[1]), rule[0], calls[rule], affected[rule]) for rule in ranked]
        yield "\n" + tabulate(rows, ["rule", "verdict", "calls", "runs"], intfmt=",")
    for cause in (cause for verdict, cause in ranked if verdict == "refused"):
        yield from (f"\n{one_line(cause)}", *examples[cause])


def _example(run: str | int, ruling: JudgedCall) -> str:
    call, lines = ruling.call, ruling.reason.splitlines() or [""]
    try:
        shown = encode(plain(call.arguments or {}, Budget()), Budget())
    except DataError:
        shown = "{…}"
    why = next((line.removeprefix("WHY: ") for line in lines if line.startswith("WHY: ")), lines[0])
    where = shorten(f"run {run}, call {call.id}: {call.tool} {shown}", 200)
    return f"  {one_line(where)}\n    {one_line(why)}"
