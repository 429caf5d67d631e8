"""Checks on the parts of a spec that speak of paths and commands."""

from pathlib import PurePosixPath

from seedfsm.spec.model import Document, Surface
from seedfsm.spec.problems import Key, Problem, unknown

ANCHORS = ("{plugin}", "{project}", "{store}", "{git}", "{program}", "{config}", "{home}", "{root}")


def ordered_surfaces(document: Document, problems: list[Problem]) -> dict[str, Surface]:
    order = [name for name, surface in document.surfaces.items() if surface.before is None]
    for name, surface in document.surfaces.items():
        if surface.before in order:
            order.insert(order.index(surface.before), name)
        elif surface.before is not None:
            problems.append(
                Problem(("surfaces", name, "before"), unknown("surface", surface.before, order))
            )
    return {name: document.surfaces[name] for name in order}


def check_paths(document: Document, problems: list[Problem]) -> None:
    def needs_permit(key: Key, group: str, name: str | None) -> None:
        known = document.permits.get(group, {})
        if name is not None and name not in known:
            problems.append(Problem(key, unknown(f"{group} permit", name, known)))

    def stays_inside(key: Key, path: str) -> None:
        parts = PurePosixPath(path).parts
        if not parts or parts[0] == "/" or ".." in parts or "/".join(parts) != path:
            problems.append(Problem(key, "expected a plain relative path, with no `..`"))

    for name, surface in document.surfaces.items():
        needs_permit(("surfaces", name), "write", name)
        needs_permit(("surfaces", name, "in_worktree"), "write", surface.in_worktree)
        for anchor in {path.partition("/")[0] for path in surface.paths} - set(ANCHORS):
            problems.append(
                Problem(("surfaces", name, "paths"), unknown("anchor", anchor, ANCHORS))
            )
    if "run" in document.permits:
        for name in sorted(document.shell.classes()):
            needs_permit(("shell",), "run", name)
    for path, name in document.layout.plugins.items():
        key = ("layout", "plugins", path)
        stays_inside(key, path)
        stars = int(path.endswith("/*"))
        if path.count("*") != stars or name.count("*") != stars or "/" in name or not name:
            problems.append(Problem(key, 'expected "dir" = "name", or "dir/*" = "prefix*"'))
    for path in document.template:
        stays_inside(("template", path), path)
    for path in document.harness_settings:
        stays_inside(("harness_settings", path), path)
