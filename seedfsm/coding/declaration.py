"""What the coding domain declares. The loader checks every coding spec against it."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import ClassVar

from seedfsm.coding.globs import roots_of_globs
from seedfsm.coding.tables import DEFAULT_SETTINGS, CodingDocument, CodingInvariants
from seedfsm.spec.domain import Domain, Reliance
from seedfsm.spec.model import Kind
from seedfsm.spec.problems import Key, Problem, unknown

ANCHORS = (
    *("{plugin}", "{project}", "{links}", "{above}"),
    *("{store}", "{git}", "{program}", "{config}", "{home}", "{root}"),
)

_SEAL = Reliance(triggers=("seal_differs", "seal_matches"))


class Coding(Domain):
    package = "seedfsm.coding"
    document = CodingDocument
    invariants = CodingInvariants
    settings = DEFAULT_SETTINGS
    facts: ClassVar[Mapping[str, Kind]] = {
        "plugin": "plugin?",
        "file": "file",
        "is_test": "bool",
        "is_mapped": "bool",
        "words": "count",
        "plugin_exists": "bool",
        "has_tests": "bool",
        "drift": "count",
        "head": "text",
        "tree": "text",
        "message": "text",
        "changed": "bool",
        "has_diff": "bool",
        "spec_sound": "bool",
        "from_history": "bool",
        "from_operator": "bool",
        "incoming": "bool",
        "breached": "bool",
        "overlaid": "bool",
        "in_conflict": "bool",
    }
    effects: ClassVar[Mapping[str, Reliance]] = {
        "seal": _SEAL,
        "save_and_restore": _SEAL,
        "show_history": Reliance(variables=("lock.plugin",)),
        "freeze_previous_test": Reliance(variables=("lock.test", "lock.id")),
        "list_pending_jobs": Reliance(),
        "stamp_and_commit_template": Reliance(("born",), ("lock.plugin", "lock.id")),
        "run_tests": Reliance(
            ("tests_passed", "tests_failed"),
            ("lock.plugin", "lock.tested"),
            at_start=("lock.tested",),
        ),
        "commit_and_seal_tested_tree": Reliance(
            ("sealed", "changed_again"), ("lock.plugin", "lock.tested", "lock.id")
        ),
        "save_and_revert": Reliance(("reverted",), ("lock.plugin",)),
        "run_project_tests": Reliance(("tests_passed", "tests_failed", "tests_broken")),
    }
    variables: ClassVar[Mapping[str, str]] = {
        "lock.plugin": "plugin",
        "lock.holder": "session",
        "lock.opened": "tree",
        "lock.tested": "tree",
        "lock.test": "file",
        "lock.message": "message",
        "lock.id": "serial",
        "lock.checkpoint_ref": "head",
    }

    def implied_facts(self, document: CodingDocument) -> Mapping[str, Kind]:
        return dict.fromkeys(document.layout.families, "bool")

    def permits(self, document: CodingDocument) -> set[str]:
        in_worktrees = {surface.in_worktree for surface in document.surfaces.values()} - {None}
        return {
            *super().permits(document),
            "session.drop_hooks",
            *(f"write.{name}" for name in {*document.surfaces, *in_worktrees}),
            *(f"read.{name}" for name in {*document.surfaces, *in_worktrees, "other"}),
            *(f"run.{name}" for name in document.shell.classes()),
        }

    def problems(self, document: CodingDocument) -> Iterator[Problem]:
        problems: list[Problem] = []
        _check_paths(document, problems)
        return iter(problems)


DOMAIN = Coding()


def _check_paths(document: CodingDocument, problems: list[Problem]) -> None:
    def needs_permit(key: Key, group: str, name: str | None) -> None:
        known = document.permits.get(group, {})
        if name is not None and name not in known:
            problems.append(Problem(key, unknown(f"{group} permit", name, known)))

    def stays_inside(key: Key, path: str) -> None:
        parts = PurePosixPath(path).parts
        if not parts or parts[0] == "/" or ".." in parts or "/".join(parts) != path:
            problems.append(Problem(key, "expected a plain relative path, with no `..`"))

    placed = document.ordered_surfaces()
    for name, surface in document.surfaces.items():
        if name not in placed:
            message = unknown("surface", str(surface.before), placed)
            problems.append(Problem(("surfaces", name, "before"), message))
        needs_permit(("surfaces", name), "write", name)
        needs_permit(("surfaces", name, "in_worktree"), "write", surface.in_worktree)
        for part, paths in (("paths", surface.paths), ("except", surface.except_)):
            for anchor in {path.partition("/")[0] for path in paths} - set(ANCHORS):
                message = unknown("anchor", anchor, ANCHORS)
                problems.append(Problem(("surfaces", name, part), message))
    # A spec that only forbids some classes of command leaves the rest free.
    if any(test != "false" for test in document.permits.get("run", {}).values()):
        for name in sorted(document.shell.classes()):
            needs_permit(("shell",), "run", name)
    for path, name in document.layout.plugins.items():
        key = ("layout", "plugins", path)
        stays_inside(key, path)
        stars = int(path.endswith("/*"))
        if path.count("*") != stars or name.count("*") != stars or "/" in name or not name:
            problems.append(Problem(key, 'expected "dir" = "name", or "dir/*" = "prefix*"'))
    for name, plugin in document.plugins.items():
        if name in ("", ".", "..") or "/" in name or not name.isprintable() or " " in name:
            problems.append(Problem(("plugins", name), "a name is one word, with no `/`"))
        if plugin.directory is not None:
            stays_inside(("plugins", name, "directory"), plugin.directory)
        for part in ("files", "front_matter", "tests"):
            try:
                for root in roots_of_globs(getattr(plugin, part)):
                    stays_inside(("plugins", name, part), root)
            except ValueError as error:
                problems.append(Problem(("plugins", name, part), str(error)))
    for link, target in document.layout.links.items():
        stays_inside(("layout", "links", link), link)
        stays_inside(("layout", "links", link), target)
    if (guarded := document.front_matter.surface) not in (None, *placed):
        message = unknown("surface", str(guarded), placed)
        problems.append(Problem(("front_matter", "surface"), message))
    for path in document.template:
        stays_inside(("template", path), path)
    for path in document.harness_settings:
        stays_inside(("harness_settings", path), path)
