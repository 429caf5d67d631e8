"""Rebuilding a damaged store from what is left of it.

The state comes from the snapshot or from the journal, whichever survives. If neither is known to
be the latest, what they granted may since have been taken back, so only the jobs are kept. The seal
comes from the vault, never from the disk: whatever differs from it afterwards is a breach.
"""

import contextlib
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from attrs import define, evolve, field

from seedfsm.coding.files import differences, inside, overlay
from seedfsm.coding.install import draft_spec
from seedfsm.coding.mending import Mender
from seedfsm.coding.project import Project
from seedfsm.coding.provenance.record import is_sound
from seedfsm.coding.site import SPEC_DIRECTORY, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import Files, Vault
from seedfsm.core.state import State, adapt, blank, initial_state
from seedfsm.core.text import listing
from seedfsm.engine import journal
from seedfsm.engine.replay import Survey, survey
from seedfsm.engine.runtime import Moment
from seedfsm.engine.snapshot import Snapshot, decode, encode
from seedfsm.errors import InputError, StoreError
from seedfsm.spec.resolved import Spec
from seedfsm.store import Ledger, NewerFormat, SQLiteStore
from seedfsm.store.sqlite import Remains

_LOCK_TREES = ("lock.opened", "lock.tested")


@define
class RepairReport:
    """Nothing was changed if nothing was `found`."""

    found: list[str] = field(factory=list)
    lost: list[str] = field(factory=list)
    sealed: list[str] = field(factory=list)
    breach: list[str] = field(factory=list)
    kept: str | None = None  # the directory that now holds the damaged database


def damaged_site(directory: Path) -> Site:
    """Like `Site.require`, but the vault may be what is missing."""
    for site in map(Site.at, (directory, *directory.parents)):
        if site and (site.database.exists() or Vault(site.vault, site.worktree).last_seal()):
            return site
    raise InputError(f"{directory} has no store to repair; `seedfsm init` makes one")


def repair(site: Site, environ: Mapping[str, str], *, seal_spec: bool = False) -> RepairReport:
    """`seal_spec`: if the sealed spec does not load, verify and seal the one on disk."""
    return _Repair(Project(site), environ, seal_spec).run()


