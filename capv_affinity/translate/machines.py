"""Joins each vSphere Machine with the objects around it."""

import hashlib
import json
from dataclasses import dataclass, replace

from capv_affinity.api import names
from capv_affinity.api.objects import (
    Json,
    Objects,
    Ref,
    annotations_of,
    dig,
    is_deleting,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    referent,
)
from capv_affinity.scheduler.model import Constraints, Identity, TermIndex
from capv_affinity.scheduler.topology import CLUSTERNAME
from capv_affinity.translate.constraints import to_constraints
from capv_affinity.translate.declarations import Declarations, Declared
from capv_affinity.translate.hardware import Hardware
from capv_affinity.translate.location import Location, failure_domains
from capv_affinity.translate.obstacle import Obstacle, Reason


@dataclass(frozen=True, eq=False)
class Machine:
    key: str
    """namespace/name"""
    object: Json
    cluster: Json | None
    vsphere_cluster: Json | None
    vsphere_machine: Json | None
    vsphere_vm: Json | None
    identity: Identity
    declared: Declared
    constraints: Constraints
    governed: bool
    hardware: Hardware
    location: Location
    """Where CAPV clones the VM as things stand."""
    choices: tuple[Location, ...]
    """The failure domains that we may pick from; or just `location`."""
    roams: bool
    """Whether we may move the clone to another compute cluster of its datacenter."""
    obstacle: Obstacle | None
    """What keeps a host from being chosen, before vCenter is even asked."""

    @property
    def name(self) -> str:
        return name_of(self.object)

    @property
    def is_control_plane(self) -> bool:
        return names.CONTROL_PLANE in self.identity.labels

    @property
    def is_deleting(self) -> bool:
        return is_deleting(self.object) or is_deleting(self.vsphere_machine) or is_deleting(self.vsphere_vm)

    @property
    def priority(self) -> tuple[bool, str, str]:
        """Sorts first the Machines that get a host when not all can."""
        return not self.is_control_plane, dig(self.object, "metadata", "creationTimestamp") or "", self.key

    @property
    def endpoint(self) -> str:
        endpoint = dig(self.cluster, "spec", "controlPlaneEndpoint") or {}
        return f"{endpoint.get('host', '')}:{endpoint.get('port', '')}"


def has_opted_out(objects: Objects, namespace: str) -> bool:
    return names.IGNORE in labels_of(objects.get(names.NAMESPACE, "", namespace))


def read_machines(objects: Objects) -> list[Machine]:
    declarations = Declarations(objects)
    vms = {owner_of(vm, names.VSPHERE_MACHINE): vm for vm in objects.all(names.VSPHERE_VM)}
    machines = [
        _read(obj, objects, declarations.of(obj), infrastructure, vms.get(infrastructure))
        for obj in objects.all(names.MACHINE)
        if (infrastructure := referent(obj, "spec", "infrastructureRef"))
        and infrastructure.kind == names.VSPHERE_MACHINE
        and not has_opted_out(objects, namespace_of(obj))
    ]
    avoided = TermIndex(term for machine in machines for term in machine.constraints.apart)
    return [replace(m, governed=True) if not m.governed and avoided.about(m.identity) else m for m in machines]


def _read(obj: Json, objects: Objects, declared: Declared, infrastructure: Ref, vsphere_vm: Json | None) -> Machine:
    namespace, labels = namespace_of(obj), labels_of(obj)
    cluster_ref = Ref(names.CLUSTER, namespace, dig(obj, "spec", "clusterName") or "")
    cluster = objects.get(*cluster_ref)
    vsphere_cluster_ref = referent(cluster, "spec", "infrastructureRef")
    vsphere_cluster = objects.get(*vsphere_cluster_ref) if vsphere_cluster_ref else None
    vsphere_machine = objects.get(*infrastructure)
    spec = dig(vsphere_vm or vsphere_machine, "spec") or {}

    identity = Identity(namespace, cluster_ref.name, _pool(declared), labels)
    constraints = to_constraints(declared.layers, identity)
    obstacles = [declared.obstacle]
    if vsphere_machine is None:
        obstacles.append(Obstacle.missing(infrastructure))
    try:
        hardware = Hardware.of(spec)
    except ValueError as error:
        hardware = Hardware()
        obstacles.append(Obstacle(Reason.INVALID_HARDWARE, f"{infrastructure}: {error}"))

    location = Location.of(spec, vsphere_cluster)
    if domain := dig(obj, "spec", "failureDomain") or dig(vsphere_machine, "spec", "failureDomain"):
        within = location.within(domain, objects)
        if isinstance(within, Obstacle):
            obstacles.append(within)
        elif vsphere_vm is None:
            location = within
        else:  # the clone's place is settled, even if the zone has been edited since
            location = location._replace(
                failure_domain=domain, compute_cluster=within.compute_cluster, host_group=within.host_group
            )

    choices: tuple[Location, ...] = (location,)
    roams = False
    if not domain and any(term.key == CLUSTERNAME for term in constraints.apart):
        zones = _zones(objects, location, cluster, vsphere_cluster, control_plane=names.CONTROL_PLANE in labels)
        if isinstance(zones, Obstacle):
            obstacles.append(zones)
        elif not zones:
            roams = True
        elif vsphere_vm is None and not _is_admitted(vsphere_machine):
            choices = zones

    return Machine(
        key=f"{namespace}/{name_of(obj)}",
        object=obj,
        cluster=cluster,
        vsphere_cluster=vsphere_cluster,
        vsphere_machine=vsphere_machine,
        vsphere_vm=vsphere_vm,
        identity=identity,
        declared=declared,
        constraints=constraints,
        governed=declared.applies,
        hardware=hardware,
        location=location,
        choices=choices,
        roams=roams,
        obstacle=next(filter(None, obstacles), None),
    )


def _zones(
    objects: Objects, location: Location, cluster: Json | None, vsphere_cluster: Json | None, *, control_plane: bool
) -> tuple[Location, ...] | Obstacle:
    domains = failure_domains(objects, cluster, vsphere_cluster, control_plane=control_plane)
    if isinstance(domains, Obstacle):
        return domains
    zones = []
    for domain in domains:
        zone = location.within(domain, objects)
        if isinstance(zone, Obstacle):
            return zone
        if zone.server != location.server:
            return Obstacle(Reason.INVALID_LOCATION, f"failure domain {domain} is not on the server {location.server}")
        zones.append(zone)
    return tuple(zones)


def _is_admitted(vsphere_machine: Json | None) -> bool:
    """Once CAPV is free to clone, it is too late to pick a failure domain."""
    annotations = annotations_of(vsphere_machine)
    return names.EXPECTED_LOCATION in annotations and names.PAUSED not in annotations


def _pool(declared: Declared) -> str:
    """Kind/name of the topmost owner. Ownerless Machines with equal declarations share a pool that has no name."""
    if declared.owners:
        return f"{declared.owners[-1].kind.name}/{declared.owners[-1].name}"
    layers = (layer.model_dump(mode="json", by_alias=True, exclude_defaults=True) for layer in declared.layers)
    texts = sorted(json.dumps(layer, sort_keys=True) for layer in layers)
    return f"{hashlib.sha256(' '.join(texts).encode()).hexdigest()[:16]}/"
