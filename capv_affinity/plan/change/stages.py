"""Plays a change on one vCenter: pools shrink and grow, then they roll, and then `repair` and `rebalance` act.

What is under way before the change, such as a Machine that is being cloned, counts as finished. Every stage is decided
by the same code as in a plain plan.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from capv_affinity.api.rollouts import Style
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.holds import Stage
from capv_affinity.model.location import Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.plan.change.edit import Edit
from capv_affinity.plan.change.repairs import Cause, play_repairs
from capv_affinity.plan.change.world import World, running, settled_at
from capv_affinity.plan.existing_vms import ExistingVms
from capv_affinity.plan.fleet import Fleet
from capv_affinity.plan.planner import make_plan
from capv_affinity.plan.rehearsal.outcome import NewMachine, Upgrade
from capv_affinity.plan.rehearsal.upgrades import rehearse
from capv_affinity.plan.report import Report
from capv_affinity.policy.disruption import Repair

Finish = Callable[[Fleet, Inventory, ExistingVms], Report]
"""Makes the plan of the final state, with whatever else the user has asked of it, such as a drain."""


class Stages(NamedTuple):
    before: Report
    """The fleet without the change."""
    scaled: Report
    """The change's new Machines get their hosts."""
    after: Report
    upgrades: list[Upgrade]
    replaced: Mapping[str, str | None]
    """The Machines that a rollout or a repair replaces, by key, each with the datastore that its new disks move to."""
    migrated: Mapping[str, str]
    """The field that has each Machine migrated, which is repair or rebalance, by key."""
    already_due: Set[str]
    """The Machines that `repair` or `rebalance` would migrate or replace without the change too."""


def play(edit: Edit, inventory: Inventory, existing: ExistingVms, now: float, finish: Finish) -> Stages:
    def plan(fleet: Fleet, world: World) -> Report:
        return make_plan(fleet, world.inventory, now, existing=existing._replace(states=list(world.states.values())))

    before = plan(edit.before, World.of(inventory, map(_assumed_healthy, existing.states)))
    if before.evaluation.schedule.decisions:
        before = plan(edit.before, World.after(before))
    start = World.after(before)
    world = _with_the_edit(start, edit.after.machines)
    scaled = plan(edit.after, world)

    upgrades = _unless_blocked(edit, _rehearse(edit, scaled))
    rolled, replaced = World.after(scaled), dict[str, str | None]()
    for upgrade in upgrades:
        rolled = _rolled(rolled, upgrade, replaced)
    repairs = play_repairs(rolled.inventory, edit.after.zones, list(rolled.states.values()), now)
    if any(upgrade.completes for upgrade in upgrades) or repairs.repaired:
        world = World.of(repairs.inventory, repairs.states).out_of_our_rules(repairs.repaired.keys())
    migrated = {key: cause.field for key, cause in repairs.repaired.items() if cause.way is Repair.MIGRATE}
    not_rolled = {key: cause for key, cause in repairs.repaired.items() if key not in replaced}
    already_due = _already_due(start, edit.before.zones, not_rolled, now)
    replaced = dict.fromkeys(repairs.repaired.keys() - migrated.keys()) | replaced
    fleet = replace(edit.after, machines=[state.machine for state in world.states.values()])
    after = finish(fleet, world.inventory, existing._replace(states=list(world.states.values())))
    if after.upgrades:
        after = replace(after, upgrades=_unless_blocked(edit, after.upgrades))
    return Stages(before, scaled, after, upgrades, replaced, migrated, already_due)


def _unless_blocked(edit: Edit, upgrades: Sequence[Upgrade]) -> list[Upgrade]:
    """Let the rollout of an owner that can create no Machine stall at its start."""
    return [
        Upgrade(each.owner, each.cluster, completes=False, reason=why)
        if (why := edit.blocked.get(each.owner))
        else each
        for each in upgrades
    ]


