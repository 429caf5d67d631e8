"""Where the snapshot and the journal are kept."""

from seedfsm.store.memory import MemoryStore
from seedfsm.store.protocol import Change, Ledger, NewerFormat, Store
from seedfsm.store.sqlite import SQLiteStore

__all__ = ["Change", "Ledger", "MemoryStore", "NewerFormat", "SQLiteStore", "Store"]
