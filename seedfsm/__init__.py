"""Govern an AI agent with state machines: one table is enforced, drawn and proved."""

# The names load when first used, so that a hook or `--help` pays only for what it needs.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from seedfsm.check import verify as verify
    from seedfsm.coding.events import Batch as Batch
    from seedfsm.coding.events import Done as Done
    from seedfsm.coding.events import Edit as Edit
    from seedfsm.coding.events import Read as Read
    from seedfsm.coding.events import Run as Run
    from seedfsm.coding.events import Write as Write
    from seedfsm.coding.project import open_project as open_project
    from seedfsm.coding.tables import Tool as Tool
    from seedfsm.coding.unwired import init_project as init_project
    from seedfsm.core.state import State as State
    from seedfsm.core.state import initial_state as initial_state
    from seedfsm.core.step import Step as Step
    from seedfsm.core.step import step as step
    from seedfsm.engine.context import Context as Context
    from seedfsm.engine.events import Answer as Answer
    from seedfsm.engine.events import Ask as Ask
    from seedfsm.engine.events import Call as Call
    from seedfsm.engine.events import Fire as Fire
    from seedfsm.engine.events import Prompt as Prompt
    from seedfsm.engine.events import Request as Request
    from seedfsm.engine.events import SessionEnd as SessionEnd
    from seedfsm.engine.events import SessionStart as SessionStart
    from seedfsm.engine.events import Stop as Stop
    from seedfsm.engine.events import Verdict as Verdict
    from seedfsm.engine.governor import Governor as Governor
    from seedfsm.errors import InputError as InputError
    from seedfsm.errors import SeedError as SeedError
    from seedfsm.spec.loader import load_spec as load_spec
    from seedfsm.spec.problems import SpecError as SpecError
    from seedfsm.spec.resolved import Spec as Spec
    from seedfsm.store import MemoryStore as MemoryStore
    from seedfsm.store import SQLiteStore as SQLiteStore
    from seedfsm.store import Store as Store

__version__ = "0.1.0"

_MODULES = {
    "coding.unwired": "init_project",
    "check": "verify",
    "engine.context": "Context",
    "coding.events": "Batch Done Edit Read Run Write",
    "engine.events": "Answer Ask Call Fire Prompt Request SessionEnd SessionStart Stop Verdict",
    "core.state": "State initial_state",
    "core.step": "Step step",
    "errors": "InputError SeedError",
    "engine.governor": "Governor",
    "coding.project": "open_project",
    "spec.loader": "load_spec",
    "coding.tables": "Tool",
    "spec.problems": "SpecError",
    "spec.resolved": "Spec",
    "store": "MemoryStore SQLiteStore Store",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'seedfsm' has no attribute {name!r}")
        globals()[name] = getattr(__import__(f"seedfsm.{_HOMES[name]}", fromlist=[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
