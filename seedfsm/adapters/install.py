"""`init` and `uninstall`: a project's rules and store, together with a harness's wiring."""

from collections.abc import Mapping
from pathlib import Path

from seedfsm.adapters import wiring
from seedfsm.adapters.harness import Harness, Json
from seedfsm.errors import InputError
from seedfsm.governor import install
from seedfsm.governor.project import Project
from seedfsm.workspace.git import Git
from seedfsm.workspace.site import Site


def init(site: Site, source: str, harness: Harness, environ: Mapping[str, str]) -> Project:
    """A second call keeps the spec, the state and the seal. What cannot work changes nothing."""
    if install.is_sealed(site):
        project = Project(site)
        _rewire(project, harness, harness.wiring(site, project.governor(environ).spec), environ)
    else:
        spec, files = install.draft_spec(site, source, environ)
        wanted, path = harness.wiring(site, spec), _settings(site, harness)
        wiring.rewired(wiring.read(path), {}, wanted, path)
        project = install.create(site, files)
        wiring.write(harness, site, wanted)
        install.take_seal(project, spec, environ)
    Git(site.root, environ).exclude(harness.settings, site.common_directory)
    return project


def uninstall(project: Project, harness: Harness, environ: Mapping[str, str]) -> None:
    """The hooks come out first, so that this works even when the store does not."""
    _rewire(project, harness, {}, environ)


def _settings(site: Site, harness: Harness) -> Path:
    path = site.root / harness.settings
    if path.resolve() != path:
        raise InputError(
            f"{harness.settings} is reached through a symbolic link, so it cannot be sealed"
        )
    return path


def _rewire(project: Project, harness: Harness, wanted: Json, environ: Mapping[str, str]) -> None:
    path, old = _settings(project.site, harness), wiring.installed(harness, project.site)
    wiring.write(harness, project.site, wanted)

    def edit(sealed: bytes) -> bytes:
        before = wiring.parse(path, sealed)
        after = wiring.rewired(before, old, wanted, path)
        return sealed if after == before else wiring.encode(after)

    install.reseal(project, environ, "init" if wanted else "uninstall", harness.settings, edit)
