"""`init` for an agent that runs in your own process: rules, store and seal, and no hooks."""

import os
from pathlib import Path
from typing import Any

from seedfsm.coding import install
from seedfsm.coding.project import Project
from seedfsm.engine.governor import Governor
from seedfsm.harnesses.wiring import write_launcher


def init_project(
    directory: str | os.PathLike[str], spec: str | os.PathLike[str] = "seed", **extensions: Any
) -> Governor:
    """Govern a directory of a git repository, and return its governor. No harness is wired.

    A project that is governed already keeps its spec, state and seal. Takes the `tools`, `facts`,
    `effects` and `work` of `Governor`.
    """
    site = install.site_for(Path(directory))
    if not install.is_sealed(site):
        drafted, files = install.draft_spec(site, os.fspath(spec), os.environ)
        install.take_seal(install.create(site, files), drafted, os.environ)
    write_launcher(site)
    return Project(site).governor(**extensions)
