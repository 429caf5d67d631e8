"""`init` and `uninstall`: a project's rules and store, together with a harness's wiring."""

from collections.abc import Mapping
from pathlib import Path

from seedfsm.coding import install
from seedfsm.coding.git import Git
from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.errors import InputError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.harness import Harness, Json
from seedfsm.spec.resolved import Spec


def init(site: Site, source: str, harness: Harness, environ: Mapping[str, str]) -> Project:
    """A second call keeps the spec, the state and the seal. What cannot work changes nothing."""
    if install.is_sealed(site):
        install.require_spec(site)
        project = Project(site)
        wanted = _mergeable(site, harness, project.governor(environ).spec)
        # The seal comes first: once the wiring is written, nothing says what the old one was.
        _reseal(project, harness, wiring.installed(harness, site), wanted, environ)
        wiring.write(harness, site, wanted)
    else:
        spec, files = install.draft_spec(site, source, environ)
        wanted = _mergeable(site, harness, spec)
        project = install.create(site, files)
        wiring.write(harness, site, wanted)
        install.take_seal(project, spec, environ)
    Git(site.root, environ).exclude(harness.settings)
    return project


def uninstall(project: Project, harness: Harness, environ: Mapping[str, str]) -> None:
    """The hooks come out first, so that this works even when the store does not."""
    install.refuse_newer(project.site)
    _settings(project.site, harness)
    old = wiring.installed(harness, project.site)
    wiring.write(harness, project.site, {})
    _reseal(project, harness, old, {}, environ)


def _mergeable(site: Site, harness: Harness, spec: Spec) -> Json:
    """The wiring, after a trial merge that raises for settings which cannot take it."""
    wanted, path = harness.wiring(site, spec), _settings(site, harness)
    wiring.rewired(wiring.read(path), wiring.installed(harness, site), wanted, path)
    return wanted


def _settings(site: Site, harness: Harness) -> Path:
    path = site.root / harness.settings
    if path.resolve() != path:
        raise InputError(
            f"{harness.settings} is reached through a symbolic link, so it cannot be sealed"
        )
    return path


def _reseal(
    project: Project, harness: Harness, old: Json, wanted: Json, environ: Mapping[str, str]
) -> None:
    path = project.site.root / harness.settings

    def edit(sealed: bytes) -> bytes:
        before = wiring.parse(path, sealed)
        after = wiring.rewired(before, old, wanted, path)
        return sealed if after == before else wiring.encode(after)

    install.reseal(project, environ, "init" if wanted else "uninstall", harness.settings, edit)
