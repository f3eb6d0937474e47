"""CAPV's implementation of `Holds` for one Machine. `holds` describes the holds, and `gates` builds the writes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from capv_affinity.api import names
from capv_affinity.api.objects import Handle, Json, Objects, Ref, annotations_of, dig, is_deleting, namespace_of, uid_of
from capv_affinity.inventory.model import Vm
from capv_affinity.model.actions import InFlight, Precondition, Verb, Write, annotate, patch
from capv_affinity.model.holds import Denial, HoldStatus, Stage
from capv_affinity.model.location import Location
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.refusals import Refusal
from capv_affinity.providers.capv import capv_names, denials, gates, holds, may_move, provisioning
from capv_affinity.providers.capv.location import failure_domain_of


@dataclass(frozen=True, eq=False)
class CapvHolds:
    machine: Json
    vsphere_machine: Json | None
    vsphere_vm: Json | None
    provider_name = "CAPV"

    @property
    def wait_key(self) -> str:
        return uid_of(self.vsphere_machine)

    @cached_property
    def status(self) -> HoldStatus:
        vsphere_machine, vsphere_vm = self.vsphere_machine, self.vsphere_vm
        was_placed = capv_names.EXPECTED_LOCATION in annotations_of(vsphere_machine)
        is_released = not holds.boot_is_held(vsphere_vm) and capv_names.RELEASED not in annotations_of(vsphere_vm)
        return HoldStatus(
            clone_is_held=holds.clone_is_held(vsphere_machine),
            boot_is_held=holds.boot_is_held(vsphere_vm),
            may_hold_again=was_placed and is_released and bool(dig(vsphere_vm, "spec", "network", "devices")),
            clone_is_done=provisioning.clone_is_done(vsphere_vm),
            clone_failure=provisioning.clone_failure(vsphere_vm),
            power_on_failure=provisioning.power_on_failure(vsphere_vm),
            paused_kind=capv_names.VSPHERE_MACHINE.name if holds.paused_by_another(vsphere_machine) else "",
        )

    def stage(self, vm: Vm | None, in_flight: InFlight) -> Stage:
        if vsphere_vm := self.vsphere_vm:
            if not holds.boot_is_held(vsphere_vm) or (vm and vm.powered_on):
                return Stage.RELEASED
            writing = in_flight.get(Ref.to(vsphere_vm))
            if isinstance(writing, Write) and writing.verb is Verb.PATCH and not _holds_again(writing):
                return Stage.RELEASED
            return Stage.HELD if vm and provisioning.clone_is_done(vsphere_vm) else Stage.CLONING
        annotations = annotations_of(self.vsphere_machine)
        is_provisioned = dig(self.vsphere_machine, "spec", "providerID") or dig(self.machine, "spec", "providerID")
        if is_provisioned or capv_names.RELEASED in annotations:
            return Stage.RELEASED
        is_admitted = capv_names.EXPECTED_LOCATION in annotations and not holds.clone_is_held(self.vsphere_machine)
        return Stage.CLONING if is_admitted else Stage.UNCLONED

    def clone_ended_at(self, now: float) -> float | None:
        return provisioning.clone_ended_at(self.vsphere_vm, now)

    def refusal(self, now: float) -> Refusal | None:
        if text := annotations_of(self.vsphere_vm).get(capv_names.POWER_ON_REFUSED):
            with suppress(ValueError, RecursionError):
                return Refusal.read(json.loads(text), now)
        return None

    def denial(self, now: float) -> Denial | None:
        denial = denials.noted_on(self.vsphere_machine, now)
        return denial and denial._replace(message=f"our webhook denies its VSphereVM: {denial.message}")

    def admit(self, location: Location, stage: Stage, in_flight: InFlight) -> Write | None:
        vsphere_machine, domain = self.vsphere_machine, location.failure_domain
        assert vsphere_machine is not None, "a Machine without a VSphereMachine gets no host"
        if self._is_unguarded(stage) or Ref.to(self.machine) in in_flight:
            return None
        if domain != failure_domain_of(self.machine, vsphere_machine):
            ours = {"annotations": {names.CHOSEN_FAILURE_DOMAIN: domain}}
            return patch("set the failure domain", self.machine, {"metadata": ours, "spec": {"failureDomain": domain}})
        mark = holds.location_mark(location._asdict() | {"resourcePool": location.pool})
        # The mark is also corrected if the failure domain has been edited since the clone was allowed.
        is_stale = stage is Stage.CLONING and annotations_of(vsphere_machine)[capv_names.EXPECTED_LOCATION] != mark
        return gates.admit(vsphere_machine, mark) if holds.clone_is_held(vsphere_machine) or is_stale else None

    def release(self) -> Write:
        if self.vsphere_vm:
            return gates.release(self.vsphere_vm)
        assert self.vsphere_machine is not None, "a Machine without a VSphereMachine does not wait for us"
        return gates.skip_placement("stop waiting", self.vsphere_machine)

    def hold_again(self, refusal: Refusal | None) -> Write:
        assert self.vsphere_vm is not None, "only a VM that was released is held again"
        return gates.hold_again(self.vsphere_vm, refusal)

    def adjust(self, state: MachineState, objects: Objects) -> Iterator[Write]:
        """Yield the writes that hold a newly governed Machine, or release one that is ungoverned or too far along."""
        machine, vsphere_machine, vsphere_vm = state.machine, self.vsphere_machine, self.vsphere_vm
        if vsphere_machine is None or is_deleting(vsphere_machine):
            return
        yield from may_move.announce(machine, self.machine)
        is_marked = capv_names.EXPECTED_LOCATION in annotations_of(vsphere_machine)
        if is_marked and machine.is_provisioned:  # Until then CAPV is writing the status, and we would conflict.
            yield from gates.clear_claim_condition(vsphere_vm)
        if vsphere_vm and capv_names.DENIED in annotations_of(vsphere_machine):
            yield annotate("its VSphereVM has been admitted", Handle.of(vsphere_machine), capv_names.DENIED, None)
        held_vm = vsphere_vm if holds.boot_is_held(vsphere_vm) and not is_deleting(vsphere_vm) else None

        if not machine.is_managed and not machine.declared.obstacle:
            if holds.clone_is_held(vsphere_machine) or (is_marked and vsphere_vm is None and not state.is_released):
                yield gates.stop_governing(vsphere_machine, _preconditions(machine, objects))
            if held_vm and not state.moving:
                yield gates.release(held_vm, _preconditions(machine, objects))
            return

        if holds.clone_is_held(vsphere_machine) and (vsphere_vm or state.is_released):
            yield gates.lift_pause("the clone has already begun", vsphere_machine)
        elif machine.is_managed and self._is_unguarded(state.stage) and not machine.is_deleting:
            yield annotate("hold the clone", Handle.of(vsphere_machine), names.PAUSED, capv_names.PAUSED_BY_US)
        if held_vm and state.is_running:  # Somebody else powered it on, so it is adopted where it is.
            yield gates.release(held_vm)

    def _is_unguarded(self, stage: Stage) -> bool:
        """Return whether the Machine is neither cloned nor held: it predates the webhook, or was not yet governed."""
        return stage is Stage.UNCLONED and names.PAUSED not in annotations_of(self.vsphere_machine)


def _holds_again(write: Write) -> bool:
    return dig(write.body, "metadata", "labels", capv_names.HELD) is not None


def _preconditions(machine: Machine, objects: Objects) -> tuple[Precondition, ...]:
    """Return the declarations that must be unchanged when a Machine is released because nothing governs it."""
    namespace = machine.identity.namespace
    policies = (policy for policy in objects.all(names.POLICY) if namespace_of(policy) == namespace)
    owners = (Precondition.of(owner, filter(None, [objects.get(*owner)])) for owner in machine.declared.owners)
    everywhere = Precondition.of(Ref(names.GLOBAL_POLICY, "", ""), objects.all(names.GLOBAL_POLICY))
    return Precondition.of(Ref(names.POLICY, namespace, ""), policies), everywhere, *owners
