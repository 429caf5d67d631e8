"""Whether the MCP server is running for a project, so that refusals name tools that exist.

Each server locks a byte of one file. The system drops the lock however the server ends.
"""

import contextlib
import os
from collections.abc import Iterator

from seedfsm.coding.site import Site


@contextlib.contextmanager
def serving(site: Site | None) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            if site:
                mark = stack.enter_context(open(_mark(site), "wb"))
                mark.seek(os.getpid())
                os.lockf(mark.fileno(), os.F_TLOCK, 1)
        yield


def is_served(site: Site) -> bool:
    try:
        mark = os.open(_mark(site), os.O_RDONLY)
    except OSError:
        return False
    try:
        os.lockf(mark, os.F_TEST, 0)
    except OSError:
        return True
    finally:
        os.close(mark)
    return False


def _mark(site: Site) -> str:
    """It is not in a worktree's own store, which may not exist when the server starts."""
    return f"{site.shared}/serving-{site.worktree}"
