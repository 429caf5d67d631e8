"""Show what happened: moves, refusals, approvals, tests and commits, one line for each.

--all adds the rest of the journal, such as calls that were allowed and moved nothing. --json always
has the rest, and with no filter is a whole journal that `seedfsm replay FILE` can check.
"""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from termcolor import colored

from seedfsm.cli import service
from seedfsm.cli.common import current_project, current_site
from seedfsm.core.text import counted, one_line, word
from seedfsm.engine import journal, replay
from seedfsm.engine.journal import Entry
from seedfsm.store import SQLiteStore, Store

_FILTERS = ("job", "plugin", "verdict")
_POLL = 0.2  # seconds
# Events that no machine judged. They only mark that the agent or its session got this far.
_MARKS = ("done", "prompt", "stop", "question", "answer", "session.start", "session.end", "call")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="also the entries that changed nothing")
    parser.add_argument("--job", metavar="ID", help="only this job's entries")
    parser.add_argument("--plugin", metavar="NAME", help="only this plugin's entries")
    parser.add_argument("--verdict", choices=["allowed", "refused"])
    parser.add_argument("-n", "--last", type=int, metavar="N", help="only the last N entries")
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing new entries")
    parser.add_argument(
        "--json", action="store_true", help="print JSON; with --follow, a line each"
    )
    service.add_arguments(parser, spec=False)


def run(args: argparse.Namespace) -> int:
    with service.chosen(args) as chosen:
        _show(chosen.store(args.key) if chosen else _projects_store(), args)
    return 0


def _projects_store() -> Store:
    """A linked worktree has none until its first governor. Otherwise that need not be loaded."""
    database = current_site().database
    return SQLiteStore(database) if database.exists() else current_project().governor().store


def _show(store: Store, args: argparse.Namespace) -> None:
    filters = {key: value for key in _FILTERS if (value := getattr(args, key)) is not None}
    if args.json and not (filters or args.follow or args.last is not None):
        _print_document(replay.export(store))
        return

    def is_wanted(entry: Entry) -> bool:
        return filters.items() <= entry.items() and (args.all or args.json or _is_news(entry))

    length = store.read().length
    entries: Iterable[Entry]
    if args.last is None:
        entries = filter(is_wanted, _between(store, 0, length))
    else:
        entries = _last(store, length, max(args.last, 0), is_wanted)
    if args.json and not args.follow:
        _print_document({"format": journal.FORMAT, "entries": entries})
        return
    show: Callable[[Entry], str] = json.dumps if args.json else _line
    for entry in entries:
        print(show(entry))
    if args.follow:
        sys.stdout.flush()
        for entry in filter(is_wanted, _coming(store, length)):
            print(show(entry), flush=True)


def _is_news(entry: Entry) -> bool:
    """False only for what is known to be routine, so that a new kind of entry is never hidden."""
    event, steps = entry["event"], entry.get("steps", [])
    if event == "spec":
        return entry.get("seq") != 1
    if entry.keys() & {"cause", "evidence", "moved"} or event.startswith("ask."):
        return True
    if event.startswith(("call.", "result.")):
        return False
    return any(step.get("applied") for step in steps) if steps else event not in _MARKS


def _between(store: Store, start: int, end: int) -> Iterator[Entry]:
    return map(journal.parse, itertools.islice(store.entries(start), end - start))


def _last(store: Store, end: int, count: int, is_wanted: Callable[[Entry], bool]) -> list[Entry]:
    """Reads backwards, so that a long journal costs no more than a short one."""
    found: list[Entry] = []
    while end and len(found) < count:
        start = max(0, end - 1000)
        found[:0] = filter(is_wanted, _between(store, start, end))
        end = start
    return found[-count:]


def _coming(store: Store, seen: int) -> Iterator[Entry]:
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


def _line(entry: Entry) -> str:
    def text(key: str) -> str:
        return one_line(str(entry.get(key, "")))

    verdict = colored(f"{text('verdict'):<7}", "red" if "cause" in entry else "green")
    what = f"{text('event')} {text('subject')}".strip()
    if moved := entry.get("moved"):
        what += ": " + one_line(", ".join(f"{key} → {word(to)}" for key, to in moved.items()))
    notes = [f"{key} {text(key)}" for key in ("cause", "job", "plugin") if key in entry]
    if any(step["outcome"].startswith("refused by approval") for step in entry.get("steps", ())):
        notes.append("waits for approval")
    evidence = entry.get("evidence", {})
    if evidence.get("by"):
        notes.append(f"by {evidence['by']}")
    if paths := evidence.get("paths"):
        notes.append(paths[0] + f" and {counted(len(paths) - 1, 'other file')}" * (len(paths) > 1))
    if requests := evidence.get("requests"):
        notes.append(f"request {' and '.join(map(str, requests))}")
    if commands := evidence.get("commands"):
        failed = sum(command.get("exit") != 0 for command in commands)
        notes.append(f"{counted(len(commands), 'test command')}, {failed} failed")
    notes += [f"{key} {evidence[key]!s:.10}" for key in ("commit", "saved") if evidence.get(key)]
    return f"{text('seq'):>5} {text('time')} {verdict} {what}" + (
        f"  ({one_line(', '.join(notes))})" if notes else ""
    )
