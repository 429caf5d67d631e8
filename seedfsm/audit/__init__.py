"""List what a Claude Code plugin or settings file would do to a session, without running it."""

from seedfsm.audit.layout import audit
from seedfsm.audit.model import Audit, Concern, Hazard, Mechanism, Posture

__all__ = ["Audit", "Concern", "Hazard", "Mechanism", "Posture", "audit"]
