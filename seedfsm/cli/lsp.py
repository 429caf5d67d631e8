"""Serve a spec's load errors and violated invariants to an editor, as it is typed.

Speaks the Language Server Protocol on stdin and stdout. Other TOML files are left alone.
"""

import argparse
import asyncio
import itertools
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from attrs import evolve

import seedfsm
from seedfsm.check import Violation, verify
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec
from seedfsm.spec.problems import Key, Problem, SpecError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.sources import MAX_BYTES, MAX_NESTING, read_file
lazy from seedfsm.coding.site import SPEC_FILE

try:
    import tree_sitter_toml
    from lsprotocol import types
    from lsprotocol.types import DiagnosticSeverity as Severity
    from pygls.lsp.server import LanguageServer
    from tree_sitter import Language, Node, Parser
except ModuleNotFoundError:
    _HAS_EXTRA = False
else:
    _HAS_EXTRA = True

_PAUSE = 0.15  # seconds without typing before a check begins
type Diagnostics = dict[Path, list[types.Diagnostic]]


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the default, which some editors pass")


def run(args: argparse.Namespace) -> int:
    if not _HAS_EXTRA:
        raise InputError("this needs an extra: in seedfsm's clone, run `pip install '.[lsp]'`")
    server = LanguageServer("seedfsm", seedfsm.__version__)
    shown: set[Path] = set()
    turn, latest = asyncio.Lock(), 0

    async def refresh(server: LanguageServer, _: object) -> None:
        nonlocal latest, shown
        mine = latest = latest + 1
        await asyncio.sleep(_PAUSE)
        async with turn:
            if mine != latest:
                return
            opened = [d for d in server.workspace.text_documents.values() if d.uri[:5] == "file:"]
            buffers = {Path(d.path): d.source.encode(errors="replace") for d in opened}
            found = await asyncio.to_thread(diagnose, buffers)
            if mine != latest:
                return
            uris = {Path(d.path): d.uri for d in opened}
            for path in sorted({*shown, *found}):
                news = types.PublishDiagnosticsParams(
                    uris.get(path, path.as_uri()), found.get(path, [])
                )
                server.text_document_publish_diagnostics(news)
            shown = set(found)

    for change in ("Open", "Change", "Save", "Close"):
        server.feature(f"textDocument/did{change}")(refresh)
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:  # pygls closes what it is given
        server.start_io(stdout=output)
    return 0


def diagnose(buffers: Mapping[Path, bytes]) -> Diagnostics:
    """For every file of each spec that has a file open. A buffer stands in for its file."""
    found: Diagnostics = {}
    for path in buffers:
        # A part, a voice or an invariants file is judged with the spec that reads it.
        for root in (path.with_name("spec.toml"), path.parent.parent / "spec.toml", path):
            if path not in found:
                found = _Review(root, buffers).of(path) | found
    return found


class _Review:
    def __init__(self, root: Path, buffers: Mapping[Path, bytes]) -> None:
        self._root, self._buffers = root, buffers
        self._lines: dict[Path, dict[Key, int]] = {}  # of the files read, bundled ones aside
        self._found: Diagnostics = defaultdict(list)

    def of(self, wanted: Path) -> Diagnostics:
        """Nothing, unless the root is a spec that reads the wanted file."""
        try:
            if not _is_spec(self._root, self._read(self._root) or b""):
                return {}
            spec = load_spec(self._root, read=self._read)
            if wanted in self._lines:
                self._verify(spec)
        except SpecError as error:
            self._note_problems(error.problems, Severity.Error)
        except (InputError, OSError) as error:
            self._note(str(error), Severity.Error)
        return {path: self._found[path] for path in self._lines if wanted in self._lines}

    def _read(self, path: Path) -> bytes | None:
        data = self._buffers[path] if path in self._buffers else read_file(path)
        if data is not None and path not in self._lines:
            tree = Parser(Language(tree_sitter_toml.language())).parse(data[:MAX_BYTES])
            self._lines[path] = {}
            _map_keys(tree.root_node, (), self._lines[path])
        return data

    def _verify(self, spec: Spec) -> None:
        report = verify(spec)
        for violation in report.violations:
            text = violation.explain(spec.name).partition("\n  To replay:")[0]
            cause = self._first(_suspects(spec, violation))
            stated = self._first([_stated_at(spec, violation)])
            for place in filter(None, [cause, stated]) if cause or stated else [None]:
                self._note(text, Severity.Error, place)
        if not report.complete:
            self._note(report.summary, Severity.Error)
        self._note_problems(spec.voice_problems, Severity.Warning)
        for text in report.warnings:
            keys: list[Key] = []
            if row := re.match(r"dead row: machines\.(\w+)\.on\.(.+)\[(\d+)\]", text):
                keys = _row(row[1], row[2], int(row[3]))
            elif state := re.match(r"unreachable state: (\w+)", text):
                keys = [("machines", state[1], "states")]
            if not text.startswith("voice: "):
                self._note(text, Severity.Warning, self._first(keys))

    def _note_problems(self, problems: Iterable[Problem], level: Severity) -> None:
        for problem in problems:
            if (lines := self._lines.get(path := Path(problem.file))) is None:
                self._note(str(problem), level)
                continue
            # A single row has an index, though it stands in no list.
            key, plain = problem.key, tuple(part for part in problem.key if part != 0)
            keys = [each[:n] for n in range(len(key), 0, -1) for each in (key, plain)]
            line = max((lines[each] for each in keys if each in lines), default=0)
            if syntax := re.search(r"\(at line (\d+), column \d+\)$", problem.message):
                line = int(syntax[1]) - 1
            elif problem.message.endswith("(at end of document)"):
                line = (self._read(path) or b"").rstrip().count(b"\n")
            self._note(str(evolve(problem, file="")), level, (path, line))

    def _first(self, keys: Iterable[Key]) -> tuple[Path, int] | None:
        files = self._lines.items()
        return next(((path, at[key]) for key in keys for path, at in files if key in at), None)

    def _note(self, message: str, level: Severity, place: tuple[Path, int] | None = None) -> None:
        path, line = place or (self._root, self._lines.get(self._root, {}).get(("extends",), 0))
        span = types.Range(types.Position(line, 0), types.Position(line + 1, 0))
        self._found[path].append(types.Diagnostic(span, message, level, source="seedfsm"))


