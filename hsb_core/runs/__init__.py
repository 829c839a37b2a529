"""One run: its spec, its result, and the store that keeps it."""
