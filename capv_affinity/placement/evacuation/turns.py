"""Decides which host each Cluster works on. A Cluster works on one host at a time, until its Machines are back.

Clusters that share hosts have to agree. No VM can be powered on on a host that is entering maintenance, so if one
Cluster shut a VM down on the first host and another on the second, neither host could ever be emptied. So work on
a host begins only when all Clusters on it are free, and then all of them join in. Hosts take turns in order of name.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from capv_affinity.inventory.model import HostState, Inventory
from capv_affinity.model.evacuation import Step
from capv_affinity.model.machine_state import MachineState
from capv_affinity.scheduler.constraints import Peers

_EASY_TO_UNDO = {Step.DRAINING: 1, Step.UNCORDONING: 2}


class Work(NamedTuple):
    """The host that a Cluster works on."""

    host_id: str
    host: str


class Turns:
    def __init__(
        self,
        inventory: Inventory,
        everyone: Sequence[MachineState],
        waiting: Iterable[MachineState],
        ready: Set[str],
        going_back: Iterable[MachineState] = (),
    ) -> None:
        """`waiting` has the VMs that we have to get off their hosts, and `ready` the keys of those that could start.
        `going_back` has those that have yielded and now have a valid host, which no other VM should take first."""
        self._clusters_on: dict[str, set[Peers]] = defaultdict(set)
        could_start = set()
        for state in waiting:
            self._clusters_on[state.host or ""].add(state.machine.identity.own_cluster)
            if state.machine.key in ready:
                could_start.add(state.host)
        self._work = _begun(inventory, everyone, set().union(*self._clusters_on.values()))
        hosts = sorted((inventory.hosts[id] for id in self._clusters_on), key=lambda host: host.path)
        begun = {work.host_id for work in self._work.values()}
        urgent = {state.host for state in going_back}
        for host in sorted(hosts, key=lambda host: (host.id not in begun, host.id not in urgent)):
            clusters = self._clusters_on[host.id]
            if host.id in begun or (host.id in could_start and clusters.isdisjoint(self._work)):
                self._work = dict.fromkeys(clusters, Work(host.id, host.name)) | self._work

    def host_of(self, state: MachineState) -> str | None:
        """Return the id of the host that the Machine's Cluster works on."""
        work = self._work.get(state.machine.identity.own_cluster)
        return work.host_id if work else None

    def why_not_yet(self, state: MachineState) -> str:
        """Return what a VM waits for, or "" if no work on another host is in its way."""
        if work := self._work.get(state.machine.identity.own_cluster):
            who = "its cluster" if state.machine.cluster and state.machine.cluster.is_stand_in else "its Cluster"
            return "" if work.host_id == state.host else f"{who} to finish with {work.host or 'another host'}"
        others = sorted(self._work[each].host for each in self._clusters_on[state.host or ""] if each in self._work)
        return f"another Cluster on this host to finish with {others[0]}" if others else ""


def _begun(inventory: Inventory, everyone: Sequence[MachineState], waiting: Set[Peers]) -> dict[Peers, Work]:
    """Return the work that has begun in each Cluster. If a late write has begun a second host, the work that is harder
    to undo goes on."""
    out_of_service = {
        (host.datacenter, host.name): host.id
        for host in inventory.hosts.values()
        if host.state is not HostState.CONNECTED
    }
    found: dict[Peers, list[tuple[int, float, Work]]] = defaultdict(list)
    for state in everyone:
        cluster = state.machine.identity.own_cluster
        if (state.evacuation or cluster in waiting) and (ranked := _work_on(state, inventory, out_of_service)):
            found[cluster].append(ranked)
    return {cluster: min(ranked)[-1] for cluster, ranked in found.items()}


def _work_on(
    state: MachineState, inventory: Inventory, out_of_service: Mapping[tuple[str, str], str]
) -> tuple[int, float, Work] | None:
    record, machine = state.evacuation, state.machine
    if machine.is_deleting and not (record and state.is_running and state.host == record.host_id):
        return None
    if record:
        return _EASY_TO_UNDO.get(record.step, 0), record.since, Work(record.host_id, record.host)
    current = inventory.hosts.get(state.host or "")
    if current and (host := out_of_service.get((current.datacenter, machine.yielded_from))):
        return 3, float(state.host == host), Work(host, machine.yielded_from)
    source = inventory.hosts.get(state.moving.source) if state.moving else current
    return (4, 0.0, Work(source.id, source.name)) if source and state.may_be_evacuating_live else None
