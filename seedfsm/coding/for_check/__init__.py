"""What the checker and `diff` ask of the coding domain. See `check.domain.Checkable`."""

from seedfsm.coding.for_check.examples import tried_examples
lazy from seedfsm.coding.for_check.edits import edited_tables
lazy from seedfsm.coding.for_check.samples import fallback, sampled_inputs

__all__ = ["edited_tables", "fallback", "sampled_inputs", "tried_examples"]
