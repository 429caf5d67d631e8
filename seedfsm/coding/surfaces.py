"""From a path to its surface and its plugin."""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve, field, frozen

from seedfsm.coding import globs
from seedfsm.coding.disk import Disk
from seedfsm.coding.globs import roots_of_globs
from seedfsm.coding.tables import CodingDocument, Plugin, Surface, tables
from seedfsm.spec.resolved import Spec

_REMEMBERED = 5_000  # paths; a resident holds about 300 bytes for each

type _Address = tuple[str, str]  # an anchor, and a path from it
type _Anchored = Mapping[str, tuple[str, ...]]  # globs by their anchor


@frozen
class Places:
    """Where the anchors of surface patterns point: absolute paths, with no links in them."""

    project: str = "/project"
    home: str = "/home"
    others: tuple[tuple[str, str], ...] = ()  # such as ("{store}", "/project/.git/seedfsm")
    ignore_case: bool = False
    worktrees: tuple[str, ...] = ()  # where the project lies in each of the other worktrees


@frozen
class Location:
    """`front_matter` is where a write lies if it changes a guarded key of this file."""

    path: str  # from the project if it lies inside, else absolute
    surface: str | None
    plugin: str | None = None
    inner: str | None = None  # from the plugin's directory if it lies there, else from the project
    front_matter: Location | None = None


