"""One adapter for each harness. Adapters translate; the spec decides."""
