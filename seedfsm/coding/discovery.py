"""Following a project's wiring, to find what its spec must guard and does not yet."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from attrs import define, evolve, field

from seedfsm.coding.git import Git
from seedfsm.coding.globs import literal, roots_of_globs
from seedfsm.coding.own_tests import find_tests, project_command
from seedfsm.coding.scan import Scanner
from seedfsm.coding.settings import guarded_front_matter, parse_settings
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import CodingDocument, Plugin, tables
from seedfsm.coding.watch import Watch
from seedfsm.coding.wired import WiredScript, loaded_by, read_text, wired_by

_MANIFESTS = ("**/.*-plugin/plugin.json", "**/gemini-extension.json")
_OTHER_HARNESSES = (".cursor/hooks.json", ".cursor/mcp.json", ".github/hooks/*.json")
_FRONT_MATTER = ("skills/**/SKILL.md", "{agents,commands}/**/*.md")
_NESTED_FRONT_MATTER = (
    "*/**/.claude/skills/*/SKILL.md",
    "*/**/.claude/agents/*.md",
    "*/**/.claude/commands/*.md",
)
_CONFIGURATION = re.compile(r"(^|/)(hooks[^/]*|\.mcp|\.lsp|plugin|gemini-extension)\.json$")
_MADE_FOR_HOOKS = re.compile(r"(.*[._-])?(hooks?|status[_-]?lines?)", re.IGNORECASE)
_PRODUCT = ("src", "app", "lib", "dist", "build")  # where `hooks` is the application's own word
_FIXTURES = {"test", "tests", "__tests__", "fixtures", "testdata"}
_MAX_LINKS = 40  # in one path, as the kernel has it


@define
class Discovery:
    """`atlas` has the spec with all that was found. `unguarded` says why each thing was added."""

    atlas: Atlas
    git: Git
    watch: Watch
    wired: list[WiredScript] = field(factory=list)
    unguarded: dict[str, str] = field(factory=dict)
    _scripts: set[str] = field(factory=set, init=False)  # those that are wired

    @property
    def document(self) -> CodingDocument:
        return tables(self.atlas.spec)

    def run(self) -> None:
        if not self.document.layout.plugins:
            return
        for path in self.atlas.guarded_roots():
            self._follow(path)
        self._add_packaged_plugins()
        if others := self._named(_OTHER_HARNESSES):
            self._guard(others, "it wires another harness", "other-harnesses")
        self._add_nested_front_matter()
        for path in list(self._links_inside()):
            self._follow(path)
        self.wired = list(dict.fromkeys(self._wiring()))
        for each in self.wired:
            self._add_script(each)
        self._add_tests()

    # What the harnesses load

    def _add_packaged_plugins(self) -> None:
        """A directory with a manifest is a plugin. The project itself is one only in part."""
        homes = {manifest: _package_of(manifest) for manifest in self._named(_MANIFESTS)}
        for manifest, home in homes.items():
            if home and self.atlas.locate(manifest).plugin is None:
                self._add_directory(home, f"{manifest} makes it a plugin")
        own = [manifest for manifest, home in homes.items() if not home]
        has_hooks = (self.git.root / "hooks/hooks.json").is_file()
        if not (own or has_hooks) or all(map(self._is_guarded, [*own, "hooks/hooks.json"])):
            return
        title = str(self._parsed(own[0]).get("name", "")) if own else ""
        name = self.atlas.owner("hooks/hooks.json") or self._free_name(title or "plugin", "hooks")
        if has_hooks and self.atlas.owner("hooks/hooks.json") is None:
            self._follow("hooks")
            self._change(name, directory="hooks")
            self.unguarded["hooks/"] = "the project is itself a plugin"
        self._guard([*own, "hooks/hooks.json"], "the project is itself a plugin", name)
        self._change(name, front_matter=_FRONT_MATTER)

    def _add_nested_front_matter(self) -> None:
        """A harness also loads the skills of a subdirectory in which it works."""
        for path in self._named(_NESTED_FRONT_MATTER):
            folder = path.partition("/.claude/")[0]
            keeper = self.atlas.owner(".claude/agents/any.md")
            if keeper and self.atlas.owner(path) is None:
                globs = (f"{literal(folder)}/.claude/{rest}" for rest in _FRONT_MATTER)
                self._change(
                    keeper, front_matter=(*self.atlas.declared(keeper).front_matter, *globs)
                )
                self.unguarded[f"{folder}/.claude/"] = "a harness loads its front matter"

    def _wiring(self) -> Iterator[WiredScript]:
        root, home = self.git.root, self.atlas.places.home
        for path in self._named(tuple(f"*/**/{name}" for name in self.document.harness_settings)):
            folder = str(PurePosixPath(path).parent.parent)
            yield from wired_by(root, path, self._parsed(path), [folder, ""], home)
        for path in sorted(self.watch.guarded(self.atlas, {})):
            location, config = self.atlas.guarded(path), None
            directory = self.atlas.directory(location.plugin or "") or ""
            bases = [directory, ""] if path.startswith(directory + "/") else [""]
            if self.atlas.is_test(location):
                continue
            if path.endswith(".md"):
                keys = self.document.front_matter.keys
                config = guarded_front_matter(read_text(root / path), keys)
                bases.append(posixpath.dirname(path))
            elif self.atlas.settings_name(path) or _is_configuration(path):
                config = self._parsed(path)
                bases.insert(0, _package_of(path) if "-plugin/" in path else bases[0])
                if isinstance(named := config.get("hooks"), str):  # a manifest's other hooks file
                    other = posixpath.normpath(posixpath.join(bases[0], named))
                    yield WiredScript(other, path)
                    yield from wired_by(root, other, self._parsed(other), bases, home)
            if directory == "hooks":  # the project's own, whose root is the project
                bases.reverse()
            yield from wired_by(root, path, config, bases, home)

    def _add_script(self, wired: WiredScript) -> None:
        why, path = f"{wired.source} runs it", self._follow(wired.path)
        if posixpath.isabs(path) or path.startswith("../"):
            self._add_external(path, why)
            return
        parts = PurePosixPath(path).parts
        # A server at the top or among the sources is the product that is being worked on.
        is_product = wired.is_server and (len(parts) == 1 or parts[0] in _PRODUCT)
        if is_product or self.atlas.is_unwatched(path) or parts[0] == ".git":
            return
        if self.atlas.owner(path) is None and (directory := _hooks_directory(path)):
            self._add_directory(directory, why)
        name = self.atlas.owner(path) or self._free_name(PurePosixPath(path).stem, path)
        self._guard([path], why, name)
        self._scripts.add(path)
        # What it loads from its own directory, or from one that is made for hooks, is part of it.
        scripts, near = [path], posixpath.dirname(path)
        for script in scripts if not wired.is_server and parts[0] not in _PRODUCT else ():
            for loaded in map(
                self._follow, loaded_by(self.git.root, script, self.atlas.places.home)
            ):
                is_near = loaded.startswith(f"{near}/") or _hooks_directory(loaded)
                if is_near and loaded not in scripts and not posixpath.isabs(loaded):
                    scripts.append(loaded)
                    if self.atlas.owner(loaded) is None and not self.atlas.is_unwatched(loaded):
                        self._guard([loaded], f"{script} loads it", name)

    def _add_tests(self) -> None:
        """For each plugin of which the spec says nothing on tests."""
        if not any(self.document.suite.kinds().values()):
            suite = self.document.suite
            if suite.project and (command := project_command(self.git, suite.project)):
                self._replace(suite=evolve(suite, project=command))
            return
        stated = self.atlas.spec.source.get("plugins", {})
        files: dict[str, list[str]] = {}
        for path in self.watch.guarded(self.atlas, {}):
            name = self.atlas.locate(path).plugin
            if name and not {"tests", "command"} & {*stated.get(name, ())}:
                files.setdefault(name, []).append(path)
        for name, (tests, command) in find_tests(
            self.atlas, self.git, files, self._scripts
        ).items():
            self._change(name, tests=tests, command=command)

    # Links

    def _links_inside(self) -> Iterator[str]:
        for start in self.atlas.guarded_roots():
            for parent, folders, files in os.walk(self.git.root / start):
                here = os.path.relpath(parent, self.git.root)
                folders[:] = [f for f in folders if not self.atlas.is_unwatched(f"{here}/{f}/")]
                paths = (f"{here}/{name}" for name in (*folders, *files))
                yield from (path for path in paths if os.path.islink(self.git.root / path))

    def _follow(self, path: str) -> str:
        """Note each link on the way to a path. Returns where it leads."""
        root = self.git.root
        for _ in range(_MAX_LINKS):
            heads = [str(head) for head in (*reversed(PurePosixPath(path).parents), path)]
            link = next((head for head in heads if os.path.islink(root / head)), None)
            if link is None or posixpath.isabs(path) or self.atlas.is_unwatched(f"{link}/"):
                break
            target = os.path.normpath((root / link).parent / os.readlink(root / link))
            if not target.startswith(f"{root}/"):
                target = os.path.realpath(target)
            if f"{root / link}".startswith(f"{target}/"):  # it leads to a directory above itself
                break
            target = target.removeprefix(f"{root}/")
            if posixpath.isabs(target):
                self._add_external(target, f"{link} is a link to it")
            elif link not in self.document.layout.links and not self._is_covered(link, target):
                layout = self.document.layout
                self._replace(layout=evolve(layout, links={**layout.links, link: target}))
                self.unguarded[target] = f"{link} is a link to it"
            path = target + path.removeprefix(link)
        return path

    def _is_covered(self, link: str, target: str) -> bool:
        """Whether the seal holds a link and what it leads to already, or is not meant to."""
        inside = f"{target}/any" if (self.git.root / target).is_dir() else target
        if self.atlas.is_unwatched(inside):
            return True
        if (self.git.root / target).is_dir() or self.atlas.is_named(link):
            return bool(self.atlas.locate(link).inner) and self.atlas.is_guarded(inside)
        return not self.atlas.is_guarded(link) or self.atlas.is_guarded(target)

    # Adding to the spec

    def _add_external(self, path: str, why: str) -> None:
        path, home = os.path.realpath(self.git.root / path), self.atlas.places.home
        before, layout = self.atlas.locate(path).surface, self.document.layout
        shown = "~" + path.removeprefix(home) if path.startswith(f"{home}/") else path
        atlas = self.atlas
        self._replace(layout=evolve(layout, external=(*layout.external, shown)))
        if self.atlas.locate(path).surface == before:
            self.atlas = atlas
        else:
            self.unguarded[shown] = why

    def _add_directory(self, directory: str, why: str) -> None:
        self._change(self._free_name(posixpath.basename(directory), directory), directory=directory)
        self.unguarded[f"{directory}/"] = why

    def _guard(self, paths: Iterable[str], why: str, name: str) -> None:
        for path in [path for path in paths if not self._is_guarded(path)]:
            files = (*self.atlas.declared(name).files, literal(path))
            self._change(
                name,
                files=files,
                directory=self.atlas.directory(name) if self._exists(name) else None,
            )
            self.unguarded[path] = why

    def _is_guarded(self, path: str) -> bool:
        """As code, and even though git may ignore it."""
        location = self.atlas.locate(path)
        if not self.atlas.is_sealed(location) or self.atlas.is_test(location):
            return False
        return self.atlas.is_named(path) or self.watch.is_watched(self.atlas, path)

    def _exists(self, name: str) -> bool:
        directory = self.atlas.directory(name)
        return name in self.document.plugins or bool(
            directory and (self.git.root / directory).exists()
        )

    def _free_name(self, wanted: str, path: str) -> str:
        listed = self.document.layout.plugins.values()
        words = [re.sub(r"[^\w.-]+", "-", each).strip(".-") for each in (wanted, path)]
        names = (*words, *(f"{words[1]}-{n}" for n in range(2, len(self.document.plugins) + 99)))
        return next(
            name for name in names if name and name not in listed and not self._exists(name)
        )

    def _change(self, name: str, **changes: Any) -> None:
        plugins = self.document.plugins
        self._replace(plugins={**plugins, name: evolve(plugins.get(name, Plugin()), **changes)})

    def _replace(self, **changes: Any) -> None:
        spec = evolve(self.atlas.spec, document=evolve(self.document, **changes))
        self.atlas = Atlas(spec, self.atlas.places)

    def _named(self, globs: tuple[str, ...]) -> list[str]:
        """The project's files that match, less those of fixtures, packages and other worktrees."""
        found = {path for path in self.git.named(globs) if self.atlas.matches(globs, path)}
        found = {path for path in found if not _FIXTURES.intersection(path.split("/"))}
        trees = tuple(f"{root}/" for root in roots_of_globs(self.document.layout.worktrees))
        return sorted(p for p in found if not (self.atlas.is_unwatched(p) or p.startswith(trees)))

    def _parsed(self, path: str) -> dict[str, Any]:
        """A harness loads nothing from a file that it cannot parse."""
        with contextlib.suppress(ValueError, OSError):
            if (self.git.root / path).is_file():
                return parse_settings(path, (self.git.root / path).read_bytes())
        return {}


def discover(atlas: Atlas, git: Git) -> Discovery:
    found = Discovery(atlas, git, Watch(Scanner(git.root), git))
    found.run()
    return found


def _is_configuration(path: str) -> bool:
    return bool(_CONFIGURATION.search(path) or re.fullmatch(r"\.(cursor|github)/.*\.json", path))


def _package_of(manifest: str) -> str:
    folder = posixpath.dirname(manifest)
    return posixpath.dirname(folder) if re.search(r"(^|/)\.[^/]*-plugin$", folder) else folder


def _hooks_directory(path: str) -> str | None:
    """The outermost directory above a file that is made for hooks."""
    parts = PurePosixPath(path).parts[:-1]
    for depth, part in enumerate(parts, 1):
        if part in _PRODUCT:
            return None
        if _MADE_FOR_HOOKS.fullmatch(part):
            return "/".join(parts[:depth])
    return None