def _is_spec(path: Path, data: bytes) -> bool:
    """By its looks, since it may be half typed."""
    text = "\n" + data.decode("utf-8-sig", "replace")
    directives = "extends|include" if path.name == "spec.toml" else "extends"
    return path.name not in ("voice.toml", "invariants.toml") and bool(
        re.search(rf"\n({directives}) *=", text.partition("\n[")[0])
        or re.search(r"\n\[*(machines\.|permits\.call)", text)
        or path.match(SPEC_FILE)
    )


def _map_keys(node: Node, key: Key, lines: dict[Key, int], depth: int = 0) -> None:
    """Note the line on which each key, and each item of a list, first appears."""
    children = [child for child in node.named_children if child.type != "comment"]
    if node.type in ("pair", "table", "table_array_element"):
        try:
            table = tomllib.loads(f"{(children.pop(0).text or b'').decode()} = 0")
        except ValueError, RecursionError:
            return
        while table and len(key) <= MAX_NESTING:
            [(name, table)] = table.items()
            lines.setdefault(key := (*key, name), node.start_point[0])
        if node.type == "table_array_element":
            key = (*key, next(n for n in itertools.count() if (*key, n) not in lines))
            lines[key] = node.start_point[0]
    for index, child in enumerate(children if depth <= 2 * MAX_NESTING else []):
        if node.type == "array":
            lines[*key, index] = child.start_point[0]
        _map_keys(child, (*key, index) if node.type == "array" else key, lines, depth + 1)


def _stated_at(spec: Spec, violation: Violation) -> Key:
    if violation.kind != "example":
        return "invariants", violation.invariant
    table, _, fact = violation.invariant.removeprefix("examples.").partition(".")
    if fact:
        return "examples", table, fact
    cases = getattr(spec.examples, table)
    return "examples", table, next(c for c in cases if violation.rule.startswith(f"{c!r} "))


def _row(machine: str, trigger: str, index: int) -> list[Key]:
    return [("machines", machine, "on", trigger, index), ("machines", machine, "on", trigger)]


def _suspects(spec: Spec, violation: Violation) -> Iterator[Key]:
    """The keys that let the trace happen, from its last step back."""
    if violation.invariant.startswith("examples.facts."):
        yield "facts", violation.invariant.rpartition(".")[2]
    elif violation.kind == "example":
        is_path = violation.invariant in ("examples.paths", "examples.watched")
        yield from [("surfaces",), ("layout",)] if is_path else [("shell",)]
    for step in reversed(violation.trace):
        group, event = step.event.partition(".")[0], spec.events[step.event]
        declared = spec.document.permits.get(group, {})
        names = (key.partition(".")[2] for key in event.row_keys or [event.name])
        permits = [name for name in names if name in declared] or declared.keys() & {"other"}
        texts = [text for row in step.result.rows for text in row.table.if_]
        texts += [declared[name] for name in permits]
        for text in texts:  # which grows by the text of each guard that it names
            for prefix, word in re.findall(r"(settings\.)?(\w+)", text):
                yield "settings" if prefix else "guards", word
                if (guard := spec.document.guards.get(word)) and guard not in texts:
                    texts.append(guard)
        yield from (("permits", group, name) for name in permits)
        for row in step.result.rows:
            yield from _row(row.machine, row.trigger, row.index)
        yield from (("machines", machine, "on", step.event) for machine in spec.machines)
    if violation.trace:
        yield ("interlocks",)
