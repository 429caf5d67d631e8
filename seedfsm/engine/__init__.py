"""Turns an event into a decision: supplies the facts, calls `step` and keeps the journal."""
