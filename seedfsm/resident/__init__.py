"""A process that keeps the library warm, and the small client that reaches it.

The resident is only a cache. Three rules make it safe to lose at any moment:

1. It judges, and does no work. An event that would run tests, commit or change the project's files
   is handed back untouched, and the caller sees it through in its own process.
2. A request is one transaction of the store, and its reply is sent before the commit, with a
   receipt. If the resident then dies, the journal tells the caller whether that reply stands.
3. Nothing in it takes long, so a caller that has waited too long kills it and carries on alone.
"""
