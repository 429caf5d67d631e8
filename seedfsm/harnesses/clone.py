"""Setting up a teammate's clone, at the first event that its shared wiring reports."""

import fcntl
import os
from collections.abc import Mapping
from pathlib import Path

from seedfsm.coding.install import init, site_for
from seedfsm.coding.site import SPEC_FILE
from seedfsm.errors import WorkspaceError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.command import hook_script
from seedfsm.harnesses.harness import Harness


def set_up(harness: Harness, environ: Mapping[str, str]) -> str:
    """Returns what to tell the operator. No committed file changes."""
    start = Path(environ.get(harness.project_variable) or ".").resolve()
    root = next((each for each in (start, *start.parents) if (each / SPEC_FILE).is_file()), None)
    if root is None:
        raise WorkspaceError(f"the hooks are shared, but {SPEC_FILE} was not committed with them")
    site = site_for(root)
    main = wiring.main_site(site)
    # The lock keeps the hooks of parallel calls from setting up at once.
    lock = os.open(site.common_directory, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        site = main if wiring.is_shared(harness, main) else site
        if hook_script(site, harness.name).exists():
            return ""
        init(site, "seed", wiring.Hooks(harness, shared=True, clone=True), environ)
    finally:
        os.close(lock)
    return f"seedfsm now governs this clone, by the rules in {SPEC_FILE}."
