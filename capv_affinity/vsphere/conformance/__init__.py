"""Tries what we assume of vCenter on a real one. docs/assumptions.md says what hangs on each assumption."""
