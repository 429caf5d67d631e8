"""How large a world the checker explores."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase

from attrs import asdict, frozen

from seedfsm.errors import InputError

MAX_STATES = 500_000
MAX_BOUND = 6


@frozen
class Bounds:
    """How many of each there are. Facts of the type "name" always have two values."""

    jobs: int = 2
    plugins: int = 2
    tests: int = 2
    sessions: int = 2

    def __attrs_post_init__(self) -> None:
        for name, value in asdict(self).items():
            if type(value) is not int or not 1 <= value <= MAX_BOUND:
                raise InputError(f"the bound on {name} must be 1 to {MAX_BOUND}, not {value!r}")

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in asdict(self).items())

    def names(self) -> Mapping[str, Sequence[str]]:
        """The names of each kind, and the ids of jobs."""
        return {
            "job": [str(n + 1) for n in range(self.jobs)],
            "plugin": list(ascii_lowercase[: self.plugins]),
            "file": [f"test{n + 1}" for n in range(self.tests)],
            "session": [f"s{n + 1}" for n in range(self.sessions)],
            "name": ["x", "y"],
        }


DEFAULT_BOUNDS = Bounds()
