"""Finding what a call changed in the project, where the rules would have refused the write.

The shell analysis cannot see what a script or an MCP tool writes. So when such a call is allowed
while the project is closed, the time is noted, and when it ends git lists the files that differ
from HEAD. Those whose inode has changed since that time are the call's.

That list lacks a file that the call put back as HEAD has it, and an untracked one that it removed.
The previous list supplies those. It is kept from one call to the next, so that each call costs one
`git status`, and is dropped whenever the operator or the agent may have changed the project.
"""

import functools
import json
import os
import time
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path

from attrs import asdict, evolve, frozen

from seedfsm.coding.context import ProjectContext
from seedfsm.coding.events import Done
from seedfsm.coding.facts import path_facts
from seedfsm.coding.git import Git, split
from seedfsm.coding.kept import Unseen
from seedfsm.coding.tables import tables
from seedfsm.core.step import step
from seedfsm.core.text import listing, one_line
from seedfsm.engine import events
from seedfsm.engine.runtime import Attempt, Moment
from seedfsm.errors import WorkspaceError

TRIGGER = "closed_files_changed"
_ANY_FILE = "a file of the project"
_MAX_CALLS = 64  # those of a session that has died never end
_LONGEST_TICK = 0.02  # seconds to wait for the file system's clock


@frozen
class _Listing:
    """The files that differ from `head`, each with whether it exists."""

    head: str | None
    files: dict[str, bool]


class _StatusReader(Git):
    def differing(self, top: Path) -> tuple[str | None, dict[str, bool]]:
        """HEAD, and each file that differs from it, with whether it is tracked.

        One process, unless a submodule has changes. `top` is the top of the work tree.
        """
        options = "--porcelain=v2 -z --branch --no-ahead-behind --no-renames --untracked-files=all"
        prefix = "" if self.root == top else f"{self.root.relative_to(top)}/"
        head, files = None, {}
        for line in split(self._run("status", *options.split(), "--", ".")):
            if line.startswith("# branch.oid ") and not line.endswith(")"):
                head = line.rpartition(" ")[2]
            elif fields_before := {"?": 1, "1": 8, "u": 10}.get(line[0]):
                fields = line.split(" ", fields_before)
                path = fields[-1].removeprefix(prefix)
                files[path] = line[0] != "?"
                if line[0] == "1" and fields[2].startswith("S") and fields[2][2:] != "..":
                    inner = self.root / path
                    _, found = _StatusReader(inner, self.environ).differing(inner)
                    files |= {f"{path}/{name}": is_tracked for name, is_tracked in found.items()}
        return head, files

    def between(self, old: str, new: str) -> list[str]:
        """The files in which two commits differ."""
        return split(self._run("diff", "-z", "--name-only", "--no-renames", "--relative", old, new))


def begin(context: ProjectContext, needs: list[Attempt]) -> None:
    """Start to watch, if the call that has just been allowed may write unseen."""
    if TRIGGER not in context.spec.events:
        return
    shell = tables(context.spec).shell
    permits = {need.event for need in needs if not need.event.startswith("call.")}
    classes = {name.removeprefix("run.") for name in permits if name.startswith("run.")}
    is_unseen = bool(
        classes - {shell.harmless, shell.moving, shell.history, *shell.beside_history}
        or (not permits and isinstance(context.event, events.Call))
    )
    moves_tree = shell.history in classes
    if not (is_unseen or moves_tree or any(name.startswith("write.") for name in permits)):
        return
    if not _is_closed(context, _ANY_FILE) or (moves_tree and not is_unseen):
        _forget(context)
    elif is_unseen:
        if not any(each.session == context.session for each in context.kept.unseen):
            _note_what_exists(context)
        call = Unseen(context.session, context.event.id, _now(context), moves_tree)
        context.keep(unseen=(*context.kept.unseen, call)[-_MAX_CALLS:])


def observe(context: ProjectContext, moment: Moment) -> Iterator[Attempt]:
    """Report when a call ends, and at a prompt or a turn's end while one may still be running."""
    event, running = context.event, context.kept.unseen
    if moment is not Moment.ARRIVAL or TRIGGER not in context.spec.events:
        return
    ended = [each for each in running if each.session == context.session]
    if isinstance(event, Done) and event.background:
        ended = []  # it is checked with each later call, and when the turn ends
    elif isinstance(event, events.CallEnd) and event.id is not None:
        ended = [each for each in ended if each.call in (event.id, None)]
    is_prompt = isinstance(event, events.Prompt)
    # A prompt can come in the middle of a turn, so it ends no call.
    others = tuple(each for each in running if is_prompt or each not in ended)
    if isinstance(event, events.SessionStart) or (is_prompt and not ended):
        _saved(context).unlink(missing_ok=True)
        context.keep(unseen=others)
    elif ended and isinstance(event, events.CallEnd | events.Stop | events.Prompt):
        # What the other calls have done so far is reported now, and not again when they end.
        now = _now(context) if others else 0
        own = [each for each in running if each.session == context.session]
        context.keep(unseen=tuple(evolve(c, since=now) if c in own else c for c in others))
        try:
            changed = _changed(context, min(c.since for c in own), any(c.moves_tree for c in own))
            paths = [path for path in changed if _is_closed(context, path)]
        except WorkspaceError as error:
            paths = [f"files that cannot be listed ({one_line(str(error))})"]
        if paths:
            context.details["changed"] = listing(paths)
            yield Attempt(TRIGGER, {}, listing(paths))


