"""Works out how many more Machines each pool has room for, as the controller would place them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.inventory.model import NO_VOLUMES, Host, Inventory, Vm
from capv_affinity.model.hardware import Hardware
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.admission_control import AdmissionControl
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.placement.failover import Restart
from capv_affinity.placement.scheduling import SchedulingProblem
from capv_affinity.scheduler.constraints import Constraints, Identity
from capv_affinity.scheduler.headroom import Restarts, fits
from capv_affinity.scheduler.model import Eligibility, Shape
from capv_affinity.scheduler.topology import Topology


class Headroom(NamedTuple):
    machine: Machine
    """The Machine that new Machines of the pool are expected to resemble."""
    more: int
    more_with_one_host_down: int
    limited_by: str
    worst_host: Host | None = None
    is_exact: bool = True


def headroom(
    evaluation: Evaluation,
    is_wanted: Callable[[Machine], bool],
    running: Inventory,
    vm_ids: Mapping[str, str],
    restarts_after: Callable[[str], Sequence[Restart]],
    first_machines: Sequence[Machine] = (),
) -> list[Headroom]:
    """Return the headroom of each wanted pool.

    The inventory `running` has the VMs that HA's restarts refer to, and `vm_ids` has their ids by Machine key.
    `first_machines` has a Machine that does not exist yet for each empty pool that is wanted.
    """
    snapshot, schedule = evaluation.snapshot, evaluation.schedule
    pools = _pools(chain((state.machine for state in snapshot.states if is_wanted(state.machine)), first_machines))
    placed = [_as_placed(state, evaluation) for state in snapshot.everyone if state.machine.key in schedule.hosts]
    vms = {state.machine.key: state.vm for state in snapshot.states if state.vm and state.vm.host}
    newcomers = [_newcomer(pool, vms) for pool in pools]
    problem = SchedulingProblem(
        evaluation.inventory, snapshot.zones, placed, [each for each in newcomers if not each.machine.obstacle]
    )

    hosts, shapes = problem.hosts, {vm_ids.get(vm.name): vm.shape for vm in problem.placed}
    restarts = {id: restarts_after(id) for id, host in evaluation.inventory.hosts.items() if host.state.is_serving}
    outages = {hosts.position[id]: _moves(found, shapes, hosts.position) for id, found in restarts.items()}
    topology = Topology(problem.topology.hosts, _space_left(problem, evaluation))
    quotas_for = AdmissionControl(running, hosts, restarts).quotas_for
    found = fits(topology, problem.placed, [vm.shape for vm in problem.pending], outages, quotas_for)
    by_key = dict(zip((vm.name for vm in problem.pending), found, strict=True))

    results, not_waiting = [], {*schedule.hosts, *(machine.key for machine in first_machines)}
    for pool, machine in zip(pools, (state.machine for state in newcomers), strict=True):
        if obstacle := machine.obstacle or problem.obstacles.get(machine.key):
            results.append(Headroom(machine, 0, 0, obstacle.message))
            continue
        fit, waiting = by_key[machine.key], sum(each.key not in not_waiting and not each.has_booted for each in pool)
        more, fewer = (max(0, count - waiting) for count in (fit.more, fit.more_with_one_host_down))
        worst = hosts.all[fit.worst_host] if fit.worst_host is not None and fewer < more else None
        results.append(Headroom(machine, more, fewer, fit.limited_by, worst, fit.is_exact))
    return results


def _pools(machines: Iterable[Machine]) -> list[list[Machine]]:
    pools = defaultdict(list)
    for machine in machines:
        if not machine.is_deleting:
            namespace, cluster, pool, _ = machine.identity
            pools[namespace, cluster, pool if machine.has_named_pool else machine.quorum].append(machine)
    return [pools[key] for key in sorted(pools)]


def _newcomer(pool: Sequence[Machine], vms: Mapping[str, Vm]) -> MachineState:
    """Return the pool's next Machine. If no spec says where it is cloned, it gets a VM like the newest of the pool."""
    if pool[0].holds:
        return MachineState(_next_machine(pool), None, Stage.UNCLONED, None)
    if not (found := [machine for machine in pool if machine.key in vms]):
        unknown = Condition(Reason.VM_NOT_FOUND, "no VM of the pool is known")
        return MachineState(replace(_next_machine(pool), obstacle=unknown), None, Stage.UNCLONED, None)
    machine = _next_machine(found)
    vm = replace(vms[machine.key.removesuffix("+")], id=machine.key, volumes=NO_VOLUMES)
    return MachineState(machine, vm, Stage.UNCLONED, None)


def _next_machine(pool: Sequence[Machine]) -> Machine:
    """Return a copy of the pool's newest Machine that has no VM yet, and may use any failure domain of the pool."""
    newest = max(pool, key=lambda machine: (not machine.is_outdated, machine.created, machine.key))
    reach = newest.reach
    current = (machine.location for machine in pool if machine.is_outdated == newest.is_outdated)
    used = {location.failure_domain: location for location in (*current, newest.location)}
    choices = reach.alternatives or (reach.choices if len(reach.choices) > 1 else tuple(used[n] for n in sorted(used)))
    return replace(newest, key=f"{newest.key}+", reach=reach._replace(choices=choices, alternatives=()))


def _as_placed(state: MachineState, evaluation: Evaluation) -> MachineState:
    """Return the state on its host. An existing VM is not checked again, which saves looking for its other hosts."""
    machine, host = state.machine, evaluation.schedule.hosts[state.machine.key]
    if state.is_released and machine.governed:
        machine = replace(machine, governed=False)
    return MachineState(machine, state.vm, state.stage, host, shares_with="")


def _space_left(problem: SchedulingProblem, evaluation: Evaluation) -> dict[str, int]:
    """Return each datastore's free space once the disks of the Machines that were just scheduled have moved."""
    needed: Counter[str] = Counter()
    for vm in problem.placed:
        if (decision := evaluation.schedule.decisions.get(vm.name)) and decision.datastore:
            needed[decision.datastore.id] += vm.shape.disk
    return {id: free - needed[id] for id, free in problem.topology.space.items()}


def _moves(restarts: Sequence[Restart], shapes: Mapping[str | None, Shape], position: Mapping[str, int]) -> Restarts:
    return [
        (shapes.get(vm.id) or _other_shape(vm), position[host.id])
        for vm, host, *_ in restarts
        if host and host.id in position
    ]


def _other_shape(vm: Vm) -> Shape:
    """Return the shape of a VM that is not a Machine's. It only takes room."""
    return _shape_of_size(Hardware(vm.cpus, vm.memory_mib, vm.reserved_mhz, vm.reserved_mib, vm.pci_devices))


@cache
def _shape_of_size(hardware: Hardware) -> Shape:
    return Shape(Identity("", "", "", {}), Constraints(), Eligibility(), hardware.resources())
