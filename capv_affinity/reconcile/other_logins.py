"""Finds the Machines under other vCenter logins that an evacuation has to take into account.

Each login is evaluated on its own. But Clusters with different logins may share hosts, and so have to take turns, and a
quorum may span vCenters.
"""

from collections.abc import Iterator, Set
from dataclasses import replace

from capv_affinity.inventory.model import HostState
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.reconcile.inputs import Inputs
from capv_affinity.reconcile.observation import Observer, find_vm


def evacuating_elsewhere(
    snapshot: Snapshot, everyone: Set[Machine], inputs: Inputs, observer: Observer
) -> Iterator[MachineState]:
    """Yield the states of those Machines, each as its own login shows it."""
    if len(snapshot.states) + len(snapshot.peers) == len(everyone):
        return
    if all(host.state is not HostState.ENTERING_MAINTENANCE for host in snapshot.inventory.hosts.values()):
        return
    seen = {state.machine for state in snapshot.everyone}
    clusters = {machine.identity.own_cluster for machine in seen if _evacuates(machine)}
    for machine in sorted(everyone - seen, key=lambda machine: machine.key) if clusters else ():
        theirs = inputs.session_of(machine)
        shares_hosts = machine.location.server == snapshot.session.server
        if machine.identity.own_cluster not in clusters and not (shares_hosts and _evacuates(machine)):
            continue
        reading = inputs.readings[theirs] if isinstance(theirs, SessionId) else None
        state = observer.observe(machine, find_vm(reading.inventory, machine) if isinstance(reading, Reading) else None)
        yield state if shares_hosts else _without_host_ids(state)


def _evacuates(machine: Machine) -> bool:
    return bool(machine.evacuation or machine.effective_policy.disruption.evacuation)


def _without_host_ids(state: MachineState) -> MachineState:
    """Hosts of different vCenters may have the same id."""
    record = state.evacuation._replace(host_id="") if state.evacuation else None
    return replace(state, host=None, moving=None, evacuation=record)
