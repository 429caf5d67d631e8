"""The exhaustive checker.

`packing` makes a state an integer and `symmetry` picks one state of each family. `model` asks
`step` what each event does, once for each combination of the values that it reads. `space` finds
the reachable states and `claims` judges invariants over them. `verification` puts these together.
"""

from seedfsm.check.bounds import MAX_STATES, Bounds
from seedfsm.check.mutation import Fate, Mutant, mutants, mutate
from seedfsm.check.report import Report, TraceStep, Violation
from seedfsm.check.verification import verify

__all__ = [
    "MAX_STATES",
    "Bounds",
    "Fate",
    "Mutant",
    "Report",
    "TraceStep",
    "Violation",
    "mutants",
    "mutate",
    "verify",
]
