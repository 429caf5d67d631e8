"""Whether the MCP server is running for a project, so that refusals name tools that exist.

Each server locks a byte of one file. The system drops the lock however the server ends.
"""

import contextlib
import os
from collections.abc import Iterator

from seedfsm.coding.site import Site

_FILE = "serving"


@contextlib.contextmanager
def serving(site: Site | None) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            if site:
                mark = stack.enter_context((site.store / _FILE).open("wb"))
                mark.seek(os.getpid())
                os.lockf(mark.fileno(), os.F_TLOCK, 1)
        yield


def is_served(site: Site) -> bool:
    try:
        mark = os.open(f"{site.store}/{_FILE}", os.O_RDONLY)
    except OSError:
        return False
    try:
        os.lockf(mark, os.F_TEST, 0)
    except OSError:
        return True
    finally:
        os.close(mark)
    return False