def _already_due(start: World, zones: Zones, repaired: Mapping[str, Cause], now: float) -> set[str]:
    """Return those of the `repaired` Machines that get the same kind of repair without the change."""
    if not repaired:
        return set()
    anyway = play_repairs(start.inventory, zones, list(start.states.values()), now).repaired
    return {key for key, cause in repaired.items() if anyway.get(key) == cause}


def _assumed_healthy(state: MachineState) -> MachineState:
    """Repair needs a VSphereVM and ready peers. A file may lack both, and one that is written by hand has no UIDs."""
    machine = state.machine
    if not state.is_running or (machine.handle.uid and machine.vm_object):
        return state
    is_ready = machine.is_ready or not machine.handle.uid
    return replace(
        state, machine=replace(machine, is_ready=is_ready, vm_object=machine.vm_object or machine.handle.ref)
    )


def _with_the_edit(world: World, machines: Sequence[Machine]) -> World:
    """Return the world with the Machines as the change leaves them. Each keeps its VM."""
    world = world.without(world.states.keys() - {machine.key for machine in machines})
    states = []
    for machine in machines:
        if (state := world.states.get(machine.key)) is None:
            states.append(MachineState(machine, None, Stage.UNCLONED, None))
            continue
        if state.is_released:
            old, reach = state.machine, machine.reach
            reach = reach if machine.vm_object else settled_at(old.location, reach)
            machine = replace(
                machine, hardware=old.hardware, reach=reach, is_ready=old.is_ready, vm_object=old.vm_object
            )
        states.append(replace(state, machine=machine))
    return World.of(world.inventory, states)


def _rehearse(edit: Edit, scaled: Report) -> list[Upgrade]:
    """Roll the pools that the change makes outdated. An edit of an owner or a term may also unblock a rollout."""
    declared = {machine.key: machine.declared.layers for machine in edit.before.machines}
    outdated = set()
    for machine in (machine for machine in edit.after.machines if machine.is_outdated and machine.declared.owners):
        owner = machine.declared.owners[-1]
        is_touched = (
            owner in edit.causes or owner in edit.edited or declared.get(machine.key) != machine.declared.layers
        )
        if is_touched and owner not in edit.paused:
            outdated.add(machine.key)
    return rehearse(edit.after, scaled.evaluation, outdated, every_pool=False)


def _rolled(world: World, upgrade: Upgrade, replaced: dict[str, str | None]) -> World:
    """Return the world after a rollout, and note what it replaces. A new Machine takes the key of one that leaves."""
    members = [s.machine for s in world.states.values() if upgrade.owner in s.machine.declared.owners[-1:]]
    if any(member.owner and member.owner.rollout.style in (Style.ON_DELETE, Style.IN_PLACE) for member in members):
        return world
    if not upgrade.completes:
        replaced |= dict.fromkeys(member.key for member in members if member.is_outdated)
        return world
    leaving = [key for key in upgrade.removed if key in world.states]
    waited = [new for new in upgrade.new if new.machine.key in world.states]
    others = [new for new in upgrade.new if new.machine.key not in world.states]
    pairs = [*((new.machine.key, new) for new in waited), *zip_longest(leaving, others)]
    replaced |= {key: new.datastore for key, new in zip(leaving, others, strict=False)}
    world = world.without({key for key, _ in pairs if key})
    return world.with_states(_booted(new, key or new.machine.key, world.inventory) for key, new in pairs if new)


def _booted(new: NewMachine, key: str, inventory: Inventory) -> MachineState:
    assert new.host is not None, "the rollout has completed"
    machine, host = replace(new.machine, key=key), new.host
    zones = (each for each in machine.reach.choices if each.failure_domain == (new.failure_domain or ""))
    datastores = (inventory.datastores[id] for id in sorted(host.datastores) if id in inventory.datastores)
    datastore = next((each for each in datastores if each.name == new.datastore), None)
    return running(machine, host, next(zones, machine.location), datastore)
