"""Joins each Machine with its VM and its Placement. The result depends on what is observed, never on our status."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, Ref, annotations_of
from capv_affinity.inventory.finder import finder_for
from capv_affinity.inventory.model import Inventory, Vm
from capv_affinity.inventory.paths import NotFoundError
from capv_affinity.model.actions import Failure, InFlight, Move, Write, move_key
from capv_affinity.model.evacuation import EvacuationRecord
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState, StoredDecision
from capv_affinity.model.refusals import NO_REFUSALS, Refusals

_REFUSALS_BEFORE_STAYING = 3


def placement_ref(machine: Machine) -> Ref:
    return Ref(names.PLACEMENT, machine.identity.namespace, machine.name)


def find_vm(inventory: Inventory, machine: Machine) -> Vm | None:
    instance_uuid, bios_uuid, name, id, *_ = machine.vm_lookup
    if id:
        return inventory.vms.get(id)
    if vm := inventory.vms_by_instance_uuid.get(instance_uuid):
        return vm
    if bios_uuid:
        return inventory.vms_by_bios_uuid.get(bios_uuid.lower())
    if not name or name not in inventory.vms_by_name:
        return None
    try:
        return finder_for(inventory, machine.location.datacenter).vm(machine.location.folder, name)
    except NotFoundError:
        return None


@dataclass(frozen=True)
class Observer:
    objects: Objects
    """The Kubernetes objects, from which the Placements are read."""
    now: float
    in_flight: InFlight = field(default_factory=dict)
    failures: Mapping[Hashable, Failure] = field(default_factory=dict)

    def observe_all(self, machines: Sequence[Machine], inventory: Inventory) -> list[MachineState]:
        """Return each Machine's state. If two Machines claim one VM, it goes to the one it was cloned for, or else to
        the older. A tenant can write any UUID in a spec, and could otherwise get another tenant's rules rewritten."""
        vms = {machine: find_vm(inventory, machine) for machine in machines}
        claims: dict[str, list[Machine]] = defaultdict(list)
        for machine, vm in vms.items():
            if vm:
                claims[vm.id].append(machine)
        for id, rivals in claims.items():
            if len(rivals) > 1:
                uuid = inventory.vms[id].instance_uuid.lower()
                rivals.sort(key=lambda machine: (machine.vm_lookup.instance_uuid != uuid, machine.created))
                vms |= dict.fromkeys(rivals[1:])
        return [self.observe(machine, vm) for machine, vm in vms.items()]

    def observe(self, machine: Machine, vm: Vm | None) -> MachineState:
        stage = machine.holds.stage(vm, self.in_flight) if machine.holds else Stage.RELEASED
        placement = self.objects.get(*placement_ref(machine))
        return self.state_of(machine, vm, stage, placement and (placement.get("spec") or {}))

    def state_of(self, machine: Machine, vm: Vm | None, stage: Stage, stored: Json | None) -> MachineState:
        """Build a Machine's state from `stored`, the spec of its Placement. A write in flight counts as done."""
        writing = self.in_flight.get(placement_ref(machine)) if self.in_flight else None
        spec = (writing.body["spec"] if isinstance(writing, Write) and "spec" in writing.body else stored) or {}
        stored_host = spec.get("hostID") if spec.get("server") == machine.location.server else None
        partner = spec.get("sharesWith") or ""
        moving = self.in_flight.get(move_key(machine.vm_object)) if machine.vm_object else None
        assert moving is None or isinstance(moving, Move)
        refusals = self._refusals(machine, spec.get("refusals"))
        ruled_out = refusals.ruled_out(self.now)
        fields = ("hostID", "lastSeenHostID", "datastore", "sharesWith")
        decision = None if stored is None else StoredDecision(*(stored.get(name) or "" for name in fields))
        if stage is Stage.RELEASED:
            host = _last_known_host(
                machine, vm, stored_host and ((decision and decision.last_seen_host) or stored_host)
            )
        else:
            host = _earlier_choice(vm, stored_host, ruled_out)
        shares_with = (partner and f"{machine.identity.namespace}/{partner}") if stored_host else None
        observed = machine, vm, stage, host, decision, stored_host, shares_with, moving, refusals, ruled_out
        return MachineState(*observed, evacuation=machine.evacuation or self._evacuation_in_flight(machine))

    def _evacuation_in_flight(self, machine: Machine) -> EvacuationRecord | None:
        writing = self.in_flight.get(machine.handle.ref) if machine.automation else None
        text = annotations_of(writing.body).get(names.EVACUATION) if isinstance(writing, Write) else None
        return EvacuationRecord.parse(text) if text else None

    def _refusals(self, machine: Machine, stored: object) -> Refusals:
        """Return the refusals that are stored on the Placement, plus any newer ones that are not stored yet."""
        if machine.vm_object is None:
            return NO_REFUSALS
        failure = self.failures.get(move_key(machine.vm_object))
        refusals = Refusals.read(stored, self.now) if stored else NO_REFUSALS
        refusals = refusals.including(machine.holds.refusal(self.now) if machine.holds else None)
        return refusals.including(failure.refusal if failure else None)


def _last_known_host(machine: Machine, vm: Vm | None, recorded: str | None) -> str | None:
    """Return a released VM's host. A VM that vCenter does not show may only be hidden, so it keeps its last host."""
    if vm and vm.host:
        return vm.host
    return recorded if vm or not machine.is_deleting else None


def _earlier_choice(vm: Vm | None, stored_host: str | None, ruled_out: frozenset[str]) -> str | None:
    """Return the stored host or, after several refusals, the clone's current host, because that needs no move."""
    if vm and stored_host in ruled_out and len(ruled_out) >= _REFUSALS_BEFORE_STAYING and vm.host not in ruled_out:
        return vm.host
    return stored_host
