"""What `doctor` finds."""

from enum import StrEnum

from attrs import frozen


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # worth knowing, but the project is governed as far as can be told
    PROBLEM = "problem"


@frozen
class Diagnosis:
    """`message` and `repair` may hold raw text from the project's files."""

    level: Level
    name: str
    message: str
    repair: str = ""
    harness: str | None = None


def ok(name: str, message: str) -> Diagnosis:
    return Diagnosis(Level.OK, name, message)


def warning(name: str, message: str, repair: str) -> Diagnosis:
    return Diagnosis(Level.WARNING, name, message, repair)


def problem(name: str, message: str, repair: str) -> Diagnosis:
    return Diagnosis(Level.PROBLEM, name, message, repair)
