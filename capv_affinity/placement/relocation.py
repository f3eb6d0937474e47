"""Finds new hosts for running VMs that violate their terms."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from capv_affinity.inventory.model import Inventory
from capv_affinity.model.location import Zones
from capv_affinity.model.machine_state import HostLimit, MachineState, as_if
from capv_affinity.placement.scheduling import Decision, schedule


class Relocation(NamedTuple):
    decision: Decision
    fixed: int
    """The number of Machines that become compliant through this move and the other moves of its plan."""
    is_retry: bool = False
    """Whether every valid host has already refused the VM."""


Plan = dict[str, Relocation]
"""The moves to make, by Machine key."""


class Relocations:
    def __init__(self, inventory: Inventory, zones: Zones, placed: Sequence[MachineState]) -> None:
        self._inventory, self._zones = inventory, zones
        self._placed = {state.machine.key: state for state in placed}
        self._tied: dict[str, frozenset[str]] = {}
        self._joint_plans: dict[tuple[frozenset[str], frozenset[str]], Plan | None] = {}

    @property
    def states(self) -> list[MachineState]:
        return list(self._placed.values())

    @cached_property
    def violating(self) -> set[str]:
        """The keys of the Machines that violate a term whose mode is Enforce."""
        return self._violating(self._placed.values())

    def tied_to(self, key: str) -> frozenset[str]:
        """Return the keys of this Machine and all that required affinity or a group links to it, even indirectly."""
        if key not in self._tied:
            found, others = [self._placed[key].machine], [state.machine for state in self._placed.values()]
            for machine in found:
                others = [other for other in others if other not in found]
                found += (other for other in others if not other.is_deleting and other.is_tied_to(machine))
            self._tied |= dict.fromkeys(keys := frozenset(machine.key for machine in found), keys)
        return self._tied[key]

    def plan_to_fix(self, key: str, movable: Set[str]) -> Plan | str:
        """Return the moves that fix the violations of a Machine and the Machines tied to it, or why there are none.

        The plan may leave this Machine where it is. All the tied Machines get the same plan, and each move shortens it,
        in whatever order the moves are made. The Machine is moved alone only if there is no such joint plan.
        """
        tied = self.tied_to(key)
        if len(tied) > 1 and (plan := self._joint_plan(tied, frozenset(tied & movable))):
            return plan
        return self.alone(key) if key in self.violating else {}

    def alone(self, key: str, host_limits: tuple[HostLimit, ...] = ()) -> Plan | str:
        """Plan to move only this VM, placed as if new and causing no new violation; or return why that fails."""
        return self.together([replace(self._placed[key], host_limits=host_limits)], must_hold={key})

    def _joint_plan(self, tied: frozenset[str], movable: frozenset[str]) -> Plan | None:
        if (tied, movable) not in self._joint_plans:
            choices = sorted(dict.fromkeys(self._who_could_move(sorted(movable))), key=len)
            plans = (self.together([self._placed[key] for key in keys], must_hold=tied) for keys in choices if keys)
            found = (plan for plan in plans if isinstance(plan, dict))
            self._joint_plans[tied, movable] = next(found, None) if tied & self.violating else None
        return self._joint_plans[tied, movable]

    def _who_could_move(self, movable: list[str]) -> Iterator[tuple[str, ...]]:
        """Yield the sets to try moving: each violating VM, all violating VMs, all but those on one host, and all."""
        yield from ((key,) for key in movable if key in self.violating)
        yield tuple(key for key in movable if key in self.violating)
        for host in dict.fromkeys(self._placed[key].host for key in movable):
            yield tuple(key for key in movable if self._placed[key].host != host)
        yield tuple(movable)

    def together(self, moving: Sequence[MachineState], must_hold: Set[str]) -> Plan | str:
        """Plan to move all of these VMs, so that the Machines in `must_hold` violate nothing; or return why not."""
        keys = {state.machine.key for state in moving}
        others = [state for key, state in self._placed.items() if key not in keys]
        result = schedule(self._inventory, self._zones, others, [replace(state, host=None) for state in moving])
        if left_out := sorted(keys - result.decisions.keys()):
            return result.obstacles[left_out[0]].message
        after = self._violating([*others, *(replace(state, host=result.hosts[state.machine.key]) for state in moving)])
        if not after <= self.violating - must_hold:
            return "moving it alone would leave a required term violated"
        return {
            key: Relocation(decision, len(self.violating) - len(after), key in result.refused_everywhere)
            for key, decision in result.decisions.items()
            if decision.host.id != self._placed[key].host
        }

    def _violating(self, placed: Iterable[MachineState]) -> set[str]:
        enforced = as_if(placed, lambda policy: replace(policy, reported=policy.enforced, constraints=policy.enforced))
        return set(schedule(self._inventory, self._zones, enforced, ()).violations)
