"""Loading a spec, with the invariants and the voice that lie beside it."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from seedfsm.errors import InputError
from seedfsm.spec import soundness, sources
from seedfsm.spec.domain import domain_of
from seedfsm.spec.model import Document
from seedfsm.spec.problems import Problem, SpecError, nearest
from seedfsm.spec.resolve import Resolver
from seedfsm.spec.resolved import Spec
from seedfsm.spec.sources import File, Merged, Reader, read_file
from seedfsm.spec.strict import structure, without_unknown_keys
from seedfsm.spec.tools import missing_other
from seedfsm.spec.voice import with_voice

SpecSource = Spec | str | os.PathLike[str]


@frozen
class _Loaded:
    """A spec with the bytes that it came from. Reading them again costs far less than loading."""

    key: object
    files: Mapping[Path, bytes | None]
    spec: Spec

    def is_current(self, read: Reader) -> bool:
        try:
            return all(read(path) == data for path, data in self.files.items())
        except OSError:  # which loading will explain
            return False


_recent = deque[_Loaded](maxlen=16)


def load_spec(
    source: str | os.PathLike[str] = "seed", *, read: Reader = read_file, stored: bool = False
) -> Spec:
    """Load a bundled spec by name, or a TOML file by path. `SpecError` lists all that is wrong.

    `read` supplies the files of a spec that is not on disk, such as one in a git revision.
    `stored` is for rules that a project has sealed: they are in force, so they load even if they
    fail the checks in `soundness.py`, which 0.1.0 did not make.
    """
    key = source, stored, sources.bundled_stamp()
    for recent in tuple(_recent):
        if recent.key == key and recent.is_current(read):
            return recent.spec
    files: dict[Path, bytes | None] = {}
    spec = _load(source, lambda path: files.setdefault(path, read(path)), stored)
    if not spec.voice_problems:  # a voice that could not be read is missing from `files`
        _recent.appendleft(_Loaded(key, files, spec))
    return spec


def _load(source: str | os.PathLike[str], read: Reader, stored: bool) -> Spec:
    file = File(Path(source), read)
    if isinstance(source, str) and source in sources.bundled():
        file = File.find(source, file)
    chain = sources.lineage(file)
    files = [each for each, _ in chain]
    rules, stated = sources.merge_rules(chain), sources.merge_invariants(files)

    domain = domain_of(rules.data, stated.data.get("examples"))
    resolver = Resolver(_document(rules, domain.document), domain)
    spec = resolver.spec(os.fspath(source), rules.data)
    problems = _problems(resolver, spec, stored) or list(_unused(resolver, rules))
    if problems := rules.problems + problems:
        raise SpecError(rules.locate(problems))

    invariants = stated.structure(domain.invariants)
    checked = resolver.invariants(invariants)
    spec = evolve(
        spec, invariants=checked, examples=invariants.examples, invariants_source=stated.data
    )
    if problems := resolver.problems or ([] if stored else list(soundness.of_invariants(spec))):
        raise SpecError(stated.locate(problems))
    if len(files) > 1:
        parent = files[-2].path
        spec = evolve(spec, parent=parent.parent.name if files[-2].is_bundled else str(parent))
    return with_voice(spec, resolver, files)


def as_spec(source: SpecSource) -> Spec:
    if not isinstance(source, Spec | str | os.PathLike):
        raise InputError(f"a spec is a bundled name, a TOML file or a Spec, not {source!r:.60}")
    if isinstance(source, str) and "://" in source:  # not shown, since it may hold a password
        raise InputError("a spec is a bundled name or a TOML file, not a URL")
    return source if isinstance(source, Spec) else load_spec(source)


def spec_from_data(data: Mapping[str, Any], name: str = "spec", *, stored: bool = False) -> Spec:
    """The spec whose `source` is `data`. It has no invariants and no voice."""
    domain = domain_of(data)
    resolver = Resolver(structure(data, domain.document), domain)
    spec = resolver.spec(name, data)
    if problems := _problems(resolver, spec, stored):
        raise SpecError(problems)
    return spec


def _problems(resolver: Resolver, spec: Spec, stored: bool) -> list[Problem]:
    """A spec with unknown names is incomplete, so it is not examined any further."""
    missing = [] if stored else list(missing_other(resolver.document))
    return missing + resolver.problems or ([] if stored else list(soundness.of_rules(spec)))


def _document(rules: Merged, cls: type[Document]) -> Document:
    """Unknown keys are noted and passed over, so that unknown names are reported with them."""
    try:
        return structure(rules.data, cls)
    except SpecError as error:
        rules.problems.extend(error.problems)
    try:
        return structure(without_unknown_keys(rules.data, rules.problems), cls)
    except SpecError:
        raise SpecError(rules.locate(rules.problems)) from None


def _unused(resolver: Resolver, rules: Merged) -> Iterator[Problem]:
    """A misspelt override would define a new name and, in silence, change nothing."""
    document = resolver.document
    tables = [
        ("guards", "", document.guards),
        ("settings", "settings.", document.settings),
        ("data", "data.", document.data),
    ]
    for table, prefix, declared in tables:
        read = [name for name in declared if prefix + name in resolver.used]
        for name in declared:
            if name not in read and not rules.origin((table, name)).is_bundled:
                hint = "".join(f"; the nearest is {each!r}" for each in nearest(name, read))
                yield Problem((table, name), f"nothing reads it{hint}")
