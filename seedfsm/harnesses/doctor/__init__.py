"""Whether a project is really governed. Nothing is changed, and no command in a setting is run."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import evolve

from seedfsm.coding import suite, survey
from seedfsm.coding.project import Project
from seedfsm.coding.site import SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import Files
from seedfsm.core.state import pending_work
from seedfsm.core.text import listing
from seedfsm.engine.governor import Governor
from seedfsm.errors import SeedError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.doctor import boundary, hooks, settings
from seedfsm.harnesses.doctor.checks import Diagnosis, ok, problem, warning
from seedfsm.harnesses.doctor.start import Start
from seedfsm.harnesses.harness import NAMES, Harness, harness_named

_RECENT = 2000  # journal entries
_FROM_HOOKS = ("session.", "write.", "read.", "run.", "prompt", "human_prompt", "done", "stop")


def examine(directory: Path, environ: Mapping[str, str]) -> list[Diagnosis]:
    """Every check, for an agent that is started in `directory` with this environment."""
    directory = directory.resolve()
    site = Site.find(directory)
    if site is None:
        return [_ungoverned(directory)]
    checks = [ok("project", str(site.root))]
    project, spec = Project(site).for_caller(environ), None
    try:
        atlas, sealed = project.sealed()
        spec = atlas.spec
        checks += _state(project.governor(environ))
        checks += _plugins(project, atlas, sealed)
    except (SeedError, OSError) as error:
        checks.append(
            problem("store", str(error), "Run `seedfsm repair`, unless it says otherwise.")
        )

    harnesses = [h for h in map(harness_named, NAMES) if _is_wired(h, site)]
    if harnesses:
        checks.append(hooks.launcher(site, harnesses[0]))
    elif wiring.was_ever_wired(site):
        checks.append(problem("hooks", "No harness is wired.", "Run `seedfsm init`."))
    else:
        message = "Only an agent in your own process is governed; no harness is wired."
        checks.append(warning("hooks", message, "`seedfsm init` wires one."))
    for harness in map(harness_named, NAMES):
        if harness not in harnesses:
            checks += _only_in_main(harness, site)
            continue
        found = [
            *hooks.examine(harness, wiring.wired_site(harness, site), spec),
            *hooks.server_in_worktree(harness, site),
            *settings.examine(harness, site, directory, environ),
            *(boundary.examine(Start(harness, site, directory, environ), spec) if spec else ()),
        ]
        checks += [evolve(check, harness=harness.name) for check in found]
    return checks


def _is_wired(harness: Harness, site: Site) -> bool:
    return wiring.is_installed(harness, wiring.wired_site(harness, site))


def _only_in_main(harness: Harness, site: Site) -> Iterator[Diagnosis]:
    if site.worktree and wiring.is_installed(harness, wiring.main_site(site)):
        message = f"This worktree lacks {harness.settings}, so no hook is loaded here."
        repair = f"Run `seedfsm init --harness {harness.name}` here, or commit `--shared` wiring."
        yield evolve(problem("worktree", message, repair), harness=harness.name)


def _ungoverned(directory: Path) -> Diagnosis:
    if (site := Site.at(directory)) is None:
        message = f"{directory} is not in a git repository."
        return problem("project", message, "Run `git init`, then `seedfsm init`.")
    above = [path for path in (directory, *directory.parents) if path.is_relative_to(site.top)]
    if root := next((path for path in above if (path / SPEC_FILE).exists()), None):
        message = f"{root} has rules but no store, as a new clone has."
        return problem("project", message, f"Run `seedfsm init` in {root}.")
    return problem("project", f"{site.top} is not governed.", f"Run `seedfsm init` in {site.top}.")


def _state(governor: Governor) -> Iterator[Diagnosis]:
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

    status = governor.status()
    if breach := status["breach"]:
        repair = "`seedfsm accept` keeps the changes; `seedfsm fire restore` undoes them."
        yield problem("seal", f"Changed outside a lock: {listing(breach)}.", repair)
    else:
        yield ok("seal", " ".join(status["to_operator"]) or "nothing was changed outside a lock")
    spec = governor.spec
    if work := pending_work(spec, governor.state):
        repair = "If nothing is running it, the next event does."
        yield warning("work", f"{work} has begun and not ended.", repair)
    for flaw in spec.voice_problems:
        yield problem("voice", str(flaw), "Mend the file; until then its words are not used.")


def _plugins(project: Project, atlas: Atlas, sealed: Files) -> list[Diagnosis]:
    environ = suite.test_environment(project.environ, project.site.bin)
    gaps = survey.gaps(atlas, project.git, sealed, environ)
    names = [
        plugin.name + ("" if plugin.runs else " (no tests)")
        for plugin in survey.plugins(atlas, project.git, sealed)
    ]
    return [problem(gap.topic, gap.message, gap.repair) for gap in gaps] or [
        ok("plugins", f"guarded: {listing(names, 20)}")
    ]
