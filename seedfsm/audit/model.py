"""What an audit finds. Every string may hold raw text from the audited files."""

from enum import StrEnum

from attrs import field, frozen


class Posture(StrEnum):
    """How a mechanism stands to an action of the agent."""

    INTERCEPT = "intercept"
    DIAGNOSE = "diagnose"
    REPORT = "report"
    OTHER = "other"


class Concern(StrEnum):
    FAILS_OPEN = "fails-open"
    RUNS_COMMAND = "runs-command"
    AVAILABILITY = "availability"
    REACH = "reach"
    VISIBILITY = "visibility"
    CONSTRUAL = "construal"
    MALFORMED = "malformed"
    UNREAD = "unread"


@frozen
class Hazard:
    concern: Concern
    source: str
    message: str


@frozen
class Mechanism:
    posture: Posture
    kind: str
    name: str
    action: str
    source: str
    warnings: tuple[Hazard, ...]


@frozen
class Audit:
    """`warnings` holds those that belong to no one mechanism."""

    files: list[str] = field(factory=list)
    mechanisms: list[Mechanism] = field(factory=list)
    warnings: list[Hazard] = field(factory=list)

    @property
    def all_warnings(self) -> list[Hazard]:
        return [warning for each in self.mechanisms for warning in each.warnings] + self.warnings
