"""A second checker: specs are translated to Promela and searched by SPIN.

It shares the loader and the expression parser with seedfsm, and nothing else. Nesting, `@back`,
work, interlocks and the values of facts are worked out here afresh.

SPIN checks ranges, and invariants with `always`, `then`, `after` or `between`. It does not check
`can_reach`, which says that some path exists, and so cannot be written as an assertion or in LTL.
"""
