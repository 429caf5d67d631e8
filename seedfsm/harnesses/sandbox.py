"""What a harness's sandbox must keep the agent's commands from writing."""

import os
import sys
from collections.abc import Iterator

from seedfsm.coding.git import Git
from seedfsm.coding.site import Site
from seedfsm.coding.surfaces import Atlas
from seedfsm.harnesses.command import PACKAGE
from seedfsm.spec.resolved import Spec


def guarded_paths(site: Site, spec: Spec) -> Iterator[str]:
    """From the project. Of a directory that also holds ordinary files, only the guarded ones."""
    atlas = Atlas(spec, site.places(os.environ))
    for root in atlas.guarded_roots():
        is_whole = atlas.is_guarded(f"{root}/any/any") or root.startswith(".")
        if root and (is_whole or not (site.root / root).is_dir()):
            yield root
        else:
            yield from filter(atlas.is_guarded, Git(site.root, os.environ).tracked(root or "."))


def store_path(site: Site) -> str:
    return str(site.common_directory / "seedfsm")


def program_paths() -> list[str]:
    """The whole environment counts, since any `.pth` file in it runs in the hook."""
    paths = (PACKAGE, PACKAGE / "specs", sys.prefix, sys.base_prefix)
    real = sorted({os.path.realpath(path) for path in paths})
    return [path for path in real if not any(path.startswith(f"{other}/") for other in real)]
