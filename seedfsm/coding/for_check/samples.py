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
from seedfsm.coding.surfaces import Atlas, Places
from seedfsm.coding.tables import tables
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
lazy from seedfsm.coding.shell import analyse  # the shell's grammar is slow to import

MAX_CROSSED = 10_000  # paths made of one pattern's directory and another's file name
_BASES = {anchor: f"/{anchor[1:-1]}" for anchor in ANCHORS} | {"{root}": "/", "{above}": "/"}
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


def _moved_paths(old: Spec, new: Spec) -> Iterator[Trial | Change]:
    """One path for each pair of surfaces that paths moved between, and for the seal."""
    maps = [
        (list(each.ordered_surfaces().items()), each.layout, each.plugins)
        for each in (tables(old), tables(new))
    ]
    if maps[0] == maps[1]:
        return
    atlases, seen = (Atlas(old, _PLACES), Atlas(new, _PLACES)), set[object]()
    for path in _sample_paths(old, new):
        was, now = (atlas.locate(path) for atlas in atlases)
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


def _sample_paths(*specs: Spec) -> list[str]:
    layouts = [tables(spec).layout for spec in specs]
    plugins = sorted({path.replace("*", "a") for each in layouts for path in each.plugins})
    patterns = [
        path
        for spec in specs
        for each in tables(spec).ordered_surfaces().values()
        for path in (*each.paths, *each.except_)
    ]
    for plugin in (each for spec in specs for each in tables(spec).plugins.values()):
        inside = [f"{plugin.directory}/*"] if plugin.directory else []
        patterns += [f"{{project}}/{path}" for path in (*inside, *plugin.files, *plugin.tests)]
    for layout in layouts:
        unwatched = [path for group in layout.unwatched.values() for path in group]
        patterns += [
            f"{anchor}/{path}" for path in unwatched for anchor in ("{plugin}", "{project}")
        ]
        patterns += [
            f"{{project}}/{tree}/{path}/*" for tree in layout.worktrees for path in plugins
        ]
    paths = set()
    plugin_bases = [f"{_PLACES.project}/{p}" for p in plugins]
    for pattern in patterns:
        anchor, _, rest = pattern.partition("/")
        bases = plugin_bases if anchor == "{plugin}" else [_BASES[anchor]]
        if anchor in ("{root}", "{home}") and rest.startswith("**"):  # it reaches into the project
            bases = [*bases, _PLACES.project, *plugin_bases]
        paths |= {posixpath.join(base, each) for base in bases for each in _instances(rest)}
    # Where two patterns meet, the order of their surfaces decides.
    folders, names = (sorted({posixpath.split(path)[part] for path in paths}) for part in (0, 1))
    crossed = itertools.islice(itertools.product(folders, names), MAX_CROSSED)
    others = {posixpath.join(*each) for each in crossed} - paths
    return [path for group in (paths, others) for path in sorted(group, key=lambda p: (len(p), p))]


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
