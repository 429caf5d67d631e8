"""The coding domain's sentences and tables, for the diagrams and the review page."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import bracex
from attrs import evolve

from seedfsm.coding import tables as coding
from seedfsm.coding.for_check.samples import relocated
from seedfsm.coding.programs import Program
from seedfsm.coding.surfaces import Atlas
from seedfsm.core.state import Record
from seedfsm.core.text import listing
from seedfsm.render.conditions import FALSE, requirement
from seedfsm.render.domain import Chapter, Deed, Phrases
from seedfsm.render.formats import Table, tabled
from seedfsm.render.prose import series, spaced
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec

PERMIT_TABLES = {"write": ("writes", "What may be written", "surface")}
PHRASES: Phrases = {
    "session == lock.holder": ("this session holds the lock", "another session holds the lock"),
    "plugin == lock.plugin": ("it is in the opened plugin", "it is outside the opened plugin"),
    "plugin == none": ("it is in no plugin", "it concerns a plugin"),
    "file == lock.test": ("the file is the opened test", "the file is not the opened test"),
    "is_test": ("the file is a test", "the file is no test"),
    "plugin_exists": ("the plugin exists", "the plugin is new"),
    "has_tests": ("the plugin has tests", "the plugin has no tests"),
    "changed": ("the plugin was changed", "the plugin is unchanged"),
    "spec_sound": ("the spec on disk is sound", "the spec on disk is unsound"),
    "from_operator": ("the operator made the change", "the operator did not make the change"),
    "from_history": ("the change came with git history", "the change did not come with history"),
    "incoming": (
        "restoring would undo someone else's commit",
        "restoring would undo nobody else's commit",
    ),
    "breached": (
        "the breach concerns the plugin (any, if none is named)",
        "the breach does not concern the plugin",
    ),
    "is_mapped": ("the spec says what the tool does", "the spec does not say what the tool does"),
    "has_diff": ("the change can be shown", "the change cannot be shown"),
}
NOUNS = {
    "words": "the length in words of the plugin's history",
    "drift": "the number of the plugin's commits since its history was updated",
}

# A reviewer asks about these whether or not the spec guards them.
_EXPECTED = {".claude/hooks/": "hook.sh", ".seedfsm/": "spec.toml", ".claude/settings.json": ""}
_ANCHORS = {
    "{plugin}": "In each plugin",
    "{project}": "In the project",
    "{store}": "In seedfsm's store",
    "{git}": "In git's directory",
    "{program}": "In seedfsm's installation",
    "{config}": "In a harness's configuration",
    "{above}": "In a directory above the project",
    "{links}": "In a link to a guarded path",
    "{home}": "In the home directory",
    "{root}": "Anywhere",
}
_FILES = {
    "other": "any other file",
    "test": "a plugin's tests",
    "project": "the project's files",
    "outside": "files outside the project",
}
_SESSIONS = {
    "session.end": "End a session",
    "session.drop_hooks": "Take seedfsm's hooks out of the settings",
}
_NAMED = 3  # paths in a title
_Kind = tuple[str, tuple[str, ...]]  # a surface, and the families to which the plugin belongs


def chapters(spec: Spec) -> Iterator[Chapter]:
    document, atlas = coding.tables(spec), Atlas(spec)
    seed = load_spec("seed")
    writes = [*_strays(spec, seed), *_writes(atlas, seed)]
    unwatched = tuple(each for group in document.layout.unwatched.values() for each in group)
    yield Chapter(
        "Its own hooks and rules",
        "These files decide what the agent may do. A plugin is a set of them that is guarded and "
        "tested as one. seedfsm keeps a record of their content, the seal, and so notices a change "
        "that got past the rules. Such a change is a breach. "
        + (lock.table.description if (lock := spec.machines.get("lock")) else ""),
        tuple(each for each in writes if each.guarded),
        {
            "Guarded keys of front matter": document.front_matter.keys,
            "Not watched, unless git tracks them": unwatched,
        },
    )
    reads = (
        Deed(f"Read {_files(name)}", f"read.{name}", covers=_paths(spec, name))
        for name in document.permits.get("read", ())
    )
    yield Chapter(
        "Other files",
        "A file belongs to the first of these kinds, or of those above, whose paths match it. "
        f"The order is: {', '.join(document.ordered_surfaces())}.",
        (*(each for each in writes if not each.guarded), *reads),
    )
    yield _commands(spec)
    sessions = (Deed(title, event) for event, title in _SESSIONS.items() if event in spec.events)
    yield Chapter("Sessions", "", tuple(sessions))


def _strays(spec: Spec, seed: Spec) -> Iterator[Deed]:
    """Files that `seed` keeps from the agent, and that this spec takes for an unguarded kind.

    The spec cannot be asked what its plugins' code is, since its author may have redefined that.
    """
    usual, own = coding.tables(seed), coding.tables(spec)
    strays: dict[str, dict[str, None]] = defaultdict(dict)
    with_own_plugins = evolve(spec, document=evolve(own, surfaces=usual.surfaces))
    is_same = (own.plugins, own.layout) == (usual.plugins, usual.layout)
    before, after = _guarded_surfaces(seed), _guarded_surfaces(spec)
    for was, now in (
        *relocated(seed, spec),
        *(() if is_same else relocated(with_own_plugins, spec)),
    ):
        if was.surface in before and now.surface not in after:
            strays[str(now.surface)][now.path] = None
    for name, paths in strays.items():
        first, *others = paths
        facts = {fact: value for fact, value in _facts(spec, name).items() if fact != "plugin"}
        covers = {f"They count as {_files(name)}. Further examples": tuple(others[:_NAMED])}
        yield Deed(f"Change files such as {first}", f"write.{name}", facts, covers, True)


def _guarded_surfaces(spec: Spec) -> set[str]:
    """Those that are sealed, private or never written. Each of them has a deed already."""
    return {
        name
        for name, surface in coding.tables(spec).surfaces.items()
        if surface.sealed
        or surface.private
        or ((event := spec.events.get(f"write.{name}")) and requirement(spec, event) == FALSE)
    }


def _writes(atlas: Atlas, seed: Spec) -> Iterator[Deed]:
    spec, surfaces = atlas.spec, coding.tables(atlas.spec).surfaces
    guarded: dict[_Kind, list[str]] = defaultdict(list)
    for shown, path in _guarded_paths(spec, seed).items():
        location = atlas.guarded(path)
        directory = location.plugin and atlas.directory(location.plugin)
        families = coding.tables(spec).layout.families.items()
        own = tuple(name for name, globs in families if atlas.matches(globs, directory or ""))
        guarded[str(location.surface), own].append(shown)
    for (name, own), paths in guarded.items():
        facts = {**_facts(spec, name), **dict.fromkeys(own, True)}
        covers = {"The places": tuple(paths) if len(paths) > _NAMED else (), **_paths(spec, name)}
        is_partial = name in surfaces and surfaces[name].sealed and bool(_exceptions(spec, name))
        title = f"Change {listing(paths, _NAMED)}"
        yield Deed(title, f"write.{name}", facts, covers, True, is_partial)
    for name in coding.tables(spec).permits.get("write", ()):
        if all(name != surface for surface, _ in guarded):
            sealed = name in surfaces and (surfaces[name].sealed or surfaces[name].private)
            title = f"Write {_files(name)}"
            yield Deed(title, f"write.{name}", _facts(spec, name), _paths(spec, name), sealed)


def _guarded_paths(spec: Spec, seed: Spec) -> dict[str, str]:
    """What the agent should not change unasked, each with the path of a file that stands for it.

    The project's own plugins come first, since a title names only a few.
    """
    document, usual = coding.tables(spec), coding.tables(seed).plugins
    paths = _listed(each for name, each in document.plugins.items() if name not in usual)
    paths |= {shown: shown + file for shown, file in _EXPECTED.items()}
    for folder in document.layout.plugins:
        paths.setdefault(f"{folder}/", f"{folder.replace('*', 'any')}/hook.sh")
    paths |= _listed(document.plugins.values())
    return paths | {path: path for path in document.harness_settings}


def _listed(plugins: Iterable[coding.Plugin]) -> dict[str, str]:
    paths = {}
    for plugin in plugins:
        if plugin.directory:
            paths[f"{plugin.directory}/"] = f"{plugin.directory}/hook.sh"
        paths |= {glob: _example(glob) for glob in plugin.files}
        paths |= {f"the front matter of {glob}": _example(glob) for glob in plugin.front_matter}
    return paths


def _example(glob: str) -> str:
    return next(iter(bracex.iexpand(glob))).replace("**", "*").replace("*", "any")


def _facts(spec: Spec, name: str) -> Record:
    """The facts that all files of a surface share, outside any family."""
    document = coding.tables(spec)
    if (surface := document.surfaces.get(name)) is None:
        return {}
    facts: Record = {"is_test": surface.is_test, **dict.fromkeys(document.layout.families, False)}
    if not any(path.startswith("{plugin}") for path in surface.paths):
        facts = {**facts, "plugin": None}
    return {fact: value for fact, value in facts.items() if fact in spec.facts}


def _files(name: str) -> str:
    return _FILES.get(name, f"“{spaced(name)}” files")


def _paths(spec: Spec, name: str) -> Mapping[str, tuple[str, ...]]:
    document = coding.tables(spec)
    paths: dict[str, tuple[str, ...]] = defaultdict(tuple)
    surface = document.surfaces.get(name, coding.Surface(()))
    is_whole = surface.sealed and "{plugin}/**" in surface.paths
    if is_whole and (excepted := _exceptions(spec, name)):
        paths["In each plugin, every file except"] = excepted
    for lead, globs in [("{}", surface.paths), ("{}, except", surface.except_)]:
        for anchor, _, pattern in (glob.partition("/") for glob in globs):
            if not (is_whole and excepted and anchor == "{plugin}"):
                paths[lead.format(_ANCHORS.get(anchor, anchor))] += (
                    "every file of no earlier kind" if pattern == "**" else pattern,
                )
    if copied := [each for each, its in document.surfaces.items() if its.in_worktree == name]:
        paths[f"Copies of {series(copied)} files in"] = document.layout.worktrees
    return paths


def _exceptions(spec: Spec, name: str) -> tuple[str, ...]:
    """The patterns that take files of a plugin from a surface: its `except`, and earlier ones."""
    surfaces = coding.tables(spec).ordered_surfaces()
    earlier = list(surfaces.values())[: list(surfaces).index(name)]
    globs = (*surfaces[name].except_, *(glob for each in earlier for glob in each.paths))
    return tuple(
        dict.fromkeys(
            pattern
            for anchor, _, pattern in (glob.partition("/") for glob in globs)
            if anchor == "{plugin}"
            or (anchor in ("{root}", "{home}", "{above}") and pattern.startswith("**"))
        )
    )


def _commands(spec: Spec) -> Chapter:
    document = coding.tables(spec)
    shell, classes = document.shell, defaultdict(list)
    # The table also holds variables, and the names of our own modules for `python -m`.
    names = (name for name in shell.programs if not name.startswith(("$", "seedfsm.")))
    programs = {name: program for name in names if (program := shell.program(name))}
    for name, program in programs.items():
        for command, kind in _classes(name, program):
            classes[kind].append(command)
    remarks = {shell.unknown: "any program that is not listed", shell.opaque: "unreadable commands"}
    deeds = (
        Deed(
            f"Run “{spaced(name)}” commands"
            + (f", and {remarks[name]}" if name in remarks else ""),
            f"run.{name}",
            covers={"Programs": tuple(classes[name])},
        )
        for name in document.permits.get("run", ())
    )
    writers = tuple(
        name for name, program in programs.items() if any(map(_names_a_write, program.entries()))
    )
    return Chapter(
        "Commands",
        "A shell command is read before it runs. Each program in it must be allowed, and so must "
        "each write that can be told from its text.",
        tuple(deeds),
        {"Programs whose writes are judged beforehand": writers},
    )


def _names_a_write(entry: Program) -> bool:
    by_option = not {"writes", "file", "target"}.isdisjoint(entry.options.values())
    return by_option or bool(entry.file) or entry.writes not in (None, "none")


def _classes(command: str, program: Program) -> Iterator[tuple[str, str]]:
    if program.kind:
        yield command, program.kind
    for name, inner in program.subcommands.items():
        yield from _classes(f"{command} {name}", inner)
    for condition, inner in program.when.items():
        yield from _classes(f"{command} ({condition})", inner)


def tables(spec: Spec) -> Iterator[Table]:
    document = coding.tables(spec)
    yield tabled(
        "surfaces",
        "Surfaces",
        "The kinds of file. The first that matches a path decides.",
        ["surface", "sealed", "paths", "except"],
        (
            [name, "yes" if each.sealed else "no", " ".join(each.paths), " ".join(each.except_)]
            for name, each in document.ordered_surfaces().items()
        ),
    )
    placed = ([name, f"{folder}/", "", "", ""] for folder, name in document.layout.plugins.items())
    listed = (
        [
            name,
            " ".join([f"{each.directory}/"] * bool(each.directory) + list(each.files)),
            *map(" ".join, (each.front_matter, each.tests, each.command)),
        ]
        for name, each in document.plugins.items()
    )
    columns = ["plugin", "files", "front matter of", "further tests", "test command"]
    yield tabled("plugins", "Plugins", "", columns, [*placed, *listed])


def unproved(spec: Spec) -> Iterator[str]:
    yield (
        "Which kind a path or a command is taken for. The spec's examples test some; the proof "
        "begins once that is known."
    )
    yield (
        "What a program writes once it runs. A change to a sealed file is noticed afterwards, and "
        "not prevented. seedfsm is no sandbox."
    )
    yield "That the tests which decide whether a change lands are good ones."
