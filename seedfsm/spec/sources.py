"""Finding a spec's TOML files and merging them, remembering which file set each key."""

import functools
import os
import tomllib
from collections.abc import Callable, Iterable
from importlib import resources
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from seedfsm.spec import strict
from seedfsm.spec.problems import Key, Problem, SpecError, unknown

MAX_BYTES = 1_000_000
MAX_DEPTH = 16  # of `extends`
MAX_NESTING = 40
MAX_DOTS = 2000  # on one line, because tomllib takes quadratic time over a dotted key
VOICE, INVARIANTS = "voice.toml", "tests/invariants.toml"

Reader = Callable[[Path], bytes | None]  # a file's bytes, or None if there is no such file

_parse = functools.lru_cache(maxsize=32)(tomllib.loads)  # every spec reads seed's files again


def read_file(path: Path) -> bytes | None:
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def bundled() -> dict[str, Path]:
    """The specs that ship with seedfsm, by name."""
    folder = Path(str(resources.files("seedfsm") / "specs"))
    return {path.parent.name: path for path in sorted(folder.glob("*/spec.toml"))}


def bundled_stamp() -> list[tuple[Path, int]]:
    """A value that changes when an upgrade, or a developer, changes a bundled spec."""
    files = (file for spec in bundled().values() for file in spec.parent.rglob("*.toml"))
    return [(file, file.stat().st_ctime_ns) for file in files]


@frozen
class File:
    path: Path
    read: Reader
    is_bundled: bool = False

    @classmethod
    def find(cls, name: str, near: File) -> File:
        """A bundled spec, or a path taken from the directory of another file."""
        if name in (specs := bundled()):
            return cls(specs[name], read_file, is_bundled=True)
        return near.beside(name)

    def beside(self, name: str) -> File:
        return evolve(self, path=Path(os.path.normpath(self.path.parent / name)))

    def part(self, name: str) -> File:
        """A file to include: a path, or `seed:shell.toml` for one of a bundled spec's."""
        spec, colon, rest = name.partition(":")
        if not colon:
            return self.beside(name)
        if spec not in (specs := bundled()):
            raise self.error(unknown("spec", spec, specs), "include")
        parts = [path.name for path in specs[spec].parent.glob("*.toml")]
        if rest not in parts:
            raise self.error(unknown(f"part of {spec}", rest, parts), "include")
        return File.find(spec, self).beside(rest)

    def error(self, message: str, *key: str) -> SpecError:
        return SpecError([Problem(key, message, str(self.path))])

    def table(self) -> dict[str, Any] | None:
        try:
            data = self.read(self.path)
            if data is None:
                return None
            if len(data) > MAX_BYTES:
                raise self.error(f"is larger than the limit of {MAX_BYTES:,} bytes")
            text = data.decode("utf-8-sig")
            if any(line.count(".") > MAX_DOTS for line in text.split("\n")):
                raise self.error(f"is nested too deeply: a line has over {MAX_DOTS:,} dots")
            table = dict(_parse(text))  # a copy, since `extends` and `include` are taken out
        except UnicodeDecodeError as error:
            raise self.error(f"is not UTF-8 text ({error.reason}); save it as UTF-8") from None
        except (ValueError, OSError, RecursionError) as error:
            raise self.error(str(error)) from None
        if _too_deep(table, MAX_NESTING):
            raise self.error(f"is nested deeper than {MAX_NESTING} levels")
        return table

    def required(self) -> dict[str, Any]:
        if (table := self.table()) is not None:
            return table
        if self.read(self.path / "spec.toml") is not None:
            raise self.error(f"is a directory; name its file, {self.path / 'spec.toml'}")
        hint = "" if self.path.suffix else f", and {unknown('spec', self.path.name, bundled())}"
        raise self.error(f"no such file{hint}")


Layers = list[tuple[File, dict[str, Any]]]  # the oldest first


def _too_deep(value: object, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_too_deep(each, levels - 1) for each in inner)


@frozen
class Merged:
    data: dict[str, Any] = field(factory=dict)
    origins: dict[Key, File] = field(factory=dict)
    problems: list[Problem] = field(factory=list)

    def add(self, file: File, table: dict[str, Any]) -> None:
        """Tables merge key by key, `false` takes an entry away, and all else is replaced."""
        self.origins[()] = file
        self._merge(self.data, table, (), file)

    def _merge(self, base: dict[str, Any], table: dict[str, Any], key: Key, file: File) -> None:
        for name, value in table.items():
            self.origins[*key, name] = file
            # One trigger's rows are replaced whole, even where they are a single table.
            rows = len(key) == 3 and (key[0], key[2]) == ("machines", "on")
            if value is False and isinstance(base.get(name), dict | list | str):
                del base[name]
            elif key == ("settings",) and type(base.get(name, value)) is not type(value):
                # Left to the guards that read it, the blame would fall on the parent's file.
                message = f"expected a value like {base[name]!r:.60}, found {value!r:.60}"
                self.problems.append(Problem((*key, name), message))
            elif isinstance(value, dict) and not rows:
                if not isinstance(base.get(name), dict):
                    base[name] = {}
                self._merge(base[name], value, (*key, name), file)
            else:
                base[name] = value

    def structure[T](self, cls: type[T]) -> T:
        try:
            return strict.structure(self.data, cls)
        except SpecError as error:
            raise SpecError(self.locate(error.problems)) from None

    def locate(self, problems: Iterable[Problem]) -> list[Problem]:
        return [evolve(problem, file=str(self.origin(problem.key).path)) for problem in problems]

    def origin(self, key: Key) -> File:
        return self.origins[key] if key in self.origins else self.origin(key[:-1])


def take_name(table: dict[str, Any], file: File) -> str | None:
    name = table.pop("extends", None)
    if name is not None and not isinstance(name, str):
        raise file.error("expected the name or the path of a spec", "extends")
    return name


def lineage(file: File) -> Layers:
    """A spec file and those that it extends, the oldest first."""
    chain = [(file, file.required())]
    while name := take_name(chain[0][1], chain[0][0]):
        if len(chain) > MAX_DEPTH:
            raise file.error(f"is circular or over {MAX_DEPTH} deep", "extends")
        parent = File.find(name, chain[0][0])
        chain.insert(0, (parent, parent.required()))
    return chain


def _with_parts(file: File, table: dict[str, Any]) -> Layers:
    """The files that a file includes, and then the file itself."""
    names = table.pop("include", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise file.error("expected a list of file names", "include")
    return [*((part, part.required()) for part in map(file.part, names)), (file, table)]


def merge_rules(chain: Layers) -> Merged:
    return merge([layer for file, table in chain for layer in _with_parts(file, table)])


def with_side_file(layers: Layers, spec: File, name: str, depth: int = 0) -> Layers:
    """A spec's invariants or voice, over its parent's or over those that its `extends` pins."""
    side = spec.beside(name)
    if any(side == file for file, _ in layers) or (table := side.table()) is None:
        return layers
    if pinned := take_name(table, side):
        if depth > MAX_DEPTH:
            raise side.error(f"is circular or over {MAX_DEPTH} deep", "extends")
        layers = []
        for file, _ in lineage(File.find(pinned, side)):
            layers = with_side_file(layers, file, name, depth + 1)
    return [*layers, *_with_parts(side, table)]


def merge(layers: Layers) -> Merged:
    merged = Merged()
    for file, table in layers:
        merged.add(file, table)
    return merged


def merge_invariants(files: Iterable[File]) -> Merged:
    layers: Layers = []
    for file in files:
        layers = with_side_file(layers, file, INVARIANTS)
    return merge(layers)
