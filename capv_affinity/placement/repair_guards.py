"""Checks whether a Machine may be disrupted now, for a repair or to rebalance its pool."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.times import timestamp
from capv_affinity.inventory.model import HostState, Inventory
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.policy.windows import NO_OVERLAP

_DAY = 86_400


class Wait(NamedTuple):
    why: str
    until: float | None = None
    """The time at which to look again, if nothing else will show that the wait is over."""


def is_marked(state: MachineState) -> bool:
    """Return whether a repair or a rebalance has marked the Machine for replacement."""
    return state.machine.replacement_asked_by == names.REMEDIATE_BY_US


def why_protected(state: MachineState) -> str:
    machine = state.machine
    return f"the {machine.noun} has the annotation {names.DO_NOT_DISRUPT}" if machine.do_not_disrupt else ""


def why_not_allowed(state: MachineState, snapshot: Snapshot) -> Wait | None:
    """Return why the Machine's annotation or its disruption windows forbid disrupting it now, if they do.

    Ask this last. A Placement that waits for something else would otherwise change whenever a window opens or closes.
    """
    if why := why_protected(state):
        return Wait(why)
    if not snapshot.options.keeps_to_windows:
        return None
    opening = state.machine.effective_policy.disruption.windows.next_opening(snapshot.now)
    if opening is None:
        return Wait(NO_OVERLAP, (snapshot.now // _DAY + 1) * _DAY)
    if opening.start > snapshot.now:
        return Wait(f"the next disruption window opens at {timestamp(opening.start)}", opening.start)
    return None


def end_of_window(state: MachineState, now: float) -> float | None:
    windows = state.machine.effective_policy.disruption.windows
    return opening.end if windows.layers and (opening := windows.next_opening(now)) else None


def why_maintenance_goes_first(states: Iterable[MachineState], inventory: Inventory) -> str:
    """Return which of these Machines a host's maintenance is disrupting, or is about to, or ""."""
    for state in states:
        machine, host = state.machine, inventory.hosts.get(state.host or "")
        if machine.evacuation is not None:
            return f"{machine.name} is being evacuated"
        if machine.yielded_from and any(
            each.name == machine.yielded_from and each.state is not HostState.CONNECTED
            for each in inventory.hosts.values()
        ):
            return f"{machine.name} has yielded to maintenance"
        if host and host.state is HostState.ENTERING_MAINTENANCE and state.is_running:
            return f"{host.name}, which runs {machine.name}, is entering maintenance"
    return ""


def why_disruption_is_unsafe(state: MachineState, everyone: Sequence[MachineState], inventory: Inventory) -> str:
    machine = state.machine
    pool = [other for other in everyone if other.machine.is_in_pool_of(machine)]
    for other in everyone:
        is_peer = other is not state and (other.machine.is_in_pool_of(machine) or other.machine.is_parted_from(machine))
        if is_peer and not is_healthy(other, inventory):
            return f"its peer {other.machine.name} is not healthy{other.machine.advice_if_stale}"
    if (machine.owner and machine.owner.replicas) not in (None, len(pool)) or any(
        other.machine.is_outgoing for other in pool
    ):
        return "its pool is being scaled or rolled"
    return ""


def is_healthy(state: MachineState, inventory: Inventory) -> bool:
    machine, host = state.machine, inventory.hosts.get(state.host or "")
    if not state.is_running or host is None or host.state is not HostState.CONNECTED:
        return False
    return machine.is_ready and not machine.is_deleting and machine.replacement_asked_by is None
