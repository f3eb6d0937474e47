"""How reading fails."""

from capv_affinity.api.model import FieldPath


class InputError(Exception):
    """A file cannot be used. The message names it, and the line and field where there are any."""


class FieldError(Exception):
    """Raised where the value is known and its file is not. Each level above adds its key to `path`."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem)
        self.path: FieldPath = path

    def below(self, key: str | int) -> "FieldError":
        self.path = (key, *self.path)
        return self
