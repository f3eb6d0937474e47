"""Turns the Machines of one partition into the problem that `scheduler.rebalancing` solves, and back."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from capv_affinity.inventory.model import Drs, Inventory
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine_state import HostLimit, MachineState
from capv_affinity.placement.rebalance.drs import LastingGains, optional_rules_of_others
from capv_affinity.placement.remediation import RemediationContext
from capv_affinity.placement.scheduling import Decision, SchedulingProblem, schedule
from capv_affinity.policy.disruption import Repair
from capv_affinity.scheduler.rebalancing import Mover, Rebalancer


class NextMove(NamedTuple):
    state: MachineState
    decision: Decision
    """Where the VM is migrated to, or where its replacement will run."""


def is_replaced(state: MachineState) -> bool:
    return state.machine.effective_policy.disruption.rebalance is Repair.REPLACE


def _without_the_replaced(inventory: Inventory, states: Sequence[MachineState]) -> Inventory:
    """A Machine that is marked for replacement is deleted first, so its VM takes no room from the new one."""
    gone = {state.vm.id for state in states if state.vm and is_replaced(state)}
    return replace(inventory, vms={id: vm for id, vm in inventory.vms.items() if id not in gone}) if gone else inventory


class Moves:
    def __init__(self, context: RemediationContext, asking: Sequence[MachineState]) -> None:
        """`asking` are the Machines of one partition that ask to be rebalanced. Each has a VM on a host."""
        inventory, zones, placed = context.inventory, context.snapshot.zones, context.relocations_for(asking[0]).states
        self._inventory, self._zones, self._placed = inventory, zones, placed
        self._eligible = context.schedule.eligible
        self._as_new = {state.machine.key: self._without_a_host(state) for state in asking}
        others = [state for state in placed if state.machine.key not in self._as_new]
        self._problem = problem = SchedulingProblem(
            _without_the_replaced(inventory, asking), zones, others, list(self._as_new.values())
        )
        self.obstacle = next((problem.obstacles[key].message for key in self._as_new if key in problem.obstacles), "")
        """Why the possible hosts of some Machine are unknown. If this is set, nothing else may be asked."""
        by_key, position = {state.machine.key: state for state in placed}, problem.hosts.position
        vms = [*problem.placed, *(vm._replace(host=position[by_key[vm.name].host or ""]) for vm in problem.pending)]
        self._vms = {vm.name: vm for vm in vms}
        enforced = {vm.shape: by_key[vm.name].machine.effective_policy.enforced for vm in vms}
        self._rebalancer = Rebalancer(problem.topology, vms, enforced)
        self._movers: dict[Hashable, Mover] = {}
        self._better: dict[Hashable, bool] = {}
        self._improving: dict[Hashable, int] = {}

    def has_a_better_host(self, state: MachineState) -> bool:
        """Return whether the VM's pool would gain from some host, even one that is full or ruled out for now."""
        seat = self._vms[state.machine.key].shape, self._source(state)
        if seat not in self._better:
            self._better[seat] = self._rebalancer.has_a_better_host(*seat)
        return self._better[seat]

    def can_improve(self, state: MachineState) -> bool:
        return bool(self._improving_hosts(self._mover(state), self._source(state)))

    def is_left_to_drs(self, state: MachineState) -> bool:
        """Return whether a move that is not an improvement would be one without DRS."""
        return bool(self._improving_hosts(self._mover(state, ignoring_drs=True), self._source(state)))

    def next_move(self, movable: Sequence[MachineState], only: MachineState | None = None) -> NextMove | None:
        """Return the next move of one of `movable`, of which the first wins a tie, or that of `only`."""
        movers = [(self._mover(state), self._source(state)) for state in movable]
        found = self._rebalancer.next_move(movers, movable.index(only) if only else None)
        if found is None:
            return None
        state, host = movable[found[0]], self._problem.hosts.all[found[1]]
        key, new = state.machine.key, self._as_new[state.machine.key]
        if not is_replaced(state):
            new = replace(new, host_limits=(HostLimit("would not be the best move", frozenset([host.id])),))
        others = [other for other in self._placed if other.machine.key != key]
        inventory = _without_the_replaced(self._inventory, [state])
        decision = schedule(inventory, self._zones, others, [new]).decisions.get(key)
        improving = self._improving_hosts(*movers[found[0]])
        if decision is None or not improving >> self._problem.hosts.position[decision.host.id] & 1:
            return None
        return NextMove(state, decision)

    def _improving_hosts(self, mover: Mover, source: int) -> int:
        if (mover, source) not in self._improving:
            self._improving[mover, source] = sum(each.hosts for each in self._rebalancer.improvements(mover, source))
        return self._improving[mover, source]

    def _without_a_host(self, state: MachineState) -> MachineState:
        """Return the VM as the scheduler should see it. A replacement is cloned anew, so it has no VM yet."""
        assert state.vm is not None
        if is_replaced(state):
            reach = state.machine.reach  # Where we chose the failure domain, we choose again for the replacement.
            reach = reach._replace(choices=reach.alternatives or reach.choices, alternatives=())
            return MachineState(replace(state.machine, reach=reach, has_booted=False), None, Stage.UNCLONED, None)
        return replace(state, host=None, host_limits=tuple(optional_rules_of_others(state.vm, self._inventory)))

    def _source(self, state: MachineState) -> int:
        return self._problem.hosts.position[state.host or ""]

    def _mover(self, state: MachineState, *, ignoring_drs: bool = False) -> Mover:
        problem, machine = self._problem, state.machine
        shape = self._vms[machine.key].shape
        automated = frozenset(() if ignoring_drs else self._automated_compute_clusters(state))
        if (shape, automated) not in self._movers:
            hosts = problem.hosts.mask(host.id for host in problem.hosts.all if host.compute_cluster in automated)
            eligible = problem.hosts.mask(self._eligible[machine.key])
            lasting = LastingGains(machine.effective_policy, problem.topology, hosts, eligible)
            self._movers[shape, automated] = Mover(shape, is_replaced(state), lasting)
        return self._movers[shape, automated]

    def _automated_compute_clusters(self, state: MachineState) -> list[str]:
        """Return where DRS would decide on the host. A partially automated DRS does so for a replacement."""
        clusters = self._inventory.compute_clusters.values()
        if is_replaced(state):
            return [each.id for each in clusters if each.drs.picks_at_power_on]
        return [each.id for each in clusters if each.drs_of(state.vm.id if state.vm else "") is Drs.FULLY_AUTOMATED]
