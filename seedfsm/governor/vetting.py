"""Verifying a project's spec, once."""

from pathlib import Path

from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
from seedfsm.workspace.site import Site


def vet(spec: Spec, site: Site) -> None:
    """Raises InputError if the spec fails verification."""
    if not is_verified(spec, site):
        from seedfsm.check import verify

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
