"""Paths and commands that two specs class differently, made up from the specs' own patterns.

These are samples, not a proof: `diff` also lists every pattern and program that was edited.
"""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

import bracex

from seedfsm.check.diff.change import Change, Trial, governing
from seedfsm.coding.declaration import ANCHORS
from seedfsm.coding.disk import Disk
from seedfsm.coding.programs import Program
from seedfsm.coding.surfaces import Atlas, Location, Places
from seedfsm.coding.tables import CodingDocument, tables
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
lazy from seedfsm.coding.shell import analyse  # the shell's grammar is slow to import

MAX_CROSSED = 10_000  # paths made of one pattern's directory and another's file name
_BASES = {anchor: f"/{anchor[1:-1]}" for anchor in ANCHORS} | {"{root}": "/", "{above}": "/"}
_BASES["{project}"] = "/home/project"  # so that a pattern for the home directory can reach it
_PLACES = Places(
    _BASES["{project}"],
    _BASES["{home}"],
    tuple((a, _BASES[a]) for a in ("{store}", "{git}", "{program}", "{config}")),
)


def expanded(patterns: Iterable[str]) -> list[str]:
    """Globs with their braces multiplied out."""
    try:
        return sorted(
            {each for pattern in patterns for each in bracex.iexpand(pattern, keep_escapes=True)}
        )
    except bracex.ExpansionLimitException as error:
        raise InputError(f"a pattern has too many alternatives: {error}") from None


def sampled_inputs(old: Spec, new: Spec) -> Iterator[Trial | Change]:
    yield from _moved_paths(old, new)
    yield from _moved_commands(old, new)


def fallback(permit: str) -> str | None:
    """A surface with no read permit of its own has `read.other`."""
    return "read.other" if permit.startswith("read.") else None


def relocated(old: Spec, new: Spec) -> Iterator[tuple[Location, Location]]:
    """Where each sample lies in either spec. There are none if the two place all paths alike."""
    maps = [
        (list(each.ordered_surfaces().items()), each.layout, each.plugins)
        for each in (tables(old), tables(new))
    ]
    if maps[0] != maps[1]:
        before, after = Atlas(old, _PLACES), Atlas(new, _PLACES)
        yield from ((before.locate(path), after.locate(path)) for path in _sample_paths(old, new))


def _moved_paths(old: Spec, new: Spec) -> Iterator[Trial | Change]:
    """One path for each pair of surfaces that paths moved between, and for the seal."""
    atlases, seen = (Atlas(old, _PLACES), Atlas(new, _PLACES)), set[object]()
    for was, now in relocated(old, new):
        if was.surface != now.surface and (was.surface, now.surface) not in seen:
            seen.add((was.surface, now.surface))
            move = f"{was.path}, moved from {was.surface or 'none'} to {now.surface or 'none'}"
            for group in ("write", "read"):
                events = (
                    governing(old, f"{group}.{was.surface}"),
                    governing(new, f"{group}.{now.surface}"),
                )
                if events[0] != events[1]:
                    yield Trial("path", f"{group} {move}", *events)
        watched = atlases[0].is_sealed(was), atlases[1].is_sealed(now)
        if watched[0] != watched[1] and watched not in seen:
            seen.add(watched)
            before, after = ("watched by the seal" if each else "not watched" for each in watched)
            yield Change("permitted" if watched[0] else "refused", "seal", was.path, before, after)


def _sample_paths(old: Spec, new: Spec) -> list[str]:
    specs = tables(old), tables(new)
    plugins = sorted({path.replace("*", "a") for each in specs for path in each.layout.plugins})
    olds, news = (set(_patterns(each, plugins)) for each in specs)
    paths = {*_matching(pattern, plugins) for _, pattern in olds | news}
    # Where two patterns meet, the order of their surfaces decides. If that order stands, only a
    # meeting with an edited pattern can have another outcome.
    orders = [list(each.ordered_surfaces()) for each in specs]
    before, after = ([name for name in a if name in b] for a, b in (orders, orders[::-1]))
    fresh = {*_matching(p, plugins) for _, p in olds ^ news} if before == after else paths
    crossed = (
        itertools.islice(itertools.product(_parts(folders, 0), _parts(names, 1)), MAX_CROSSED)
        for folders, names in [(fresh, paths), (paths, fresh)]
    )
    others = {posixpath.join(*each) for pairs in crossed for each in pairs} - paths
    return [path for group in (paths, others) for path in sorted(group, key=_plainness)]


