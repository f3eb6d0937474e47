"""Computes what `plan --drain` reports: how to empty the given hosts after the plan has been applied."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from capv_affinity.api.objects import Json
from capv_affinity.inventory.model import Drs, Host, Inventory, Rule, Vm
from capv_affinity.model.holds import Stage
from capv_affinity.model.location import Reach, Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.departures import Departure, find_departures
from capv_affinity.placement.scheduling import Schedule
from capv_affinity.plan.drain_load import HostLoad, load_afterwards
from capv_affinity.terminal.words import counted, natural, some_of


class Outcome(StrEnum):
    MOVES = "moves"
    YIELDS = "yields"
    BLOCKED = "blocked"
    OFF = "off"


class Step(NamedTuple):
    machine: Machine
    source: Host
    departure: Departure | None
    """This is None if the VM is powered off."""

    @property
    def outcome(self) -> Outcome:
        if self.departure is None:
            return Outcome.OFF
        if self.departure.host:
            return Outcome.MOVES
        return Outcome.YIELDS if self.departure.yields else Outcome.BLOCKED

    @property
    def target(self) -> Host | None:
        if self.departure is None:
            return None
        return self.departure.unruled if self.departure.yields else self.departure.host

    @property
    def text(self) -> str:
        if self.departure is None:
            return "it can stay"
        if self.departure.host:
            domain = self.machine.location.failure_domain
            leaving = f", outside its failure domain {domain}" if self.departure.leaves_failure_domain else ""
            return f"to {self.departure.host.name}{leaving}"
        if self.departure.yields and self.departure.unruled:
            rules = ", ".join(rule.name for rule in self.departure.rules)
            leaving = f", out of the rule {rules}" if rules else ""
            return f"to {self.departure.unruled.name}{leaving}. It violates a term until a valid host is back"
        return self.departure.why_blocked(self.machine)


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
        return {"drain": [*map(_step, self.steps)], "drainNotes": self.notes, "drainLoad": [*map(_load, self.load)]}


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
            vm = replace(state.vm or Vm(id=key, path=key, host=None), host=decision.host.id, powered_on=True)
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
    steps = [Step(s.machine, inventory.hosts[s.host or ""], departures.get(s.machine.key)) for s in on_hosts]
    emptied = sorted((inventory.hosts[id] for id in ids), key=lambda host: host.path)
    notes = [*_notes(inventory, placed, emptied), *_notes_on_vms(inventory, on_hosts, departures)]
    load = load_afterwards(inventory, placed, ids, {step.machine.key: step.target for step in steps if step.target})
    return Drain(emptied, steps, list(dict.fromkeys(notes)), load)


def _notes(inventory: Inventory, placed: Sequence[MachineState], hosts: Sequence[Host]) -> Iterator[str]:
    ours = {state.vm.id for state in placed if state.vm}
    for host in hosts:
        cluster = inventory.compute_cluster_of(host.id)
        if cluster.drs is not Drs.FULLY_AUTOMATED:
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


def _step(step: Step) -> Json:
    departure = step.departure or Departure(None)
    return {
        "namespace": step.machine.identity.namespace,
        "machine": step.machine.name,
        "from": step.source.name,
        "outcome": step.outcome.value,
        "to": step.target and step.target.name,
        "leavesFailureDomain": departure.leaves_failure_domain,
        "reason": departure.reason or None,
        "rules": [rule.name for rule in departure.rules],
        "withYield": departure.unruled and departure.unruled.name,
    }
