"""A whole management cluster on one machine, without containers. docs/sandbox.md says how to use it."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class SandboxError(Exception):
    """A failure whose message is all that the user needs."""
