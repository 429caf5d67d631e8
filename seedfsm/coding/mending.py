"""Finding exact copies of what the vault has lost.

An object is named by its content, so a copy is the right one or goes unused: nothing that is
offered here can change a seal.
"""

import contextlib
from collections.abc import Iterator, Mapping

from seedfsm.coding.git import Git
from seedfsm.coding.scan import Scanner
from seedfsm.coding.seal import Seal
from seedfsm.coding.site import SPEC_FILE, Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import Files, Vault
from seedfsm.errors import InputError, WorkspaceError
from seedfsm.spec.loader import load_spec


class Mender:
    def __init__(self, site: Site, seal: Seal, environ: Mapping[str, str]) -> None:
        self._site, self._seal, self._environ = site, seal, environ
        self._has_offered_disk = False

    def mend(self, tree: str) -> tuple[Files, bool, list[str]]:
        """A tree's files, whether any had to be found again, and the paths that stay lost."""
        vault = self._seal.vault
        files, lost = vault.salvage(tree)
        damaged, asked = lost, set[str]()
        while wanted := {path: id_ for path, id_ in lost.items() if id_ not in asked}:
            Vault.create(vault.path)
            self._offer_disk()
            for path, id_ in wanted.items():
                self._offer_history("tree" if path[-1:] in ("", "/") else "blob", id_)
            asked.update(wanted.values())
            files, lost = vault.salvage(tree)  # a directory that is found may show further gaps
        return files, lost != damaged, list(lost)

    def _offer_history(self, kind: str, id_: str) -> None:
        from dulwich.objects import Blob, ShaFile, Tree

        data = Git(self._site.root, self._environ).stored(kind, id_) if id_.isalnum() else b""
        if data:
            number = Tree.type_num if kind == "tree" else Blob.type_num
            self._seal.vault.add_object(ShaFile.from_raw_string(number, data))

    def _offer_disk(self) -> None:
        if self._has_offered_disk:
            return
        self._has_offered_disk = True
        vault, scanner = self._seal.vault, Scanner(self._site.root)
        for paths in self._likely_trees():
            with contextlib.suppress(WorkspaceError):
                vault.add_tree({path: vault.add(*scanner.read(path)) for path in paths})

    def _likely_trees(self) -> Iterator[list[str]]:
        """What a seal, and a lock on each plugin, would hold if they were taken now."""
        try:
            spec = load_spec(self._site.root / SPEC_FILE)
        except InputError:
            spec = load_spec("seed")
        atlas = Atlas(spec, self._site.places(self._environ))
        yield list(guarded := self._seal.on_disk(atlas))
        for plugin in sorted({atlas.owner(path) or "" for path in guarded} - {""}):
            yield list(self._seal.watch.plugin(atlas, {}, plugin))
