"""Comparing the disk with the seal, and the facts and actions that a difference leads to."""

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

from seedfsm.coding import calls, ceremony, worktrees
from seedfsm.coding.context import ProjectContext
from seedfsm.coding.files import Changes, inside, overlay
from seedfsm.coding.seal import Differences
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE
from seedfsm.coding.vetting import vet
from seedfsm.core.state import adapt, pending_work
from seedfsm.core.text import listing, printable, shorten
from seedfsm.engine import events
from seedfsm.engine.runtime import Attempt, Moment
from seedfsm.errors import InputError
from seedfsm.spec.terms import Value
lazy from seedfsm.coding import acceptance, attribution, disagreement

_NOBODY = {"from_history": False, "from_operator": False}


def observe(context: ProjectContext, moment: Moment) -> Iterator[Attempt]:
    """Compare wherever a change may have happened, or may have been mended."""
    event, kept = context.event, context.kept
    is_routine = moment is Moment.ARRIVAL and isinstance(event, events.Act | events.SessionEnd)
    is_own_move = moment is Moment.MOVE and not isinstance(event, events.Signal)
    is_due = kept.breach or kept.refs is None or not (is_routine or is_own_move)
    if is_due and _is_comparable(context):
        if kept.refs is None:
            _begin(context)
        yield from _compare(context)


def status(context: ProjectContext) -> Mapping[str, Any]:
    """The breach as the disk is now, less what the next prompt will seal."""
    if not _is_comparable(context):
        return {"breach": list(context.kept.breach)}
    if context.kept.refs is None:
        context.project.seal.rescope(context, None)
    found = context.project.seal.compare(context)
    with context.judge(keep=False) as judge:
        moved = context.project.provenance.refs() != context.kept.refs
        whose = attribution.attribute(context, judge, found, moved, context.is_quiet())
        sealable = {**whose.history, **whose.operator}.items() - context.kept.breach.items()
        breach = [path for path, entry in found.uncovered.items() if (path, entry) not in sealable]
        return {"breach": breach, "to_operator": disagreement.lines(context, judge, found, breach)}


def _is_comparable(context: ProjectContext) -> bool:
    """While work is under way the files are in motion, and the worker compares when it is done."""
    return "seal_differs" in context.spec.events and not pending_work(context.spec, context.state)


def _begin(context: ProjectContext) -> None:
    """What is sealed at the start may be committed later, by anyone."""
    seal = context.project.seal
    worktrees.mark(context.project.site)
    seal.rescope(context, None)
    sealed = seal.files(context)
    on_disk = seal.on_disk(context.atlas, sealed)
    with context.judge() as judge:
        committed = judge.commits.tree(judge.commits.head, context.atlas.guarded_roots())
        paths = [p for p, entry in sealed.items() if on_disk.get(p) == entry != committed.get(p)]
        for path in judge.commits.versions(judge.commits.head, paths):
            judge.await_commit(path, seal.version(sealed[path]))
        for mode, blob, path in (m.split(" ", 2) for m in context.kept.tainted if m[0].isdigit()):
            if seal.vault.has(entry := f"{mode} {blob}"):
                judge.suspect_head(path, seal.version(sealed.get(path)), seal.version(entry))


def _compare(context: ProjectContext) -> Iterator[Attempt]:
    project, known = context.project, context.kept.breach
    refs = calls.look(context)
    moved = refs != context.kept.refs or not refs
    found = project.seal.compare(context)
    is_news = moved or found.uncovered != known
    sealable: Changes = {}
    for _ in range(2 if moved else 0):  # the rules, then the other files
        with context.judge() as judge:
            whose = attribution.passed_over(context, judge, found)
        if not (yield from _offer(context, whose)):
            break
        found = project.seal.compare(context)
    # Each round seals under the rules that the last one left in force.
    while is_news and (found.uncovered or (moved and found.covered)):
        with context.judge() as judge:
            whose = attribution.attribute(context, judge, found, moved, _is_between_turns(context))
        sealable = {**whose.history, **whose.operator}
        if not (yield from _offer(context, whose)):
            break
        found = project.seal.compare(context)
    if found.prose:  # so that a restore does not bring old prose back
        project.seal.replace(context, found.prose)
    if is_news:
        _note(context, found, sealable, refs)
    if not found.uncovered:
        yield Attempt("seal_matches")
        return
    context.details["paths"] = listing(found.uncovered)
    # A breach is news when it grows, and to each new session.
    fresh = found.uncovered.keys() - known.keys()
    if any(sealable.get(path, "") != found.uncovered[path] for path in fresh) or isinstance(
        context.event, events.SessionStart
    ):
        yield Attempt("seal_differs", _NOBODY, listing(found.uncovered))


def _is_between_turns(context: ProjectContext) -> bool:
    """Only the start of a turn or of a session says so. A command could be the agent's."""
    event = context.event
    is_start = isinstance(event, events.SessionStart) or context.kept.inherited
    return (is_start or (isinstance(event, events.Prompt) and event.human)) and context.is_quiet()


def _offer(
    context: ProjectContext, whose: attribution.Attribution
) -> Generator[Attempt, None, bool]:
    """Report what others changed, the rules by themselves. Returns whether any was sealed."""
    before = context.kept
    for is_rules in (True, False):
        for facts, changes in (
            ({"from_history": True}, whose.history),
            ({"from_history": True, "overlaid": True}, whose.beneath),
            ({"from_operator": True}, whose.operator),
        ):
            part = {
                p: e for p, e in changes.items() if p.startswith(f"{SPEC_DIRECTORY}/") == is_rules
            }
            if not part:
                continue
            context.keep(breach=part)
            context.details |= {"paths": listing(part), "recovery": ""}
            yield Attempt("seal_differs", _NOBODY | facts, listing(part))
            context.keep(breach=before.breach)
            if (context.kept.seal, context.kept.rules_away) != (before.seal, before.rules_away):
                return True
    return False


def _note(context: ProjectContext, found: Differences, sealable: Changes, refs: str) -> None:
    """Keep what this comparison found, for the next."""
    breach, seal = found.uncovered, context.project.seal
    news = breach.items() - context.kept.breach.items() - sealable.items()
    if news:
        seal.taint(context, dict(news))
    with context.judge() as judge:
        judge.settle()
        context.keep(
            breach=breach,
            incoming=bool(breach) and attribution.is_incoming(context, judge, breach),
            refs=refs,
            head=context.kept.head if breach else judge.commits.head,
            last_head=judge.commits.head,
            inherited=False,
            rules_away=context.kept.rules_away
            and not (context.project.site.root / SPEC_FILE).exists(),
        )


def spec_sound(context: ProjectContext) -> bool:
    """Judges the spec that the seal would hold next, so that no unverified mixture can form."""
    project = context.project
    sealed = project.seal.files(context)
    coming = overlay(sealed, acceptance.sealable(context.kept.breach))
    if not context.kept.breach:
        coming = overlay(coming, ceremony.seal_after_lock(context))
    try:
        if inside(coming, SPEC_DIRECTORY) != inside(sealed, SPEC_DIRECTORY):
            spec = project.rules.load(coming, stored=False)
            adapt(spec, context.state)
            vet(spec, project.site)
    except InputError as error:
        context.details["spec_problem"] = shorten(printable(str(error)), 4000)
        return False
    return True


def breached(context: ProjectContext) -> bool:
    """Whether the breach has a file of the plugin that the event names, or of any if it names
    none."""
    owners = set(map(context.atlas.owner, context.kept.breach)) - {None}
    return context.facts["plugin"] in owners if context.facts["plugin"] else bool(owners)


def in_conflict(context: ProjectContext) -> bool:
    git = context.project.git
    if paths := git.unmerged(context.kept.breach):
        context.details |= {"conflicts": listing(sorted(paths)), "abort": git.way_back()}
    return bool(paths)


def seal_breach(context: ProjectContext) -> None:
    seal, changes = context.project.seal, acceptance.sealable(context.kept.breach)
    acceptance.check(context, changes)
    if changes is not context.kept.breach:
        context.keep(rules_away=True)
    if context.facts["from_history"]:
        _adopt(context, changes)
    else:
        seal.renew(context, changes)
    context.keep(breach={}, incoming=False)


def save_and_restore(context: ProjectContext) -> None:
    expected = context.project.seal.expected(context)
    ceremony.restore(context, {path: expected.get(path) for path in context.kept.breach})


def _adopt(context: ProjectContext, changes: Changes) -> None:
    """Seal other people's changes, and save each sealed version that only the seal still held."""
    project, lost = context.project, {}
    seal, sealed = project.seal, project.seal.files(context)
    with context.judge() as judge:
        judge.commits.versions(judge.commits.head, changes)  # one process for them all
        for path, entry in changes.items():
            old, new = seal.version(sealed.get(path)), seal.version(entry)
            is_dropped = path in sealed and judge.drops(path, old, new)
            if is_dropped and not context.kept.inherited and not judge.is_committed(path, old):
                lost[path] = sealed[path]
            if judge.copies_pending(path, judge.commits.head, new):
                judge.await_commit(path, new)
    seal.adopt(context, changes)
    if lost:
        context.evidence["saved"] = saved = project.vault.keep_displaced(lost)
        context.details["recovery"] = (
            f"What was sealed and never committed is saved: `seedfsm recover {saved} DIR`."
        )


FACTS: dict[str, Callable[[ProjectContext], Value]] = {
    "spec_sound": spec_sound,
    "breached": breached,
    "in_conflict": in_conflict,
    "incoming": lambda context: context.kept.incoming,
}
ACTIONS: dict[str, Callable[[ProjectContext], object]] = {
    "seal": seal_breach,
    "save_and_restore": save_and_restore,
}
SLOW: frozenset[str] = frozenset({"save_and_restore"})  # the resident leaves these to others