@frozen(eq=False)
class Atlas:
    """A spec's plugins and surfaces, laid over one project."""

    spec: Spec
    places: Places = Places()
    _located: dict[str, Location] = field(factory=dict, init=False)

    def matches(self, patterns: tuple[str, ...], path: str) -> bool:
        return globs.matches(patterns, path, self.places.ignore_case)

    # Paths

    def readings(self, path: str, disk: Disk) -> list[Location]:
        """Every place that a write to an absolute path touches: its target, and a link itself."""
        parent, name = posixpath.split(path)
        paths = [disk.resolve(path), posixpath.normpath(posixpath.join(disk.resolve(parent), name))]
        if ".." not in path.split("/"):
            written = "/" + posixpath.normpath(path).lstrip("/")
            relative = self._under(written, self.places.project)
            is_known = relative and f"{self.places.project}/{self.real(relative)}" in paths
            paths += [] if is_known else [written]
        return [self.locate(each) for each in dict.fromkeys(paths)]

    def locate(self, path: str) -> Location:
        """Where a normalised path lies. A relative one is taken from the project."""
        if (location := self._located.get(path)) is None:
            if len(self._located) > _REMEMBERED:
                self._located.clear()
            location = self._located[path] = self._locate(posixpath.join(self.places.project, path))
        return location

    def guarded(self, path: str) -> Location:
        """The location by which a change to the guarded part of a file is judged."""
        location = self.locate(path)
        return location.front_matter or location

    def real(self, path: str) -> str:
        """A path of the project, with the links that the spec lists followed."""
        for link, target in self._tables.layout.links.items():
            if (rest := self._under(path, link)) is not None:
                path = posixpath.join(target, rest).rstrip("/")
        return path

    def settings_name(self, path: str) -> str | None:
        """The name under which a harness loads this file as its settings, if it does."""
        return self._settings.get(path)

    def is_guarded(self, path: str) -> bool:
        """Whether the seal holds a file of the project, provided that it is watched."""
        return (
            self._traits(self.guarded(path)).sealed
            or path in self._settings
            or path in self._tables.layout.links
        )

    def is_unwatched(self, path: str) -> bool:
        """A directory's path ends in a slash."""
        groups = self._tables.layout.unwatched.values()
        return any(self.matches(patterns, path) for patterns in groups)

    def is_sealed(self, location: Location) -> bool:
        return self._traits(location).sealed and not self.is_unwatched(location.path)

    def is_private(self, location: Location) -> bool:
        return self._traits(location).private

    def is_test(self, location: Location) -> bool:
        return self._traits(location).is_test

    # Plugins

    def owner(self, path: str) -> str | None:
        return self.guarded(path).plugin

    def files_of[T](self, plugin: str, files: Mapping[str, T]) -> dict[str, T]:
        return {path: entry for path, entry in files.items() if self.owner(path) == plugin}

    def declared(self, plugin: str) -> Plugin:
        """What `[plugins]` says of a plugin, which is nothing for most that the layout places."""
        return self._tables.plugins.get(plugin) or Plugin()

    def directory(self, plugin: str) -> str | None:
        """A plugin's directory, which need not exist. One that is only some files has none."""
        if plugin in ("", ".", "..") or "/" in plugin or "\0" in plugin:
            return None
        declared = self.declared(plugin)
        for path, name in self._folders:
            if name == plugin and "*" not in name:
                return self.real(path)
            if "*" in name:
                before, _, after = map(re.escape, name.partition("*"))
                # A directory whose plain name is taken goes by its path, as in `plugins:hooks`.
                alias = re.escape(path[:-1].replace("/", ":"))
                found = re.fullmatch(f"{alias}(.+)|{before}(.+){after}", plugin)
                if found and (folder := found[1] or found[2]) not in (".", ".."):
                    is_elsewhere = declared.files or declared.front_matter
                    return None if is_elsewhere else self.real(path[:-1] + folder)
        return None

    def roots(self, plugin: str) -> list[str]:
        """The files and directories that hold all of a plugin. None, if the name is no plugin's."""
        directory = self.directory(plugin)
        paths = [*filter(None, [directory]), *self._glob_roots.get(plugin, ())]
        links = [p for p in self._tables.layout.links if self.owner(p) == plugin]
        return sorted({*self._outermost(paths), *links})

    def guarded_roots(self) -> list[str]:
        """The files and directories that hold all that the seal watches."""
        return self._guarded_roots

    def is_named(self, path: str) -> bool:
        """Whether the spec names this very file or directory, and not just a glob that takes it."""
        return path in self._named

    @functools.cached_property
    def _tables(self) -> CodingDocument:
        return tables(self.spec)

    @functools.cached_property
    def _folders(self) -> list[tuple[str, str]]:
        """Each directory or `directory/*` with its name, the most particular name first."""
        plugins = self._tables.plugins.items()
        own = [(plugin.directory, name) for name, plugin in plugins if plugin.directory]
        taken = {name for _, name in own}
        listed = [
            (path, path.replace("/", ":") if name in taken else name)
            for path, name in self._tables.layout.plugins.items()
        ]
        return own + sorted(listed, key=lambda item: ("*" in item[1], -len(item[1])))

    @functools.cached_property
    def _glob_roots(self) -> dict[str, list[str]]:
        return {
            name: roots_of_globs((*plugin.files, *plugin.front_matter, *plugin.tests))
            for name, plugin in self._tables.plugins.items()
        }

    @functools.cached_property
    def _named(self) -> set[str]:
        folders = [path.removesuffix("/*") for path, _ in self._folders]
        roots = [root for roots in self._glob_roots.values() for root in roots]
        paths = [*folders, *roots, *self._tables.harness_settings]
        links = self._tables.layout.links
        return {*paths, *map(self.real, paths), *links, *links.values()}

    @functools.cached_property
    def _guarded_roots(self) -> list[str]:
        return sorted({*self._outermost(self._named), *self._tables.layout.links})

    @functools.cached_property
    def _external(self) -> list[str]:
        paths = self._tables.layout.external
        return [self.places.home + path[1:] if path.startswith("~/") else path for path in paths]

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        return {self.real(name): name for name in self._tables.harness_settings}

    @functools.cached_property
    def _anchored(self) -> list[tuple[str, Surface, _Anchored, _Anchored]]:
        return [
            (name, surface, _by_anchor(surface.paths), _by_anchor(surface.except_))
            for name, surface in self._tables.ordered_surfaces().items()
        ]

    def _outermost(self, paths: Iterable[str]) -> list[str]:
        real = set(map(self.real, paths))
        real |= {
            target
            for link, target in self._tables.layout.links.items()
            if any(self._under(link, path) for path in real)
        }
        return sorted(p for p in real if not any(self._under(p, other) for other in real))

    def _traits(self, location: Location) -> Surface:
        """What `in_worktree` names is a permit, and need not be a surface."""
        return self._tables.surfaces.get(location.surface or "") or Surface(())

    def _under(self, path: str, base: str) -> str | None:
        base = base.rstrip("/")
        start, rest = path[: len(base)], path[len(base) :]
        same = start == base or (self.places.ignore_case and start.lower() == base.lower())
        return rest[1:] if same and rest[:1] in ("", "/") else None

    def _locate(self, path: str) -> Location:
        places = self.places
        anchors = [("{root}", "/"), ("{home}", places.home), *places.others]
        anchors += (("{above}", parent) for parent in _parents(places.project))
        anchors += (("{links}", each) for each in self._external)
        addresses = [
            (a, rest) for a, base in anchors if (rest := self._under(path, base)) is not None
        ]
        copies = sorted((places.project, *places.worktrees), key=len, reverse=True)
        rests = (self._under(path, root) for root in copies)
        inside = next((rest for rest in rests if rest is not None), None)
        if inside is None:
            return Location(path, self._surface(addresses))
        relative = self._under(path, places.project)
        location = self._in_project(self._in_worktree(inside) or inside, addresses)
        if location.path == relative:
            return location
        return self._as_copy(location, path if relative is None else relative)

    def _in_project(self, path: str, addresses: list[_Address]) -> Location:
        names = list(self._names(path))
        plugin, inner = next(filter(None, map(self._in_directory, names)), (None, None))
        lister, tester = self._claimed("files", names), self._claimed("tests", names)
        if plugin is None and (plugin := lister or tester):
            inner = path
        # A file that is listed by name is code, even if it is called `test-on-save.sh`.
        is_test = False if lister and self.is_named(path) else tester is not None or None
        own = [("{project}", name) for name in names] if inner is None else [("{plugin}", inner)]
        if path in self._tables.layout.links and not inner:
            plugin, inner, own = None, None, [*own, ("{links}", path)]
        if path in self._settings:
            own.append(("{project}", self._settings[path]))
        surface = self._surface([*addresses, *own], is_test)
        location = Location(path, surface, plugin, inner)

        table, keeper = self._tables.front_matter, self._claimed("front_matter", names)
        has_keys = keeper or (inner and self.matches(table.paths, inner))
        if has_keys and table.surface and not self._traits(location).sealed:
            guarded = Location(path, table.surface, plugin or keeper, inner or path)
            return evolve(location, front_matter=guarded)
        return location

    def _as_copy(self, location: Location, path: str) -> Location:
        """The same place in a worktree."""
        keys = location.front_matter
        return evolve(
            location,
            path=path,
            surface=self._traits(location).in_worktree or location.surface,
            front_matter=keys and self._as_copy(keys, path),
        )

    def _names(self, path: str) -> Iterator[str]:
        """The path, and each other by which a link leads to it."""
        names = [path]
        for link, target in reversed(list(self._tables.layout.links.items())):
            rests = [self._under(name, target) for name in names]
            names += [posixpath.join(link, r).rstrip("/") for r in rests if r is not None]
        return iter(names)

    def _in_worktree(self, path: str) -> str | None:
        for folder in self._tables.layout.worktrees:
            if inside := (self._under(path, folder.removesuffix("/*")) or "").partition("/")[2]:
                return self._in_worktree(inside) or inside
        return None

    def _in_directory(self, path: str) -> tuple[str, str] | None:
        for folder, name in sorted(self._folders, key=lambda item: -len(item[0])):
            if (rest := self._under(path, folder.removesuffix("/*"))) is None:
                continue
            if not folder.endswith("/*"):
                return name, rest
            child, _, inner = rest.partition("/")
            if inner:
                name, own = name.replace("*", child), folder[:-1] + child
                is_free = self.directory(name) == self.real(own)
                return (name if is_free else own.replace("/", ":")), inner
        return None

    def _claimed(self, part: str, names: list[str]) -> str | None:
        """The plugin that lists a file. A project's own come last in the table, and win."""
        for name, plugin in reversed(list(self._tables.plugins.items())):
            patterns = getattr(plugin, part)
            if patterns and any(self.matches(patterns, each) for each in names):
                return name
        return None

    def _surface(self, addresses: list[_Address], is_test: bool | None = None) -> str | None:
        """`is_test` is what `[plugins]` says of the file. None leaves that to the surfaces."""

        def takes(anchored: _Anchored) -> bool:
            return any(a in anchored and self.matches(anchored[a], rest) for a, rest in addresses)

        for name, surface, paths, excepted in self._anchored:
            is_taken = is_test if surface.is_test and is_test is not None else takes(paths)
            if is_taken and not takes(excepted):
                return name
        return None


def _by_anchor(paths: Iterable[str]) -> _Anchored:
    split: dict[str, tuple[str, ...]] = {}
    for anchor, _, pattern in (path.partition("/") for path in paths):
        split[anchor] = (*split.get(anchor, ()), pattern)
    return split


def _parents(path: str) -> Iterator[str]:
    while path != (path := posixpath.dirname(path)):
        yield path
