"""Verifying a project's spec, once."""

from pathlib import Path

from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
lazy from seedfsm.check import verify


def vet(spec: Spec, site: Site) -> None:
    """Raises InputError if the spec may not come into force in a project."""
    atlas = Atlas(spec)
    if not atlas.is_sealed(own := atlas.locate(SPEC_FILE)) or own.plugin is None:
        raise InputError(
            f"a project's spec must guard itself: list {SPEC_DIRECTORY} in layout.plugins,"
            " and cover it with a sealed surface"
        )
    if not is_verified(spec, site):
        if not (report := verify(spec)).ok:
            raise InputError(str(report))
        note_verified(spec, site)


def is_verified(spec: Spec, site: Site) -> bool:
    return _mark(spec, site).exists()


def note_verified(spec: Spec, site: Site) -> None:
    _mark(spec, site).parent.mkdir(parents=True, exist_ok=True)
    _mark(spec, site).touch()


def _mark(spec: Spec, site: Site) -> Path:
    return site.store / "verified" / spec.digest()
