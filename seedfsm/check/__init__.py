"""The exhaustive checker.

`packing` makes a state an integer and `symmetry` picks one state of each family. `model` asks
`step` what each event does, once for each combination of the values that it reads. `cones` works
out which values each check depends on, and `searches` has `space` find the states of those values
alone. `judge`, `order` and `reach` judge invariants there, and `verification` reports.
"""

from seedfsm.check.bounds import MAX_STATES, Bounds
from seedfsm.check.report import Report, TraceStep, Violation
from seedfsm.check.verification import verify
lazy from seedfsm.check.mutation import Fate, Mutant, mutants, mutate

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
