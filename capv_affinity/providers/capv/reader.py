"""Builds a `Machine` from each Cluster API Machine on vSphere and its related objects."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cache, partial

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import (
    Handle,
    Json,
    Objects,
    Ref,
    Unknown,
    annotations_of,
    dig,
    is_deleting,
    modern_condition_of,
    name_of,
    namespace_of,
    owner_of,
    referent,
    uid_of,
)
from capv_affinity.api.owners import replicas_of
from capv_affinity.api.rollouts import rollout_of
from capv_affinity.api.times import created
from capv_affinity.model.hardware import Hardware
from capv_affinity.model.location import WIDE_KEYS, Location
from capv_affinity.model.machine import Cluster, Machine, Owner, Removal, VmLookup
from capv_affinity.model.peers import is_tag, with_terms_of_peers
from capv_affinity.model.sessions import Access
from capv_affinity.policy.declarations import Declarations, Declared, has_opted_out
from capv_affinity.policy.disruption import is_not_to_be_disrupted
from capv_affinity.policy.effective_policy import EffectivePolicy
from capv_affinity.policy.node_labels import selectable_labels
from capv_affinity.providers.capv import capv_names
from capv_affinity.providers.capv.automation import CapvAutomation, record_of
from capv_affinity.providers.capv.hardware import read_hardware
from capv_affinity.providers.capv.health_checks import lacks_health_check
from capv_affinity.providers.capv.holds import is_paused
from capv_affinity.providers.capv.location import access_of
from capv_affinity.providers.capv.machine_holds import CapvHolds
from capv_affinity.providers.capv.node_labels import read_node_labels
from capv_affinity.providers.capv.reach import reach_of
from capv_affinity.providers.capv.roles import read_role
from capv_affinity.scheduler.constraints import Identity
from capv_affinity.terminal.words import some_of


def read_machines(objects: Objects, *, observing: bool = False) -> list[Machine]:
    reader = _Reader(objects, observing)
    opted_out = {name_of(obj) for obj in objects.all(names.NAMESPACE) if has_opted_out(objects, name_of(obj))}
    claimants: dict[Ref, list[int]] = defaultdict(list)
    machines: list[Machine] = []
    for obj in objects.all(names.MACHINE):
        ref = referent(obj, "spec", "infrastructureRef")
        if ref and ref.kind == capv_names.VSPHERE_MACHINE and ref.namespace not in opted_out:
            claimants[ref].append(len(machines))
            machines.append(reader.read(obj, ref))
    machines = with_terms_of_peers(machines)
    for ref, positions in claimants.items():
        if len(positions) > 1 and objects.get(*ref):
            for position, rival in zip(positions, _in_conflict([machines[at] for at in positions], ref), strict=True):
                machines[position] = rival
    return machines


def _in_conflict(rivals: list[Machine], vsphere_machine: Ref) -> list[Machine]:
    """Block Machines that name the same VSphereMachine, if we manage any of them. Each would place the same VM."""
    if not any(rival.is_managed for rival in rivals):
        return rivals
    who = some_of([rival.name for rival in rivals], 4)
    message = f"the Machines {who} all name VSphereMachine {vsphere_machine.name}"
    obstacle = Condition(Reason.INFRASTRUCTURE_CONFLICT, message)
    return [
        replace(m, declared=replace(m.declared, obstacle=obstacle), obstacle=obstacle, governed=True, is_managed=True)
        for m in rivals
    ]


class _Reader:
    def __init__(self, objects: Objects, observing: bool) -> None:
        self._objects, self._observing = objects, observing
        self._declarations = Declarations(objects)
        self._vms = {owner_of(vm, capv_names.VSPHERE_MACHINE): vm for vm in objects.all(capv_names.VSPHERE_VM)}
        self._effective_policies: dict[Hashable, EffectivePolicy] = {}
        self._last: tuple[list[Json], Machine] | None = None
        self._owner = cache(partial(_read_owner, objects))
        self._cluster = cache(partial(_read_cluster, objects))
        self._lacks_health_check = cache(partial(lacks_health_check, objects))

    def read(self, obj: Json, infrastructure: Ref) -> Machine:
        """Read one Machine. Replicas made by `plan` are consecutive and differ only by name, so one read is reused."""
        vsphere_machine = self._objects.get(*infrastructure)
        if vsphere_machine is None or infrastructure in self._vms:
            return self._read(obj, infrastructure)
        nameless = [
            obj | {"metadata": obj["metadata"] | {"name": ""}, "spec": obj["spec"] | {"infrastructureRef": None}},
            vsphere_machine | {"metadata": vsphere_machine["metadata"] | {"name": ""}},
        ]
        if self._last and self._last[0] == nameless and not self._last[1].obstacle:  # An obstacle may name the Machine.
            key, machine_holds = f"{infrastructure.namespace}/{name_of(obj)}", CapvHolds(obj, vsphere_machine, None)
            return replace(self._last[1], key=key, handle=Handle.of(obj), holds=machine_holds)
        self._last = nameless, self._read(obj, infrastructure)
        return self._last[1]

    def _read(self, obj: Json, infrastructure: Ref) -> Machine:
        objects, declared, annotations = self._objects, self._declarations.of(obj), annotations_of(obj)
        owner = self._owner(declared.owners[-1]) if declared.owners else None
        policy = self._effective_policy(obj, declared, owner)
        cluster_ref = Ref(names.CLUSTER, namespace_of(obj), policy.identity.cluster)
        cluster = objects.get(*cluster_ref)
        vsphere_cluster_ref = referent(cluster, "spec", "infrastructureRef")
        vsphere_cluster = objects.get(*vsphere_cluster_ref) if vsphere_cluster_ref else None
        vsphere_machine, vsphere_vm = objects.get(*infrastructure), self._vms.get(infrastructure)
        wide = bool(policy.compute_clusters.lists or policy.keys & WIDE_KEYS)
        reach, invalid = reach_of(objects, obj, cluster, vsphere_cluster, vsphere_machine, vsphere_vm, wide=wide)
        try:
            hardware = read_hardware(dig(vsphere_vm or vsphere_machine, "spec") or {})
        except ValueError as error:
            hardware, invalid = Hardware(), Condition(Reason.INVALID_HARDWARE, f"{infrastructure}: {error}")
        missing = (vsphere_cluster_ref or "the VSphereCluster") if cluster else cluster_ref
        provider_id, bios_uuid = dig(vsphere_machine, "spec", "providerID") or "", dig(vsphere_vm, "spec", "biosUUID")
        uuid = bios_uuid or provider_id.removeprefix("vsphere://")
        is_leaving = is_deleting(obj) or is_deleting(vsphere_machine) or is_deleting(vsphere_vm)
        record = record_of(obj)
        is_outdated, is_requested = _is_outdated(obj, declared), names.DELETE_MACHINE in annotations
        return Machine(
            key=f"{namespace_of(obj)}/{name_of(obj)}",
            handle=Handle.of(obj),
            declared=declared,
            effective_policy=policy,
            access=_access(vsphere_cluster, reach.location) if vsphere_cluster else Condition.missing(missing),
            hardware=hardware,
            reach=reach,
            vm_lookup=VmLookup(uid_of(vsphere_vm), uuid, name_of(vsphere_vm or {})),
            vm_object=Ref.to(vsphere_vm) if vsphere_vm else None,
            governed=declared.applies,
            is_managed=policy.acts or (declared.is_invalid and not self._observing),
            uses_tags=any(map(is_tag, policy.reported_keys)),
            holds=CapvHolds(obj, vsphere_machine, vsphere_vm),
            role=read_role(policy.identity.labels),
            cluster=self._cluster(cluster_ref),
            owner=owner,
            obstacle=declared.obstacle or (invalid if vsphere_machine else Condition.missing(infrastructure)),
            created=created(obj),
            has_booted=bool(bios_uuid),  # CAPV records it once it has powered the VM on.
            is_provisioned=bool(provider_id or dig(obj, "spec", "providerID")),
            is_ready=_is_ready(obj, cluster),
            is_deleting=is_leaving,
            is_outdated=is_outdated,
            removal=_removal(obj, declared, objects) if is_outdated or is_leaving else Removal(is_requested),
            yielded_from=annotations.get(names.YIELDED, ""),
            replacement_asked_by=annotations.get(names.REMEDIATE),
            why_not_replaced=self._why_not_replaced(obj, policy) if policy.disruption.may_replace else "",
            do_not_disrupt=is_not_to_be_disrupted(obj),
            evacuation=record,
            automation=CapvAutomation(obj, vsphere_vm) if record or policy.disruption.evacuation else None,
            node_labels=None if self._observing else read_node_labels(obj, declared, objects),
        )

    def _why_not_replaced(self, obj: Json, policy: EffectivePolicy) -> str:
        if annotations_of(obj).get(names.SKIP_REMEDIATION, names.FOR_EVACUATION) != names.FOR_EVACUATION:
            return f"it has the annotation {names.SKIP_REMEDIATION}"
        return "no MachineHealthCheck covers it" if self._lacks_health_check(policy) else ""

    def _effective_policy(self, obj: Json, declared: Declared, owner: Owner | None) -> EffectivePolicy:
        namespace, cluster, labels = namespace_of(obj), dig(obj, "spec", "clusterName") or "", selectable_labels(obj)
        key = namespace, cluster, id(declared), frozenset(labels.items())
        if key not in self._effective_policies:
            identity = Identity(namespace, cluster, _pool(declared), labels)
            replicas = (owner and owner.replicas) or 0
            self._effective_policies[key] = EffectivePolicy.of(
                declared.layers, identity, replicas, one_by_one=declared.is_made_one_by_one, observing=self._observing
            )
        return self._effective_policies[key]


def _read_owner(objects: Objects, ref: Ref) -> Owner | None:
    owner = objects.get(*ref)
    return Owner(Handle.of(owner), replicas_of(owner), rollout_of(owner)) if owner else None


def _read_cluster(objects: Objects, ref: Ref) -> Cluster | None:
    if (cluster := objects.get(*ref)) is None:
        return None
    endpoint = dig(cluster, "spec", "controlPlaneEndpoint") or {}
    address = f"{endpoint.get('host', '')}:{endpoint.get('port', '')}"
    return Cluster(Handle.of(cluster), is_paused(cluster), address, annotations_of(cluster).get(names.REPAIRS, "[]"))


def _access(vsphere_cluster: Json, location: Location) -> Access | Condition:
    access = access_of(vsphere_cluster, location.server, location.thumbprint)
    return Condition.unknown(Reason.VCENTER_UNAVAILABLE, access) if isinstance(access, Unknown) else access


def _is_outdated(machine: Json, declared: Declared) -> bool:
    """Return whether a rollout will replace the Machine. A missing condition does not count, as a new Machine lacks it
    for some seconds. Age is no guide either, because a revert makes the new Machines the outdated ones."""
    condition = modern_condition_of(machine, "UpToDate")
    return declared.is_disowned or (condition.get("status"), condition.get("reason")) == ("False", "NotUpToDate")


def _is_ready(machine: Json, cluster: Json | None) -> bool:
    if modern_condition_of(cluster, "ControlPlaneInitialized").get("status") == "False":
        # Without a control plane of its own, Cluster API does not look at Nodes, and no Machine is ever Ready.
        return bool(dig(machine, "status", "phase") == "Running")
    return modern_condition_of(machine, "Ready").get("status") == "True"


def _removal(machine: Json, declared: Declared, objects: Objects) -> Removal:
    machine_set = objects.get(*declared.owners[0]) if declared.owners and not declared.is_made_one_by_one else None
    order = dig(machine_set, "spec", "deletion", "order") or dig(machine_set, "spec", "deletePolicy")
    return Removal(
        is_requested=names.DELETE_MACHINE in annotations_of(machine),
        is_unhealthy=modern_condition_of(machine, "HealthCheckSucceeded").get("status") == "False",
        set_created=created(machine_set),
        age_order={"Oldest": 1, "Newest": -1}.get(order, 0),
    )


def _pool(declared: Declared) -> str:
    """Return Kind/name of the topmost owner. Ownerless Machines with equal declarations share a pool with no name."""
    if declared.owners:
        return f"{declared.owners[-1].kind.name}/{declared.owners[-1].name}"
    layers = [layer.model_dump(mode="json", by_alias=True, exclude_defaults=True) for layer in declared.layers]
    return f"{hashlib.sha256(_canonical(layers).encode()).hexdigest()[:16]}/"


def _canonical(value: object) -> str:
    """Return a string that is equal for declarations that differ only in order."""
    if isinstance(value, list):
        return f"[{','.join(sorted(map(_canonical, value)))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_canonical(item)}' for key, item in sorted(value.items()))}}}"
    return json.dumps(value)
