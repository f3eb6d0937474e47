"""Exit codes."""

FINE = 0
UNUSABLE = 2


class UnusableError(Exception):
    """The input or a server could not be used. The cause goes to standard error, with no traceback."""
