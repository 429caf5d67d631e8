"""What is guarded in a project and how a change to it lands, as `init` and `doctor` tell it."""

import os
from collections.abc import Iterator, Mapping

from attrs import frozen

from seedfsm.coding import suite
from seedfsm.coding.discovery import discover
from seedfsm.coding.git import Git
from seedfsm.coding.scan import Scanner
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import Files
from seedfsm.coding.watch import Watch
from seedfsm.core.text import counted, one_line


@frozen
class Guarded:
    """`runs` are the commands that test it; with none, a change lands by review."""

    name: str
    paths: tuple[str, ...]
    tests: tuple[str, ...]
    runs: tuple[suite.Invocation, ...]


@frozen
class Gap:
    """Something that keeps the rules from working as the operator expects."""

    topic: str
    message: str
    repair: str


def plugins(atlas: Atlas, git: Git, sealed: Files) -> list[Guarded]:
    """Each plugin that has a guarded file."""
    files = Watch(Scanner(git.root), git).guarded(atlas, sealed)
    found = []
    for name in sorted({atlas.owner(path) or "" for path in files} - {""}):
        own, directory = atlas.files_of(name, files), atlas.directory(name)
        loose = [p for p in own if not (directory and p.startswith(directory + "/"))]
        code = [path for path in loose if not atlas.is_test(atlas.locate(path))]
        keys = [path for path in code if atlas.locate(path).front_matter]
        paths = [f"{directory}/"] if len(loose) < len(own) else []
        paths += [f"the front matter of {counted(len(keys), 'file')}"] if keys else []
        paths += [path for path in code if path not in keys]
        runs = suite.invocations(atlas, name, files, git.root)
        tests = suite.runnable(atlas, name, files)
        found.append(Guarded(name, tuple(paths), tuple(tests), tuple(runs)))
    return found


def gaps(atlas: Atlas, git: Git, sealed: Files, environ: Mapping[str, str]) -> Iterator[Gap]:
    """`environ` is the one in which tests run."""
    found = discover(atlas, git)
    for path, why in found.unguarded.items():
        message = f"{one_line(path)} is not guarded, though {one_line(why)}."
        yield Gap("unguarded", message, "Run `seedfsm init` again.")
    for path in atlas.guarded_roots():
        target = os.path.realpath(git.root / path)
        if os.path.exists(target) and not target.startswith(f"{git.root}/"):
            message = f"{one_line(path)} leads out of the project, so the seal cannot watch it."
            yield Gap("links", message, "Move its target into the project, and run `seedfsm init`.")

    runs = {"the project": [suite.Invocation(c) for c in [suite.project_words(atlas)] if c]}
    if any(tables(atlas.spec).suite.kinds().values()):
        runs |= {each.name: list(each.runs) for each in plugins(atlas, git, sealed)}
    for name, invocations in runs.items():
        problems = (suite.cannot_start(each, git.root, environ) for each in invocations)
        for problem in dict.fromkeys(filter(None, problems)):
            message = f"The tests of {one_line(name)} cannot start: {problem}."
            yield Gap("tests", message, "Install it, or give another command in the spec.")
