"""One adapter for each Python framework. Adapters translate; the spec decides."""
