"""Show the journal, one line for each entry.

With --json and no filter, the output is a whole journal that `seedfsm replay FILE` can check.
"""

import argparse
import json
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from termcolor import colored

from seedfsm.cli.common import current_site
from seedfsm.core.text import one_line
from seedfsm.engine import journal, replay
from seedfsm.store import SQLiteStore, Store

_FILTERS = ("job", "plugin", "verdict")
_POLL = 0.2  # seconds


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--job", metavar="ID", help="only this job's entries")
    parser.add_argument("--plugin", metavar="NAME", help="only this plugin's entries")
    parser.add_argument("--verdict", choices=["allowed", "refused"])
    parser.add_argument("-n", "--last", type=int, metavar="N", help="only the last N entries")
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing new entries")
    parser.add_argument(
        "--json", action="store_true", help="print JSON; with --follow, a line each"
    )


def run(args: argparse.Namespace) -> int:
    store = SQLiteStore(current_site().database)
    wanted = {key: value for key in _FILTERS if (value := getattr(args, key)) is not None}
    if args.json and not (wanted or args.follow or args.last is not None):
        _print_document(replay.export(store))
        return 0

    def matching(entries: Iterable[journal.Entry]) -> Iterator[journal.Entry]:
        return (entry for entry in entries if wanted.items() <= entry.items())

    length = store.read().length
    start = 0 if wanted or args.last is None else max(0, length - args.last)
    past = (
        e
        for _, e in zip(
            range(start, length), map(journal.parse, store.entries(start)), strict=False
        )
    )
    entries = matching(past) if args.last is None else deque(matching(past), max(args.last, 0))
    if args.json and not args.follow:
        _print_document({"format": journal.FORMAT, "entries": entries})
        return 0
    show = json.dumps if args.json else _line
    for entry in entries:
        print(show(entry))
    if args.follow:
        sys.stdout.flush()
        for entry in matching(_coming(store, length)):
            print(show(entry), flush=True)
    return 0


def _coming(store: Store, seen: int) -> Iterator[journal.Entry]:
    while True:
        for text in store.entries(seen):
            seen += 1
            yield journal.parse(text)
        time.sleep(_POLL)


def _print_document(document: dict[str, Any]) -> None:
    """An entry at a time, so that a long journal is never held in memory."""
    head = json.dumps({key: value for key, value in document.items() if key != "entries"})
    print(f'{head[:-1]}, "entries": [', end="")
    for count, entry in enumerate(document["entries"]):
        print("," * bool(count), json.dumps(entry), sep="\n", end="")
    print("\n]}")


def _line(entry: journal.Entry) -> str:
    def text(key: str) -> str:
        return one_line(str(entry.get(key, "")))

    verdict = colored(f"{text('verdict'):<7}", "red" if "cause" in entry else "green")
    notes = [f"{key} {text(key)}" for key in ("cause", "job", "plugin") if key in entry]
    evidence = entry.get("evidence", {})
    notes += [f"{key} {evidence[key]!s:.10}" for key in ("commit", "saved") if evidence.get(key)]
    what = f"{text('event')} {text('subject')}".strip()
    return f"{text('seq'):>5} {text('time')} {verdict} {what}" + (
        f"  ({one_line(', '.join(notes))})" if notes else ""
    )
