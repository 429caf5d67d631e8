"""From a path to its surface and its plugin."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from attrs import field, frozen
from wcmatch import glob

from seedfsm.coding.disk import Disk
from seedfsm.coding.tables import Surface, tables
from seedfsm.spec.resolved import Spec

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX


def matcher(patterns: Iterable[str], ignore_case: bool = False) -> re.Pattern[str]:
    """One expression for several globs; use `fullmatch`."""
    flags = _FLAGS | (glob.IGNORECASE if ignore_case else 0)
    return re.compile("|".join(glob.translate(list(patterns), flags=flags)[0]) or "(?!)")


@frozen
class Places:
    """Where the anchors of surface patterns point: absolute paths, with no links in them."""

    project: str = "/project"
    home: str = "/home"
    others: tuple[tuple[str, str], ...] = ()  # such as ("{store}", "/project/.git/seedfsm")
    ignore_case: bool = False


@frozen
class Location:
    path: str  # from the project if it lies inside, else absolute
    surface: str | None
    plugin: str | None = None
    inner: str | None = None  # from the plugin's directory


@frozen(eq=False)
class Atlas:
    """A spec's layout and surfaces, laid over one project."""

    spec: Spec
    places: Places = Places()
    _matchers: dict[tuple[str, ...], re.Pattern[str]] = field(factory=dict, init=False)
    _anchored: Mapping[str, Mapping[str, tuple[str, ...]]] = field(init=False)

    @_anchored.default
    def _split_anchors(self) -> Mapping[str, Mapping[str, tuple[str, ...]]]:
        split: dict[str, dict[str, tuple[str, ...]]] = {
            name: {} for name in tables(self.spec).ordered_surfaces()
        }
        for name, surface in tables(self.spec).ordered_surfaces().items():
            for anchor, _, pattern in (path.partition("/") for path in surface.paths):
                split[name][anchor] = (*split[name].get(anchor, ()), pattern)
        return split

    def matches(self, patterns: tuple[str, ...], path: str) -> bool:
        if patterns not in self._matchers:
            self._matchers[patterns] = matcher(patterns, self.places.ignore_case)
        return self._matchers[patterns].fullmatch(path) is not None

    def readings(self, path: str, disk: Disk) -> list[Location]:
        """Every place that a write to an absolute path touches: its target, and a link itself."""
        parent, name = posixpath.split(path)
        paths = [disk.resolve(path), posixpath.normpath(posixpath.join(disk.resolve(parent), name))]
        if ".." not in path.split("/"):
            paths.append("/" + posixpath.normpath(path).lstrip("/"))
        return [self.locate(each) for each in dict.fromkeys(paths)]

    def locate(self, path: str) -> Location:
        """Where a normalised path lies. A relative one is taken from the project."""
        path = posixpath.join(self.places.project, path)
        anchors = [("{root}", "/"), ("{home}", self.places.home), *self.places.others]
        addresses = [
            (a, rest) for a, base in anchors if (rest := self._under(path, base)) is not None
        ]
        relative = self._under(path, self.places.project)
        if relative is None:
            return Location(path, self._surface(addresses))

        in_worktree = self._in_worktree(relative)
        plugin, inner = self._owner(in_worktree or relative)
        own = ("{project}", in_worktree or relative) if inner is None else ("{plugin}", inner)
        surface = self._surface([*addresses, own])
        if surface and in_worktree:
            surface = tables(self.spec).surfaces[surface].in_worktree or surface
        return Location(relative, surface, plugin, inner)

    def directory(self, plugin: str) -> str | None:
        """A plugin's directory, which need not exist. A name is one path segment."""
        if plugin in ("", ".", "..") or "/" in plugin or "\0" in plugin:
            return None
        listed = tables(self.spec).layout.plugins
        for path, name in sorted(listed.items(), key=lambda item: ("*" in item[1], -len(item[1]))):
            if name == plugin and "*" not in name:
                return path
            if "*" in name:
                before, _, after = map(re.escape, name.partition("*"))
                # A directory whose plain name is taken goes by its path, as in `plugins:hooks`.
                alias = re.escape(path[:-1].replace("/", ":"))
                found = re.fullmatch(f"{alias}(.+)|{before}(.+){after}", plugin)
                if found and (folder := found[1] or found[2]) not in (".", ".."):
                    return path[:-1] + folder
        return None

    def guarded_roots(self) -> Iterator[str]:
        """The directories that hold plugins, or are one."""
        return (path.removesuffix("/*") for path in tables(self.spec).layout.plugins)

    def is_unwatched(self, path: str) -> bool:
        """A directory's path ends in a slash."""
        groups = tables(self.spec).layout.unwatched.values()
        return any(self.matches(patterns, path) for patterns in groups)

    def is_sealed(self, location: Location) -> bool:
        return self._traits(location).sealed and not self.is_unwatched(location.path)

    def is_private(self, location: Location) -> bool:
        return self._traits(location).private

    def is_test(self, location: Location) -> bool:
        return self._traits(location).is_test

    def _traits(self, location: Location) -> Surface:
        """What `in_worktree` names is a permit, and need not be a surface."""
        return tables(self.spec).surfaces.get(location.surface or "") or Surface(())

    def _under(self, path: str, base: str) -> str | None:
        base = base.rstrip("/")
        start, rest = path[: len(base)], path[len(base) :]
        same = start == base or (self.places.ignore_case and start.lower() == base.lower())
        return rest[1:] if same and rest[:1] in ("", "/") else None

    def _in_worktree(self, path: str) -> str | None:
        for folder in tables(self.spec).layout.worktrees:
            if inside := (self._under(path, folder.removesuffix("/*")) or "").partition("/")[2]:
                return self._in_worktree(inside) or inside
        return None

    def _owner(self, path: str) -> tuple[str | None, str | None]:
        listed = tables(self.spec).layout.plugins
        for folder in sorted(listed, key=len, reverse=True):
            if (rest := self._under(path, folder.removesuffix("/*"))) is None:
                continue
            if not folder.endswith("/*"):
                return listed[folder], rest
            child, _, inner = rest.partition("/")
            if inner:
                name, own = listed[folder].replace("*", child), folder[:-1] + child
                return (name if self.directory(name) == own else own.replace("/", ":")), inner
        return None, None

    def _surface(self, addresses: list[tuple[str, str]]) -> str | None:
        for name, anchored in self._anchored.items():
            for anchor, rest in addresses:
                if anchor in anchored and self.matches(anchored[anchor], rest):
                    return name
        return None
