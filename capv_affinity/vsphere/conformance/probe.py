"""A probe's docstring is its assumption. It returns if that holds, and raises if not."""

from collections.abc import Callable

from capv_affinity.vsphere.conformance.scratch import Scratch

Probe = Callable[[Scratch], None]


class RefutedError(Exception):
    """vCenter did something else."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise RefutedError(otherwise)
