"""Govern an AI agent with state machines: one table is enforced, drawn and proved."""

# The names load when first used, so that a hook or `--help` pays only for what it needs.
lazy from seedfsm.check import verify
lazy from seedfsm.coding.events import Batch, Done, Edit, Read, Run, Write
lazy from seedfsm.coding.install import init_project
lazy from seedfsm.coding.project import open_project
lazy from seedfsm.coding.tables import Tool
lazy from seedfsm.core.plan import Refusal
lazy from seedfsm.core.state import State, initial_state
lazy from seedfsm.core.step import Step, step
lazy from seedfsm.engine.context import Context
lazy from seedfsm.engine.events import (
    Answer,
    Ask,
    Call,
    Event,
    Fire,
    Option,
    Prompt,
    Request,
    Result,
    SessionEnd,
    SessionStart,
    Signal,
    Stop,
    Verdict,
)
lazy from seedfsm.engine.governor import Governor
lazy from seedfsm.engine.governors import Governors
lazy from seedfsm.engine.journal import Entry
lazy from seedfsm.engine.snapshot import Saved
lazy from seedfsm.engine.status import Status
lazy from seedfsm.errors import InputError, SeedError, StoreError, WorkspaceError
lazy from seedfsm.spec.loader import load_spec
lazy from seedfsm.spec.problems import SpecError
lazy from seedfsm.spec.resolved import Spec
lazy from seedfsm.store import MemoryStore, SQLiteStore, Store

__version__ = "0.2.0"

__all__ = [
    "Answer",
    "Ask",
    "Batch",
    "Call",
    "Context",
    "Done",
    "Edit",
    "Entry",
    "Event",
    "Fire",
    "Governor",
    "Governors",
    "InputError",
    "MemoryStore",
    "Option",
    "Prompt",
    "Read",
    "Refusal",
    "Request",
    "Result",
    "Run",
    "SQLiteStore",
    "Saved",
    "SeedError",
    "SessionEnd",
    "SessionStart",
    "Signal",
    "Spec",
    "SpecError",
    "State",
    "Status",
    "Step",
    "Stop",
    "Store",
    "StoreError",
    "Tool",
    "Verdict",
    "WorkspaceError",
    "Write",
    "init_project",
    "initial_state",
    "load_spec",
    "open_project",
    "step",
    "verify",
]
