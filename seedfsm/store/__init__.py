"""Where the snapshot and the journal are kept."""

from seedfsm.store.memory import MemoryStore
from seedfsm.store.protocol import Change, Ledger, Store
from seedfsm.store.sqlite import SQLiteStore

__all__ = ["Change", "Ledger", "MemoryStore", "SQLiteStore", "Store"]
