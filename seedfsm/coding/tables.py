"""The tables that the coding domain adds to a spec and to its invariants file."""

from collections.abc import Mapping

from attrs import field, frozen

from seedfsm.coding.programs import Shell
from seedfsm.spec.model import Document, Examples, Invariants
from seedfsm.spec.resolved import Spec

DEFAULT_SETTINGS = {"test_timeout": 300}


@frozen
class Surface:
    """A class of paths. The first surface that matches decides; `before` places a new one.

    The seal watches `sealed` files. `private` ones are never sealed or committed.
    """

    paths: tuple[str, ...]
    except_: tuple[str, ...] = ()
    sealed: bool = False
    private: bool = False
    is_test: bool = False
    in_worktree: str | None = None
    before: str | None = None


@frozen
class Plugin:
    """A set of guarded files, its tests and the command that runs them.

    `directory` is guarded whole. `files`, `tests` and `front_matter` are globs from the project;
    of a file in `front_matter`, only the guarded keys belong to the plugin.
    """

    directory: str | None = None
    files: tuple[str, ...] = ()
    front_matter: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    command: tuple[str, ...] = ()


@frozen
class FrontMatter:
    """The keys by which a skill, agent or command runs code or lifts a restriction.

    A change to one is a write to `surface`. `limits` only restrict, so they may be added freely.
    `paths` are such files in any plugin's directory.
    """

    keys: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    surface: str | None = None


@frozen
class Layout:
    """The directories that are plugins by their place, and what lies where in a plugin.

    `links` gives the target of each symbolic link through which a guarded path is reached.
    `external` are the scripts and directories outside the project that its wiring leads to.
    """

    plugins: Mapping[str, str] = field(factory=dict)
    links: Mapping[str, str] = field(factory=dict)
    external: tuple[str, ...] = ()
    families: Mapping[str, tuple[str, ...]] = field(factory=dict)
    unwatched: Mapping[str, tuple[str, ...]] = field(factory=dict)
    worktrees: tuple[str, ...] = ()
    history: str | None = None
    tests: str | None = None
    notes: tuple[str, ...] = ()
    marker: str | None = None


@frozen
class Suite:
    """Which of a plugin's test files each runner takes, and the command that tests the project."""

    scripts: tuple[str, ...] = ()
    pytest: tuple[str, ...] = ()
    bats: tuple[str, ...] = ()
    javascript: tuple[str, ...] = ()
    pytest_config: tuple[str, ...] = ()
    project: tuple[str, ...] = ()

    def kinds(self) -> dict[str, tuple[str, ...]]:
        """The globs of each kind of test."""
        return {
            "scripts": self.scripts,
            "pytest": self.pytest,
            "bats": self.bats,
            "javascript": self.javascript,
        }


@frozen
class SettingsFile:
    """The dotted keys of a harness's settings file that bear on enforcement."""

    compared: tuple[str, ...]
    may_grow: tuple[str, ...] = ()


@frozen
class Tool:
    """Which arguments of a tool hold the paths it writes or reads, or the command it runs.

    `runs` holds a line for a shell, and `argv` a program with its arguments, as a list.
    """

    writes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    runs: str | None = None
    content: str | None = None
    cwd: str | None = None
    argv: str | None = None


@frozen
class CodingDocument(Document):
    """A whole spec, with the tables about files and commands."""

    surfaces: Mapping[str, Surface] = field(factory=dict)
    plugins: Mapping[str, Plugin] = field(factory=dict)
    front_matter: FrontMatter = FrontMatter()
    layout: Layout = Layout()
    suite: Suite = Suite()
    template: Mapping[str, str] = field(factory=dict)
    harness_settings: Mapping[str, SettingsFile] = field(factory=dict)
    tools: Mapping[str, Tool] = field(factory=dict)
    shell: Shell = field(factory=Shell)

    def ordered_surfaces(self) -> dict[str, Surface]:
        """The surfaces in the order in which a path is matched against them."""
        order = [name for name, surface in self.surfaces.items() if surface.before is None]
        for name, surface in self.surfaces.items():
            if surface.before in order:
                order.insert(order.index(surface.before), name)
        return {name: self.surfaces[name] for name in order}


@frozen
class CodingExamples(Examples):
    """How some paths and commands are sorted, which files are run as tests, and which keys of a
    harness's settings are compared."""

    paths: Mapping[str, str] = field(factory=dict)
    watched: Mapping[str, bool] = field(factory=dict)
    commands: Mapping[str, str] = field(factory=dict)
    writes: Mapping[str, tuple[str, ...]] = field(factory=dict)
    tests: Mapping[str, bool] = field(factory=dict)
    compared: Mapping[str, tuple[str, ...]] = field(factory=dict)


@frozen
class CodingInvariants(Invariants):
    """The file `tests/invariants.toml`."""

    examples: CodingExamples = CodingExamples()


_NO_TABLES = CodingDocument()


def tables(spec: Spec) -> CodingDocument:
    """A spec's coding tables. They are empty if it is not a coding spec."""
    return spec.document if isinstance(spec.document, CodingDocument) else _NO_TABLES


def examples(spec: Spec) -> CodingExamples:
    return spec.examples if isinstance(spec.examples, CodingExamples) else CodingExamples()


def test_timeout(spec: Spec) -> int:
    return int({**DEFAULT_SETTINGS, **spec.document.settings}["test_timeout"])
