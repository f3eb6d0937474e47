"""Finds new hosts for the VMs that leave some hosts. Each VM counts on its new host for the VMs that follow."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from capv_affinity.inventory.model import HostState, Inventory
from capv_affinity.model.location import Zones
from capv_affinity.model.machine_state import HostLimit, MachineState
from capv_affinity.placement.displacement import within_its_spreads
from capv_affinity.placement.partitions import partitions_of
from capv_affinity.placement.relocation import Plan, Relocation, Relocations
from capv_affinity.placement.scheduling import schedule
from capv_affinity.scheduler.constraints import Constraints, Identity

_NOBODY = Identity("", "", "", {})
"""An identity that no term matches."""


class NewHosts:
    def __init__(self, inventory: Inventory, zones: Zones, placed: Sequence[MachineState], emptied: Set[str]) -> None:
        closed = {id: replace(inventory.hosts[id], state=HostState.ENTERING_MAINTENANCE) for id in emptied}
        self._inventory = replace(inventory, hosts={**inventory.hosts, **closed})
        self._zones, self._emptied = zones, emptied
        self._states = {s.machine.key: s.on(s.moving.host) if s.moving and s.moving.live else s for s in placed}
        partitions = partitions_of([state.machine for state in placed])
        self._partitions = {machine.key: partition for machine, partition in partitions.items()}

    def for_migration(self, state: MachineState, migratable: Set[str]) -> Plan | str:
        """Plan to migrate a VM to a valid host, with the `migratable` VMs that must stay with it, or return why not."""
        key, around = state.machine.key, self._around(state)
        relocations = Relocations(self._inventory, self._zones, around)
        tied = [self._states[each] for each in sorted(relocations.tied_to(key))]
        moving = [self._within_spreads(s, around) for s in tied if s.machine.key in migratable and s.host == state.host]
        plan = relocations.together(moving, {each.machine.key for each in tied})
        # Affinity is not mutual, so a VM is not drawn to the host of a follower that has migrated before it.
        for host in sorted({each.host for each in tied if each.host} - self._emptied) if isinstance(plan, str) else ():
            limit = HostLimit("lack(s) the VMs that have to stay with it", frozenset([host]))
            limited = [replace(each, host_limits=(*each.host_limits, limit)) for each in moving]
            if isinstance(joined := relocations.together(limited, {each.machine.key for each in tied}), dict):
                return joined
        return plan

    def for_yielding(self, state: MachineState) -> Relocation | str:
        """Find a host for a VM whose terms give way, or return why there is none. `hostAffinity` gives way last."""
        others = [each for each in self._around(state) if each.machine.key != state.machine.key]
        key = state.machine.key
        for pending in _with_fewer_terms(state, self._limits_of_partners(state)):
            result = schedule(self._inventory, self._zones, others, [pending])
            if key in result.decisions:
                return Relocation(result.decisions[key], 0, key in result.refused_everywhere)
        return result.obstacles[key].message

    def for_replacement(self, state: MachineState) -> Relocation | str:
        """Find a valid host for the Machine that would replace this one, or return why there is none."""
        key, around = state.machine.key, self._around(state)
        new = replace(self._within_spreads(state, around), vm=None, ruled_out=frozenset())
        plan = Relocations(self._inventory, self._zones, around).together([new], {key})
        return plan if isinstance(plan, str) else plan[key]

    def reserve(self, key: str, found: Relocation) -> None:
        self._states[key] = self._states[key].on(found.decision.host.id)

    def _around(self, state: MachineState) -> list[MachineState]:
        """Return the Machines that matter to this one. For speed, the others count only as load on their hosts."""
        partition = self._partitions[state.machine.key]
        return [s for key, s in self._states.items() if self._partitions[key] == partition or not _is_only_load(s)]

    def _within_spreads(self, state: MachineState, around: Sequence[MachineState]) -> MachineState:
        return replace(state, host_limits=within_its_spreads(self._inventory, self._zones, around, state))

    def _limits_of_partners(self, state: MachineState) -> tuple[HostLimit, ...]:
        partners = (other for other in self._states.values() if other.machine.must_share_a_host_with(state.machine))
        hosts = frozenset(other.host for other in partners if other.host) - self._emptied
        return (HostLimit("lack(s) the VMs that have to stay with it", hosts),) if hosts else ()


def _is_only_load(state: MachineState) -> bool:
    return state.is_plain_load and state.vm is not None and state.vm.host == state.host


def _with_fewer_terms(state: MachineState, with_partners: tuple[HostLimit, ...]) -> Iterator[MachineState]:
    """Yield the VM as a new one, first with its host affinity and then without. Its ceilings never give way."""
    machine, own = state.machine, state.machine.constraints
    for host_terms in dict.fromkeys((own.host_terms, ())):
        kept = Constraints(host_terms=host_terms, host_preferences=own.host_preferences, ceilings=own.ceilings)
        policy = replace(machine.effective_policy, identity=_NOBODY, reported=kept, constraints=kept, enforced=kept)
        relaxed = replace(state, machine=replace(machine, effective_policy=policy), host=None)
        yield from (replace(relaxed, host_limits=limits) for limits in dict.fromkeys((with_partners, ())))