class _Repair:
    def __init__(self, project: Project, environ: Mapping[str, str], seal_spec: bool) -> None:
        self._project, self._environ, self._seal_spec = project, environ, seal_spec
        self._mender = Mender(project.site, project.seal, environ)
        self._report = RepairReport()

    def run(self) -> RepairReport:
        store, report = self._project.store, self._report
        remains = store.salvage()
        if remains == Remains("", head=(0, "")):
            raise InputError("`seedfsm init` did not finish; run it again")
        history = survey(remains.entries, remains.head)
        snapshot, is_latest = self._snapshot(remains, history)
        is_damaged = bool(report.found)

        files = self._salvaged("the seal", snapshot.kept["seal"])
        spec, files = self._spec(files)
        snapshot = self._checked(snapshot, spec, is_latest)
        self._check_provenance()
        displaced = {id_: self._displaced(id_) for id_ in self._project.vault.displaced()}
        if not report.found:
            return report

        with store.claim() as claimed:
            if not claimed or store.salvage() != remains:
                raise StoreError("The store is in use. Pause the agent, then try again.")
            kept = {**snapshot.kept, "seal": self._project.vault.keep_seal(files)}
            text = encode(evolve(snapshot, spec=spec.digest(), kept=kept))
            ledger, entries = self._journaled(
                Ledger(text, history.length, history.digest), files, displaced
            )
            if is_damaged:
                self._replace(ledger, [*remains.entries[: history.length], *entries])
            else:
                store.update(lambda now: _if_unchanged(now, history, ledger, entries))
        return report

    def _snapshot(self, remains: Remains, history: Survey) -> tuple[Snapshot, bool]:
        """The best that is left, and whether it is known to be the latest."""
        report, stored = self._report, _decoded(remains.snapshot)
        if remains.damage:
            report.found.append(f"the database is damaged: {remains.damage}")
        if not history.is_whole:
            report.found.append(f"the journal cannot be trusted after entry {history.length}")
            report.lost.append(f"whatever the journal held after entry {history.length}")
        is_latest = history.is_whole and history.state is not None
        last_seal = history.evidence.get("seal")
        agrees = stored and stored.kept["seal"] == last_seal and history.leads_to(stored.state)
        if stored and (agrees or not is_latest):
            if stored.requests and not history.is_whole:
                report.lost.append("the questions that were waiting; they can be asked again")
                return evolve(stored, requests=()), True  # their ids would be given out again
            return stored, True

        report.found.append("the snapshot is unreadable, or is not what the journal leads to")
        report.lost.append(
            "any question that was waiting, which tests were edited under an open lock, and the"
            " names that jobs took from prompts"
        )
        newest = self._project.vault.last_seal()
        seal = (last_seal or newest) if is_latest else (newest or last_seal)
        return Snapshot(history.state, kept={"seal": seal or "none", "refs": ""}), is_latest

    def _check_provenance(self) -> None:
        database = self._project.provenance.database
        if database.exists() and not is_sound(database):
            self._report.found.append("the record of who made each commit is damaged")
            self._report.lost.append(
                "which commits were the agent's: all that exist now count as other people's"
            )
            database.replace(database.with_suffix(".damaged"))

    def _salvaged(self, what: str, tree: str) -> Files:
        files, mended, lost = self._mender.mend(tree)
        if mended:
            self._report.found.append(f"the vault lacked part of {what}; an exact copy was found")
        if lost:
            self._report.found.append(f"the vault has lost part of {what}")
            self._report.lost.append(f"of {what}: {listing([path or 'all' for path in lost])}")
        return files

    def _displaced(self, id_: str) -> Files:
        vault, losses = self._project.vault, len(self._report.lost)
        files = self._salvaged(f"the displaced work {id_}", vault.tree_of(id_))
        if len(self._report.lost) > losses:
            vault.keep_displaced(files, id_)
        return files

    def _spec(self, files: Files) -> tuple[Spec, Files]:
        project = self._project
        try:
            return project.rules.load(files), files
        except InputError as error:
            if not self._seal_spec:
                raise StoreError(
                    f"The sealed spec does not load: {error}\nMend {SPEC_DIRECTORY}/ on disk if it"
                    " needs it, read it, and run `seedfsm repair --seal-spec` to seal it as it is."
                ) from None
        self._report.found.append("the sealed spec does not load")
        spec, _ = draft_spec(project.site, "seed", self._environ)
        on_disk = project.seal.on_disk(Atlas(spec, project.site.places(self._environ)))
        changes = differences(inside(on_disk, SPEC_DIRECTORY), inside(files, SPEC_DIRECTORY))
        self._report.sealed += changes
        files = overlay(files, project.tree.save(changes))
        return project.rules.load(files), files

    def _checked(self, snapshot: Snapshot, spec: Spec, is_latest: bool) -> Snapshot:
        """The snapshot with a state that can be carried on from."""
        state, report = snapshot.state or initial_state(spec), self._report
        losses = len(report.lost)
        for tree in filter(None, map(state.values.get, _LOCK_TREES)):
            self._salvaged("the lock's snapshot", str(tree))
        try:
            state = adapt(spec, state)
        except InputError as error:
            report.found.append(str(error))
            is_latest = False
        if is_latest and len(report.lost) == losses:
            return evolve(snapshot, state=state)
        fresh = _without_grants(spec, state)
        report.lost.append(
            "the state: every machine is back at its start, so no lock is open;"
            f" jobs kept: {len(fresh.jobs)}, with none focused and every flag lowered"
        )
        return evolve(snapshot, state=fresh, requests=())

    def _journaled(
        self, ledger: Ledger, sealed: Files, displaced: Mapping[str, Files]
    ) -> tuple[Ledger, list[str]]:
        project, report = self._project, self._report
        draft, context = project.for_caller(self._environ).draft(ledger)
        context.is_in_doubt = True
        # What was reverted must not come back as history, though the note of it may be lost.
        for files in displaced.values():
            reverted = {path: entry for path, entry in files.items() if sealed.get(path) != entry}
            project.seal.taint(context, reverted)
        context.evidence = {
            **journal.starting_point(draft.spec, draft.state),
            "seal": context.kept.seal,
            "found": report.found,
            "lost": report.lost,
            "paths": report.sealed,
        }
        draft.record("repair")
        draft.observe(Moment.WORK)  # now, or the next prompt could take a difference for an edit
        report.breach += context.kept.breach
        return draft.decision().change

    def _replace(self, ledger: Ledger, entries: list[str]) -> None:
        site = self._project.site
        (site.store / "damaged").mkdir(exist_ok=True)
        now = time.strftime("%Y-%m-%d-", time.gmtime())
        aside = Path(tempfile.mkdtemp(prefix=now, dir=site.store / "damaged"))
        with contextlib.closing(SQLiteStore.create(aside / "draft.db")) as rebuilt:
            rebuilt.update(lambda _: (ledger, entries))
            rebuilt.move(aside / "new.db")  # whole in one file, before the old one is disturbed
        # The database goes first: without its write-ahead log it would pass for an earlier state.
        for name in (site.database.name + suffix for suffix in ("", "-wal", "-shm")):
            with contextlib.suppress(FileNotFoundError):
                (site.store / name).rename(aside / name)
                self._report.kept = str(aside)
        rebuilt.path.rename(site.database)
        if self._report.kept is None:
            aside.rmdir()


def _decoded(text: str) -> Snapshot | None:
    try:
        snapshot = decode(text)
    except NewerFormat:
        raise
    except StoreError:
        return None
    return snapshot if snapshot.state and isinstance(snapshot.kept.get("seal"), str) else None


def _without_grants(spec: Spec, state: State) -> State:
    flags = [chart for chart in spec.machines.values() if chart.per_job and chart.table.true_in]
    lowered = {key: value for chart in flags for key, value in blank(chart).items()}
    jobs = {id_: {**job, **lowered} for id_, job in state.jobs.items()}
    try:
        return adapt(spec, evolve(initial_state(spec), jobs=jobs))
    except InputError:
        return initial_state(spec)


def _if_unchanged(
    now: Ledger, history: Survey, ledger: Ledger, entries: list[str]
) -> tuple[Ledger, list[str]]:
    if now.digest != history.digest:
        raise StoreError("The store is in use. Pause the agent, then try again.")
    return ledger, entries
