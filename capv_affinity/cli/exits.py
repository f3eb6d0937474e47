"""Exit codes."""

FINE = 0
TROUBLE = 1
"""Something is unplaced, invalid or violated."""
UNUSABLE = 2
INTERRUPTED = 130


class UnusableError(Exception):
    """The input or a server could not be used. The cause goes to standard error, with no traceback."""
