"""Serve the agent's moves over MCP, on stdin and stdout: the tools `fire`, `status` and `ask`.

`seedfsm init` registers this server with the harness, which starts it. No tool approves anything.
"""

import argparse
import asyncio
from pathlib import Path

from seedfsm.coding.site import Site
from seedfsm.harnesses.presence import serving
lazy from seedfsm.mcp.server import serve


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    # The mark comes first: the SDK takes a second to load, and the session may start meanwhile.
    with serving(Site.find(Path.cwd())):
        asyncio.run(serve())
    return 0
