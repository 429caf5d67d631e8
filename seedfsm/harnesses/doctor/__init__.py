"""Whether a project is really governed. Nothing is changed, and no command in a setting is run."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import evolve

from seedfsm.coding.project import Project
from seedfsm.coding.seal import watched_paths
from seedfsm.coding.site import SPEC_FILE, Site
from seedfsm.coding.suite import test_files
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.tables import tables
from seedfsm.coding.vault import LINK
from seedfsm.core.state import pending_work
from seedfsm.core.text import listing
from seedfsm.engine.governor import Governor
from seedfsm.errors import SeedError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.doctor import hooks, settings
from seedfsm.harnesses.doctor.checks import Check, ok, problem, warning
from seedfsm.harnesses.harness import NAMES, harness_named

_RECENT = 2000  # journal entries
_FROM_HOOKS = ("session.", "write.", "read.", "run.", "prompt", "human_prompt", "done", "stop")


def examine(directory: Path, environ: Mapping[str, str]) -> list[Check]:
    """Every check, for an agent that is started in `directory` with this environment."""
    directory = directory.resolve()
    site = Site.find(directory)
    if site is None:
        return [_ungoverned(directory)]
    checks = [ok("project", str(site.root))]
    project, spec = Project(site), None
    try:
        atlas, _ = project.sealed()
        spec = atlas.spec
        checks += _state(project.governor(environ))
        checks += _plugins(project, atlas)
    except (SeedError, OSError) as error:
        checks.append(
            problem("store", str(error), "Run `seedfsm repair`, unless it says otherwise.")
        )

    harnesses = [h for h in map(harness_named, NAMES) if wiring.is_installed(h, site)]
    if harnesses:
        checks.append(hooks.launcher(site, harnesses[0]))
    elif wiring.was_ever_wired(site):
        checks.append(problem("hooks", "No harness is wired.", "Run `seedfsm init`."))
    else:
        message = "Only an agent in your own process is governed; no harness is wired."
        checks.append(warning("hooks", message, "`seedfsm init` wires one."))
    for harness in harnesses:
        found = [
            *hooks.examine(harness, site, spec),
            *settings.examine(harness, site, directory, environ),
        ]
        checks += [evolve(check, harness=harness.name) for check in found]
    return checks


def _ungoverned(directory: Path) -> Check:
    if (site := Site.at(directory)) is None:
        message = f"{directory} is not in a git repository."
        return problem("project", message, "Run `git init`, then `seedfsm init`.")
    above = [path for path in (directory, *directory.parents) if path.is_relative_to(site.top)]
    if root := next((path for path in above if (path / SPEC_FILE).exists()), None):
        message = f"{root} has rules but no store, as a clone or a new worktree has."
        return problem("project", message, f"Run `seedfsm init` in {root}.")
    return problem("project", f"{site.top} is not governed.", f"Run `seedfsm init` in {site.top}.")


def _state(governor: Governor) -> Iterator[Check]:
    length = governor.store.read().length
    start = max(0, length - _RECENT)
    entries = list(governor.journal(start))
    if len(entries) != length - start or any("seq" not in entry for entry in entries):
        repair = "`seedfsm replay` says where; `seedfsm repair` rebuilds the store."
        yield problem("store", "The journal has lost or damaged entries.", repair)
    else:
        yield ok("store", f"readable, with {length} journal entries")

    fired = [entry for entry in entries if str(entry.get("event")).startswith(_FROM_HOOKS)]
    if fired:
        yield ok("last hook", f"{fired[-1].get('time')}, {fired[-1]['event']}")
    else:
        repair = "Start the agent, then run this again: by then one must have."
        yield warning("last hook", "No hook has fired yet.", repair)

    if breach := governor.status()["breach"]:
        repair = "`seedfsm accept` keeps the changes; `seedfsm fire restore` undoes them."
        yield problem("seal", f"Changed outside a lock: {listing(breach)}.", repair)
    else:
        yield ok("seal", "the guarded files match it")
    spec = governor.spec
    if work := pending_work(spec, governor.state):
        repair = "If nothing is running it, the next event does."
        yield warning("work", f"{work} has begun and not ended.", repair)
    for flaw in spec.voice_problems:
        yield problem("voice", str(flaw), "Mend the file; until then its words are not used.")


def _plugins(project: Project, atlas: Atlas) -> Iterator[Check]:
    root = project.site.root
    plugins: dict[str, list[str]] = {}
    checks: list[Check] = []
    for path, entry in project.tree.scan(atlas.guarded_roots(), watched_paths(atlas)).items():
        location = atlas.locate(path)
        if location.plugin and location.inner:
            plugins.setdefault(location.plugin, []).append(location.inner)
        if entry.startswith(LINK):
            checks += _link(root, atlas, path)
    suite = tables(atlas.spec).suite
    wanted = " or ".join([*suite.scripts, *suite.pytest])  # none, in a spec with no lock
    for name, files in sorted(plugins.items()):
        if wanted and not any(test_files(atlas, files)):
            repair = f"Add {wanted} in {atlas.directory(name)}."
            checks.append(problem("tests", f"{name} has no tests, so no change can land.", repair))
    said = "each has tests" if wanted else "guarded"
    yield from checks or [ok("plugins", f"{said}: {listing(sorted(plugins), 20)}")]


def _link(root: Path, atlas: Atlas, path: str) -> Iterator[Check]:
    target, own = os.path.realpath(root / path), atlas.locate(path)
    if not own.inner:
        repair = "Put the directory itself in the link's place, then run `seedfsm accept`."
        yield problem("links", f"{path} is a link to {target}, which no seal covers.", repair)
    elif atlas.locate(target).plugin != own.plugin:
        repair = "Move the file into the plugin, then run `seedfsm accept`."
        yield problem("links", f"{path} leads out of its plugin, to {target}.", repair)
