"""Takes an event: supplies the facts, calls `step`, runs the work and keeps the journal."""
