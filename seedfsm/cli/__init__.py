"""The command line. Each command is a module with `arguments` and `run`, loaded when called."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from signal import Signals
from signal import signal as set_handler  # here the name `signal` is the command's

import seedfsm
from seedfsm.errors import InputError, SeedError
lazy from seedfsm.core.text import printable

COMMANDS = {
    "Govern a project": {
        "demo": "play the whole ceremony in a temporary repository",
        "init": "write the spec, wire the hooks and take the seal",
        "uninstall": "take the hooks out again",
        "status": "where things stand, and what may happen next",
        "fire": "fire one of the agent's triggers",
        "ask": "file a question for the operator",
        "approve": "read and answer a filed question",
        "signal": "fire one of the operator's triggers",
        "accept": "keep the changes of a breach",
        "recover": "write out work that a revert displaced",
        "mcp": "serve the agent's moves over MCP",
        "hook": "handle one event of a harness",
    },
    "Prove and show the rules": {
        "verify": "prove a spec's invariants",
        "diagram": "draw a spec",
        "table": "print its transition tables",
        "report": "write a review page",
        "diff": "what a new spec newly permits and refuses",
        "simulate": "try a spec on recorded conversations",
        "review": "check a branch's changes to guarded files",
        "lsp": "serve a spec's problems to an editor",
    },
    "Evidence and diagnosis": {
        "log": "show the journal",
        "replay": "check the journal against the rules",
        "doctor": "is this project really governed?",
        "repair": "rebuild a damaged store",
        "audit": "review a Claude Code plugin or settings file",
    },
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        atexit.register(gc.freeze)  # collecting what is about to vanish takes a tenth of a run
    chosen = _parser().parse_args(argv)
    command = importlib.import_module(f"seedfsm.cli.{chosen.command}")
    parser = argparse.ArgumentParser(
        f"seedfsm {chosen.command}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.arguments(parser)
    arguments = parser.parse_args(chosen.arguments)
    # Unwinding ends the tests that a lock has started; the default action would orphan them.
    set_handler(Signals.SIGTERM, lambda *_: sys.exit(128 + Signals.SIGTERM))
    try:
        status: int = command.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + Signals.SIGPIPE
    except KeyboardInterrupt:
        return 128 + Signals.SIGINT
    except (SeedError, OSError) as error:
        print(f"seedfsm: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return status


def _parser() -> argparse.ArgumentParser:
    groups = (
        f"{title}:\n" + "".join(f"  {name:<11}{purpose}\n" for name, purpose in commands.items())
        for title, commands in COMMANDS.items()
    )
    parser = argparse.ArgumentParser(
        "seedfsm",
        usage="seedfsm COMMAND [--help] ...",
        description=f"{seedfsm.__doc__}\n\n" + "\n".join(groups),
        epilog="Exit status: 0 done, 1 refused or a check failed, 2 bad usage or input.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = [name for commands in COMMANDS.values() for name in commands]
    parser.add_argument("--version", action="version", version=f"seedfsm {seedfsm.__version__}")
    parser.add_argument("command", choices=names, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser
