"""A project's provenance, kept up to date."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from seedfsm.coding.files import replace_file
from seedfsm.coding.provenance import refs
from seedfsm.coding.provenance.activity import Activity
from seedfsm.coding.provenance.edits import Version, digest, version
from seedfsm.coding.scan import Scanner
from seedfsm.coding.site import Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.errors import WorkspaceError
lazy from seedfsm.coding.provenance.commits import Commits, fetch_heads
lazy from seedfsm.coding.provenance.judge import CommitJudge
lazy from seedfsm.coding.provenance.record import Findings


class Provenance:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.activity = Activity(site.common_directory / "seedfsm" / "activity", str(site.store))
        self.database = site.shared / "commits.db"
        self._stamp = site.shared / "commits.stamp"

    def refs(self) -> str | None:
        """A name for the present state of the refs; None if they have moved since the last look."""
        try:
            taken = os.fsdecode(self._stamp.read_bytes())
        except FileNotFoundError:
            return None
        is_current = refs.is_current(self._site.common_directory, taken)
        return digest(os.fsencode(taken)) if is_current else None

    @contextlib.contextmanager
    def judge(
        self, atlas: Atlas, environ: Mapping[str, str], quiet: bool, locked: bool, keep: bool = True
    ) -> Iterator[CommitJudge]:
        """A judge who has seen every commit. `quiet`: the agent has not acted since the last look.
        `locked`: it may have written guarded files here. Without `keep`, nothing is recorded."""
        common, stamp = self._site.common_directory, None
        with Findings.open(self.database, keep=keep) as findings:
            if self.refs() is None or findings.seen() is None:
                stamp = refs.stamp(common)  # first, so that a later move is not missed
            judge = CommitJudge(
                findings, Commits(self._site.root, environ), atlas, fetch_heads(common)
            )
            if stamp:
                self._look(judge, quiet, locked)
            yield judge
        if stamp and keep:
            replace_file(self._stamp, os.fsencode(stamp))

    def _look(self, judge: CommitJudge, quiet: bool, locked: bool) -> None:
        site, spans = self._site, functools.cache(self.activity.spans)
        roots = [*site.other_roots(), site.root] if locked else site.other_roots()

        def touched(root: Path, path: str, writes: bool) -> bool:
            return self.activity.touched(root, path, spans(writes=writes), observed=False)

        def wrote(path: str) -> list[Version]:
            return [held for r in roots if touched(r, path, True) and (held := _on_disk(r, path))]

        judge.look(quiet, spans, wrote, lambda name: touched(site.common_directory, name, False))


def _on_disk(root: Path, path: str) -> Version | None:
    try:
        return version(*Scanner(root).read(path))
    except WorkspaceError:
        return None
