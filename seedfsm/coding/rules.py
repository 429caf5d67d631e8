"""The project's own spec. The one in force is read from the seal, never from the disk."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from seedfsm.coding.files import inside
from seedfsm.coding.scan import UNREADABLE
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas, Places
from seedfsm.coding.vault import LINK, Files, Vault
from seedfsm.errors import StoreError
from seedfsm.spec.loader import load_spec
from seedfsm.spec.problems import Problem, SpecError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.sources import VOICE, read_file


class Rules:
    def __init__(self, site: Site, vault: Vault) -> None:
        self._site, self._vault = site, vault
        self._in_force = functools.lru_cache(maxsize=4)(self._lay_out)
        self._places = functools.lru_cache(maxsize=4)(lambda homes, _: site.places(dict(homes)))

    def in_force(self, seal: str, environ: Mapping[str, str]) -> Atlas:
        try:
            status = os.stat(f"{self._site.root}/{SPEC_DIRECTORY}/{VOICE}")
            voice = status.st_ctime_ns, status.st_size
        except OSError:
            voice = 0, 0
        homes = tuple((name, environ.get(name, "")) for name in Site.VARIABLES)
        return self._in_force(seal, voice, self._places(homes, self._site.tops()))

    def load(self, files: Files, *, stored: bool = True) -> Spec:
        """The spec that these sealed files hold, with the voice that is on disk.

        One that is `stored` is in force already, and is spared the checks that are newer than it.
        """

        def read(path: Path) -> bytes | None:
            if path.name == VOICE and path.is_relative_to(SPEC_DIRECTORY):
                return read_file(self._site.root / path)
            entry = files.get(path.as_posix())
            if not path.is_relative_to(SPEC_DIRECTORY) or (entry or "").startswith(
                (LINK, UNREADABLE)
            ):
                message = f"a project's spec must consist of plain files in {SPEC_DIRECTORY}/"
                raise SpecError([Problem((), message, str(path))])
            return None if entry is None else self._vault.data(entry)

        return load_spec(Path(SPEC_FILE), read=read, stored=stored)

    def _lay_out(self, seal: str, voice: object, places: Places) -> Atlas:
        files = inside(self._vault.files(seal), SPEC_DIRECTORY)
        try:
            return _atlas(self.load(files), places)
        except SpecError as error:
            raise StoreError(
                f"The sealed spec no longer loads: {error}\n"
                "The operator mends it with `seedfsm repair`."
            ) from error


_atlas = functools.lru_cache(maxsize=4)(Atlas)  # a new seal of the same spec keeps its caches
