"""Plans how VMs that have yielded to maintenance return to a valid host."""

from collections.abc import Sequence, Set
from functools import cached_property

from capv_affinity.inventory.model import HostState, Inventory
from capv_affinity.model.location import Zones
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.departures import may_yield
from capv_affinity.placement.displacement import with_every_host_up, within_its_spreads
from capv_affinity.placement.relocation import Plan, Relocations


class Returns:
    def __init__(
        self, inventory: Inventory, zones: Zones, placed: Sequence[MachineState], can_migrate: Set[str]
    ) -> None:
        self._inventory, self._zones, self._placed, self._can_migrate = inventory, zones, placed, can_migrate
        self._states = {state.machine.key: state for state in placed}
        self._machines = [state.machine for state in placed]
        self._today = Relocations(inventory, zones, placed)

    def goes_on_yielding(self, key: str) -> bool:
        """Return whether the VM must keep yielding. It stops once its host is usable, its terms are satisfied there,
        and it would not have to move if every host were up."""
        state = self._states[key]
        if not may_yield(state.machine, self._machines):
            return False
        if self._inventory.hosts[state.host or ""].state is not HostState.CONNECTED or key in self._today.violating:
            return True
        plan = self._plan(self._once_all_are_up, key)
        return key in plan if isinstance(plan, dict) else self._awaits_a_host(state)

    def _awaits_a_host(self, state: MachineState) -> bool:
        """Return whether a host that is out of service would satisfy the VM's spread. VMs that fill it may leave."""
        home = self._inventory.compute_cluster_of(state.host or "").id
        for spread in within_its_spreads(self._inventory, self._zones, self._placed, state):
            hosts = (self._inventory.hosts[id] for id in spread.hosts)
            if any(host.compute_cluster == home and host.state is not HostState.CONNECTED for host in hosts):
                return True
        return False

    def way_back(self, key: str) -> Plan | str:
        """Plan the return, using the hosts that are up now. It may also move tied Machines that have not yielded."""
        return self._plan(self._today, key)

    @cached_property
    def _once_all_are_up(self) -> Relocations:
        return Relocations(with_every_host_up(self._inventory), self._zones, self._placed)

    def _plan(self, relocations: Relocations, key: str) -> Plan | str:
        tied, state = relocations.tied_to(key), self._states[key]
        if tied & relocations.violating:
            movable = {key for key in tied & self._can_migrate if may_yield(self._states[key].machine, self._machines)}
            if plan := relocations.plan_to_fix(key, movable):
                return plan
        spreads = within_its_spreads(self._inventory, self._zones, self._placed, state)
        return {} if all(state.host in each.hosts for each in spreads) else relocations.alone(key, spreads)
