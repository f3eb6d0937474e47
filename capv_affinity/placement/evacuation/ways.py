"""Chooses the way by which each VM leaves a host: the first in its `evacuation` that is possible.

A way that is possible may still have to wait, for example for the quorum. That never makes us choose a later way.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.inventory.model import Drs, Inventory
from capv_affinity.model.evacuation import Step
from capv_affinity.model.location import Zones
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.departures import Departure
from capv_affinity.placement.evacuation.new_hosts import NewHosts
from capv_affinity.placement.quorum import is_member, why_too_small
from capv_affinity.placement.relocation import Relocation
from capv_affinity.placement.remediation import why_immovable
from capv_affinity.policy.disruption import Way, how_to_yield

SHUTDOWN_IS_OFF = "the controller runs without --allow-shutdown (the chart's evacuation.allowShutdown)"


class Choice(NamedTuple):
    way: Way | None
    """This is None if no way is possible."""
    target: Relocation | None = None
    """The host that the VM migrates to, or that its replacement would get. It is None once the VM is migrating."""
    yields: bool = False
    """Whether the VM has to leave its rules to migrate."""
    passed_over: tuple[str, ...] = ()
    """Why each earlier way is not possible."""

    @property
    def why_blocked(self) -> str:
        return ". ".join(self.passed_over)


def choose_ways(
    inventory: Inventory,
    zones: Zones,
    placed: Sequence[MachineState],
    hosts: Set[str],
    departures: Mapping[str, Departure],
    *,
    allows_shutdown: bool = True,
    at_once: bool = False,
    begun: Set[str] = frozenset(),
) -> dict[str, Choice]:
    """Return a Choice by Machine key for each VM that runs on `hosts` and asks for an evacuation, unless DRS will move
    it. The hosts are emptied one after another, unless `at_once`. The VMs on the hosts that have `begun` choose
    first, because the others wait for them and could hold the only valid host for ever."""
    running = [state for state in placed if state.host in hosts and state.is_running and not state.machine.is_deleting]
    by_drs = {s.machine.key for s in running if is_left_to_drs(s, departures.get(s.machine.key), inventory)}
    asking = [
        state
        for state in running
        if state.machine.effective_policy.disruption.evacuation is not None and state.machine.key not in by_drs
    ]
    if not asking:
        return {}
    new_hosts, together = NewHosts(inventory, zones, placed, hosts), hosts if at_once else frozenset()
    return _Chooser(inventory, placed, new_hosts, allows_shutdown, together, leaving=by_drs).choices(asking, begun)


def is_left_to_drs(state: MachineState, departure: Departure | None, inventory: Inventory) -> bool:
    """Return whether DRS will move the VM by itself. By default, DRS does not move a VM with a vGPU."""
    if state.vm is None or departure is None or state.machine.evacuation or state.machine.hardware.vgpu_profiles:
        return False
    drs = inventory.compute_cluster_of(state.host or "").drs_of(state.vm.id)
    return drs is Drs.FULLY_AUTOMATED and bool(departure.host or departure.yields)


@dataclass
class _Chooser:
    inventory: Inventory
    placed: Sequence[MachineState]
    new_hosts: NewHosts
    allows_shutdown: bool
    emptied_together: Set[str]
    leaving: set[str]
    """The Machines that will be gone from their host before any VM on it is shut down."""
    _migratable: set[str] = field(default_factory=set)
    """The Machines that have no way yet, and that could migrate along with another."""
    _planned: dict[str, Relocation] = field(default_factory=dict)

    def choices(self, asking: Sequence[MachineState], begun: Set[str]) -> dict[str, Choice]:
        willing = (state for state in asking if Way.MIGRATE in _ways(state) and not state.machine.do_not_disrupt)
        self._migratable = {state.machine.key for state in willing if not why_immovable(state, self.inventory)}
        choices = {}

        def order(state: MachineState) -> tuple[object, ...]:
            machine = state.machine
            return machine.evacuation is None, state.host not in begun, not machine.yielded_from, machine.priority

        for state in sorted(asking, key=order):
            key = state.machine.key
            choices[key] = choice = self._choose(state)
            self._migratable.discard(key)
            if choice.way in (Way.MIGRATE, Way.REPLACE):
                self.leaving.add(key)
            if choice.target:
                self.new_hosts.reserve(key, choice.target)
        return choices

    def _choose(self, state: MachineState) -> Choice:
        if state.moving and state.moving.live:
            return Choice(Way.MIGRATE)
        if state.machine.do_not_disrupt:
            return Choice(None, passed_over=(f"It has the annotation {names.DO_NOT_DISRUPT}",))
        if not (ways := _ways(state)):
            return Choice(None, passed_over=("Its declarations have no way of evacuation in common",))
        passed_over: list[str] = []
        refused = Choice(None)
        for way in ways:
            found = {Way.MIGRATE: self._migrate, Way.SHUTDOWN: self._shut_down, Way.REPLACE: self._replace}[way](state)
            if isinstance(found, Choice) and found.target and found.target.is_retry:
                refused, found = found, "vCenter has refused it on every host"
            if isinstance(found, Choice):
                return found._replace(passed_over=tuple(passed_over))
            passed_over.append(f"{way.value} is not possible: {found}")
        return refused._replace(passed_over=() if refused.way else tuple(passed_over))

    def _migrate(self, state: MachineState) -> Choice | str:
        key, machine = state.machine.key, state.machine
        if key in self._planned:
            return Choice(Way.MIGRATE, self._planned[key])
        if why := why_immovable(state, self.inventory):
            return why
        if isinstance(plan := self.new_hosts.for_migration(state, self._migratable), dict):
            self._planned |= plan
            return Choice(Way.MIGRATE, plan[key])
        if isinstance(anywhere := self.new_hosts.for_yielding(state), str):
            return f"no other host can take the VM ({anywhere})"
        if machine.effective_policy.disruption.yields:
            return Choice(Way.MIGRATE, anywhere, yields=True)
        advice = f"{how_to_yield(machine.declared.layers)} would let it go to {anywhere.decision.host.name}"
        return f"no other host is valid ({plan}); {advice}"

    def _shut_down(self, state: MachineState) -> Choice | str:
        automation = state.machine.automation
        if not self.allows_shutdown:
            return SHUTDOWN_IS_OFF
        if automation is None or not automation.runs_a_node:
            return "it runs no Node, so we could not tell when it is healthy again"
        if why := self._why_quorum_is_too_small(state):
            return why
        hosts = {state.host, *self.emptied_together}
        staying = (other for other in self._members(state) if other.machine.key not in self.leaving)
        if beside := next((other for other in staying if other is not state and other.host in hosts), None):
            return f"{beside.machine.name} of the same quorum would have to be down at the same time"
        return Choice(Way.SHUTDOWN)

    def _replace(self, state: MachineState) -> Choice | str:
        machine = state.machine
        if machine.automation is None or not machine.declared.owners:
            return "it has no owner that could replace it"
        if why := machine.why_not_replaced or self._why_quorum_is_too_small(state):
            return why
        found = self.new_hosts.for_replacement(state)
        return f"no host is valid for a new Machine ({found})" if isinstance(found, str) else Choice(Way.REPLACE, found)

    def _members(self, state: MachineState) -> list[MachineState]:
        return [other for other in self.placed if other.machine.is_in_quorum_of(state.machine) and is_member(other)]

    def _why_quorum_is_too_small(self, state: MachineState) -> str:
        return why_too_small(state.machine, len(self._members(state))) if state.machine.quorum else ""


def _ways(state: MachineState) -> Sequence[Way]:
    """Return the ways to try. One that has begun comes first, so that a host that frees up does not change it."""
    ways, record = state.machine.effective_policy.disruption.ways, state.machine.evacuation
    if record is None or record.step not in (Step.DRAINING, Step.SHUTTING_DOWN, Step.REPLACING):
        return ways
    begun = Way.REPLACE if record.step is Step.REPLACING else Way.SHUTDOWN
    return sorted(ways, key=lambda way: way is not begun)
