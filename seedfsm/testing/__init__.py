"""Property tests for your own spec, integration or store. Needs the extra `testing`."""

try:
    import hypothesis as _hypothesis  # noqa: F401
except ModuleNotFoundError as error:
    message = "seedfsm.testing needs Hypothesis: install seedfsm with its extra `testing`"
    raise ModuleNotFoundError(message, name=error.name) from None

from seedfsm.testing.integration import Attempt, Connect
from seedfsm.testing.moves import Move, illegal_sequences, legal_sequences, play
from seedfsm.testing.stateful import stateful_test
from seedfsm.testing.stores import check_store

__all__ = [
    "Attempt",
    "Connect",
    "Move",
    "check_store",
    "illegal_sequences",
    "legal_sequences",
    "play",
    "stateful_test",
]