def _parts(paths: Iterable[str], place: int) -> list[str]:
    return sorted({posixpath.split(path)[place] for path in paths})


def _patterns(document: CodingDocument, plugins: list[str]) -> Iterator[tuple[str, str]]:
    """Every glob that places a path, each with the role that it has."""
    for name, surface in document.ordered_surfaces().items():
        yield from ((f"{name}.paths", path) for path in surface.paths)
        yield from ((f"{name}.except", path) for path in surface.except_)
    for name, plugin in document.plugins.items():
        inside = [f"{plugin.directory}/*"] if plugin.directory else []
        yield from ((name, f"{{project}}/{p}") for p in (*inside, *plugin.files, *plugin.tests))
    for path in (path for group in document.layout.unwatched.values() for path in group):
        yield from (("unwatched", f"{anchor}/{path}") for anchor in ("{plugin}", "{project}"))
    for tree in document.layout.worktrees:
        yield from (("worktrees", f"{{project}}/{tree}/{path}/*") for path in plugins)


def _matching(pattern: str, plugins: list[str]) -> set[str]:
    anchor, _, rest = pattern.partition("/")
    plugin_bases = [f"{_PLACES.project}/{each}" for each in plugins]
    bases = plugin_bases if anchor == "{plugin}" else [_BASES[anchor]]
    # Such a pattern reaches into the project.
    if anchor in ("{root}", "{home}", "{above}") and rest.startswith("**"):
        bases = [*bases, _PLACES.project, *plugin_bases]
    return {posixpath.join(base, each) for base in bases for each in _instances(rest)}


def _plainness(path: str) -> tuple[bool, int, str]:
    """The first sample is the one shown, and a hook says more to a reader than a file of ours."""
    return "/.seedfsm/" in path, len(path), path


def _instances(pattern: str) -> Iterator[str]:
    for each in expanded([pattern]):
        each = re.sub(r"\[[!^][^]]*\]|\?", "x", each)
        each = re.sub(r"\[(.)[^]]*\]", r"\1", each)
        yield from (re.sub(r"\*+", "x", each.replace("**/", depth)) for depth in ("", "x/"))


def _moved_commands(old: Spec, new: Spec) -> Iterator[Trial | Change]:
    """For each program whose entry changed, a command that is now judged in another way."""
    shells = tables(old).shell, tables(new).shell
    if shells[0] == shells[1]:
        return
    lines = {"": ["some-program a", "$x a", "x=1"]}
    for name in sorted({*shells[0].programs, *shells[1].programs}):
        entries = [shell.program(name) for shell in shells]
        if entries[0] != entries[1]:
            lines[name] = [line for each in entries if each for line in _calls(name, each)]
    for commands in lines.values():
        seen = set[object]()
        for command in commands:
            was, now = (analyse(command, _PLACES.project, s, Disk(), _PLACES.home) for s in shells)
            if was.classes != now.classes and (was.classes, now.classes) not in seen:
                seen.add((was.classes, now.classes))
                gone, come = was.classes - now.classes, now.classes - was.classes
                for a, b in itertools.product(
                    sorted(gone or was.classes), sorted(come or now.classes)
                ):
                    events = governing(old, f"run.{a}"), governing(new, f"run.{b}")
                    yield Trial("command", f"{command}, moved from {a} to {b}", *events)
            unseen = bool(set(was.writes) - set(now.writes))
            if set(was.writes) != set(now.writes) and unseen not in seen:
                seen.add(unseen)
                before, after = _written(was.writes), _written(now.writes)
                yield Change(
                    "permitted" if unseen else "refused", "command", command, before, after
                )


def _written(paths: Iterable[str]) -> str:
    names = ", ".join(posixpath.relpath(path, _PLACES.project) for path in paths)
    return f"writes {names or 'nothing'}"


def _calls(start: str, program: Program) -> Iterator[str]:
    options = [*program.roles, *(key.split()[0] for key in program.when if key.startswith("-"))]
    yield from (f"{start} {option} a b".replace("  ", " ") for option in ["", *options])
    if program.runs:  # it runs another command, or bears on the next
        yield from (f"{start} touch a", f"{start} 'touch a'", f"{start} a && touch b")
    for name, inner in program.subcommands.items():
        yield from _calls(f"{start} {name}", inner)
