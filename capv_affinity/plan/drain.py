"""Computes what `plan --drain` reports: how to empty the given hosts after the plan has been applied."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from capv_affinity.api.objects import Json
from capv_affinity.inventory.model import Drs, Host, Inventory, Rule, Vm, Volumes
from capv_affinity.model.holds import Stage
from capv_affinity.model.location import Reach, Zones
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.departures import Departure, find_departures
from capv_affinity.placement.evacuation.ways import choose_ways, is_left_to_drs
from capv_affinity.placement.quorum import State, state_on
from capv_affinity.placement.scheduling import Schedule
from capv_affinity.plan.drain_load import HostLoad, load_afterwards
from capv_affinity.plan.drain_steps import Outcome, Step
from capv_affinity.policy.disruption import Way
from capv_affinity.terminal.words import counted, natural, some_of

_NEEDS: dict[Way | None, str] = {
    Way.SHUTDOWN: "Shutdown needs a controller with --allow-shutdown, and VMware Tools in the guest",
    Way.REPLACE: "Replace needs a MachineHealthCheck that covers the Machine",
}


@dataclass(frozen=True)
class Drain:
    hosts: list[Host]
    steps: list[Step]
    notes: list[str]
    load: list[HostLoad]
    """The load of the remaining hosts afterwards."""

    @property
    def blocked(self) -> int:
        return sum(step.outcome is Outcome.BLOCKED for step in self.steps)

    def to_json(self) -> Json:
        return {
            "drain": [*map(Step.to_json, self.steps)],
            "drainNotes": self.notes,
            "drainLoad": [*map(_load, self.load)],
        }


def with_rules(inventory: Inventory, added: Iterable[tuple[str, Rule]], gone: Iterable[tuple[str, Rule]]) -> Inventory:
    """Return the inventory with these (compute cluster id, rule) changes. A rule replaces one with the same name."""
    rules = {id: {rule.name: rule for rule in cluster.rules} for id, cluster in inventory.compute_clusters.items()}
    for id, rule in gone:
        del rules[id][rule.name]
    for id, rule in added:
        rules[id][rule.name] = rule
    clusters = {id: replace(each, rules=(*rules[id].values(),)) for id, each in inventory.compute_clusters.items()}
    return replace(inventory, compute_clusters=clusters)


def once_applied(states: Iterable[MachineState], result: Schedule) -> list[MachineState]:
    """Return the states after the plan is applied: each scheduled VM runs on its host, with its disks moved."""
    applied = []
    for state in states:
        machine, key = state.machine, state.machine.key
        if decision := result.decisions.get(key):
            location = decision.target.location
            vm = state.vm or Vm(id=key, path=key, host=None, volumes=Volumes())
            vm = replace(vm, host=decision.host.id, powered_on=True)
            vm = replace(vm, datastores=frozenset([decision.datastore.id])) if decision.datastore else vm
            machine = replace(
                machine, reach=Reach(location, (location,), crosses_clusters=machine.reach.crosses_clusters)
            )
            state = MachineState(machine, vm, Stage.RELEASED, decision.host.id)
        if key in result.hosts:
            applied.append(replace(state, shares_with=result.shares.get(key, "")))
    return applied


def plan_drain(inventory: Inventory, zones: Zones, placed: Sequence[MachineState], hosts: Sequence[Host]) -> Drain:
    ids = {host.id for host in hosts}
    departures = find_departures(inventory, zones, placed, ids)
    on_hosts = [state for state in placed if state.host in ids]
    on_hosts.sort(key=lambda state: (natural(state.machine.name), state.machine.key))
    serving = {host.id for host in hosts if host.state.is_serving}
    choices = choose_ways(inventory, zones, [*map(_with_vm_object, placed)], serving, departures, at_once=True)
    steps = []
    for state in on_hosts:
        key, source = state.machine.key, inventory.hosts[state.host or ""]
        by_drs = is_left_to_drs(state, departures.get(key), inventory)
        step = Step(state.machine, source, departures.get(key), choices.get(key), by_drs)
        goes_down = state.machine.quorum and step.way in (Way.SHUTDOWN, Way.REPLACE)
        steps.append(step._replace(waits_for=_down_member(inventory, placed, state)) if goes_down else step)
    not_ours = [state for state in on_hosts if state.machine.key not in choices]
    emptied = sorted((inventory.hosts[id] for id in ids), key=lambda host: host.path)
    notes = [*_notes(inventory, placed, emptied, steps), *_notes_on_vms(inventory, not_ours, departures)]
    notes += (_NEEDS[step.way] for step in steps if step.way in _NEEDS)
    load = load_afterwards(inventory, placed, ids, {step.machine.key: step.target for step in steps if step.target})
    return Drain(emptied, steps, list(dict.fromkeys(notes)), load)


def _down_member(inventory: Inventory, placed: Sequence[MachineState], state: MachineState) -> str:
    others = (other for other in placed if other is not state and other.machine.is_in_quorum_of(state.machine))
    down = (other for other in others if state_on(other, inventory.hosts.get(other.host or "")) is State.DOWN)
    return min((other.machine.name for other in down), default="")


def _with_vm_object(state: MachineState) -> MachineState:
    """Only a VM that has an object can be migrated. Files have none, but the provider will create it."""
    machine = state.machine
    if machine.vm_object or not machine.effective_policy.disruption.ways:
        return state
    return replace(state, machine=replace(machine, vm_object=machine.handle.ref))


def _notes(
    inventory: Inventory, placed: Sequence[MachineState], hosts: Sequence[Host], steps: Sequence[Step]
) -> Iterator[str]:
    ours = {state.vm.id for state in placed if state.vm}
    for host in hosts:
        cluster = inventory.compute_cluster_of(host.id)
        is_automated = {step.choice is not None for step in steps if step.source.id == host.id and step.departure}
        if cluster.drs is not Drs.FULLY_AUTOMATED and is_automated != {True}:
            yield f"DRS is not fully automated in {cluster.name}, so somebody has to make or approve these moves"
        others = [
            vm.name for vm in inventory.vms.values() if vm.host == host.id and vm.powered_on and vm.id not in ours
        ]
        if others:
            yield f"{host.name} also runs {counted(len(others), 'VM')} outside this plan: {some_of(others, 8)}"


def _notes_on_vms(
    inventory: Inventory, on_hosts: Sequence[MachineState], departures: Mapping[str, Departure]
) -> Iterator[str]:
    manual, with_vgpu = [], []
    for state in on_hosts:
        if state.vm and (departure := departures.get(state.machine.key)) and (departure.host or departure.yields):
            cluster = inventory.compute_cluster_of(state.host or "")
            if cluster.drs is Drs.FULLY_AUTOMATED and cluster.drs_of(state.vm.id) is not Drs.FULLY_AUTOMATED:
                manual.append(state.machine.name)
            if state.machine.hardware.vgpu_profiles:
                with_vgpu.append(state.machine.name)
    if manual:
        yield f"A DRS override applies to {some_of(manual, 8)}, so somebody has to make or approve the move"
    if with_vgpu:
        yield f"A VM with a vGPU moves only if vMotion is enabled for vGPUs, and it pauses: {some_of(with_vgpu, 8)}"


def _load(load: HostLoad) -> Json:
    host = load.host
    sizes = {"cpus": host.cpus, "usedCpus": load.cpus, "memoryMiB": host.memory_mib, "usedMemoryMiB": load.memory_mib}
    return {"host": host.name, **sizes, "passesCeiling": bool(load.passed)}