def _is_closed(context: ProjectContext, path: str) -> bool:
    """Whether a write to the file would be refused now. The seal watches the guarded ones."""
    atlas, location = context.atlas, context.atlas.locate(path)
    permit = f"write.{location.surface}"
    if permit not in context.spec.events or atlas.is_private(location):
        return False
    if atlas.is_sealed(location) or atlas.settings_name(path):
        return False
    facts = ChainMap(path_facts(atlas, location) | {"words": 0}, context.facts)  # type: ignore[arg-type]
    return step(context.spec, context.state, permit, facts).refusal is not None


def _forget(context: ProjectContext) -> None:
    _saved(context).unlink(missing_ok=True)
    context.keep(unseen=())


def _note_what_exists(context: ProjectContext) -> None:
    root = context.project.site.root
    if saved := _load(context):
        files = {path: os.path.lexists(f"{root}/{path}") for path in saved.files}
        if files != saved.files:
            _save(context, evolve(saved, files=files))
    else:
        try:
            _save(context, _list(context))
        except WorkspaceError:
            _save(context, _Listing(None, {}))  # git fails again when the call ends, and says why


def _now(context: ProjectContext) -> int:
    """A time that is later than every change so far, by the clock that stamps the files."""
    marker, deadline = context.project.site.store / "clock", time.monotonic() + _LONGEST_TICK

    def stamp() -> int:
        marker.touch()
        return marker.stat().st_ctime_ns

    first = stamp()
    while (now := stamp()) == first and time.monotonic() < deadline:
        time.sleep(0.0002)
    return now


def _changed(context: ProjectContext, since: int, moves_tree: bool) -> list[str]:
    root = str(context.project.site.root)
    before, after = _load(context) or _Listing(None, {}), _list(context)
    if after != before:
        _save(context, after)
    paths = before.files.keys() | after.files.keys()
    if before.head and after.head and before.head != after.head and not moves_tree:
        # A script may commit what it wrote.
        paths |= set(_git(context).between(before.head, after.head))

    @functools.cache
    def arrived(directory: str) -> bool:
        """Moving a directory stamps it, but not the files in it."""
        if directory == root:
            return False
        status = os.lstat(directory)
        return status.st_ctime_ns >= since > status.st_mtime_ns or arrived(
            os.path.dirname(directory)
        )

    def is_touched(path: str) -> bool:
        whole = f"{root}/{path}"
        if os.path.lexists(whole):
            return os.lstat(whole).st_ctime_ns >= since or arrived(os.path.dirname(whole))
        if path in before.files:
            return before.files[path]
        while not os.path.isdir(whole):
            whole = os.path.dirname(whole)
        return os.lstat(whole).st_ctime_ns >= since

    return sorted(filter(is_touched, paths))


def _list(context: ProjectContext) -> _Listing:
    """Untracked caches and logs are left out, since any test run writes them."""
    atlas, site = context.atlas, context.project.site
    head, paths = _git(context).differing(site.top)
    worktrees = tuple(each.removesuffix("*") for each in tables(context.spec).layout.worktrees)
    files = {
        path.rstrip("/"): os.path.lexists(f"{site.root}/{path}")
        for path, is_tracked in paths.items()
        if is_tracked or not (atlas.is_unwatched(path) or path.startswith(worktrees))
    }
    return _Listing(head, files)


def _git(context: ProjectContext) -> _StatusReader:
    return _StatusReader(context.project.site.root, context.project.environ)


def _saved(context: ProjectContext) -> Path:
    """A file of its own, since the list can be long and the snapshot is read at every event."""
    return context.project.site.store / "differing.json"


def _save(context: ProjectContext, found: _Listing) -> None:
    _saved(context).write_text(json.dumps(asdict(found, recurse=False)))


def _load(context: ProjectContext) -> _Listing | None:
    try:
        return _Listing(**json.loads(_saved(context).read_text()))
    except OSError, ValueError, TypeError:
        return None
