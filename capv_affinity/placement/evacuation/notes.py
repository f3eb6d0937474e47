"""What a Placement says while its VM is being evacuated."""

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.placement.remediation import Remediation

PATIENCE = 600.0
"""Seconds that a drain, a boot or a replacement may take before we report it."""


def progress(text: str) -> Remediation:
    return Remediation(Condition(Reason.EVACUATING, text))


def waiting(host: str, waits_for: str) -> Remediation:
    text = f"{host} is entering maintenance, and the VM waits for {waits_for}"
    return Remediation(Condition(Reason.EVACUATION_WAITING, text))


def blocking(host: str, why: str) -> Remediation:
    return Remediation(Condition(Reason.BLOCKS_MAINTENANCE, f"{host} cannot enter maintenance: {why}"))
