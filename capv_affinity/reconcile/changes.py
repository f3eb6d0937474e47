"""Compares the inputs of two steps, and names each change by the trigger that a `Summary` uses for it.

Caches and readers return the same Python object for what has not changed, so most comparisons are identity checks.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, Ref, differs_only_in_version, is_deleting, uid_of
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.provider import Provider
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.placement.partitions import Partition
from capv_affinity.policy.policies import SPECS
from capv_affinity.reconcile.inputs import Inputs
from capv_affinity.reconcile.summary import LOAD, HostsOf, VmKey

K = TypeVar("K")
V = TypeVar("V")

EVERYTHING = "everything"


def whole_namespace(name: str) -> Ref:
    return Ref(names.NAMESPACE, "", name)


def changes_between(old: Inputs, new: Inputs) -> Iterator[Hashable]:
    if old.options != new.options:
        yield EVERYTHING
    if (old.windows, old.deadlines) != (new.windows, new.deadlines):  # Like LOAD, these affect only waiting Machines.
        yield LOAD
    yield from _of_objects(new.provider, old.objects, new.objects)
    if new.provider.searches_vcenters and (old.sessions != new.sessions or _contents(old) != _contents(new)):
        yield EVERYTHING
    yield from (access for access, _, _ in _differing(old.sessions, new.sessions))
    yield from old.readings.keys() - new.readings.keys()
    for session, after in new.readings.items():
        before = old.readings.get(session)
        if isinstance(before, Reading) and isinstance(after, Reading):
            if before.inventory is not after.inventory:
                yield from _of_inventory(session, before.inventory, after.inventory)
        elif before != after:
            yield session


def _contents(inputs: Inputs) -> object:
    return {session: each.inventory if isinstance(each, Reading) else each for session, each in inputs.readings.items()}


def _of_objects(provider: Provider, old: Objects, new: Objects) -> Iterator[Hashable]:
    if old.unknown != new.unknown or old.known.keys() != new.known.keys():
        yield EVERYTHING
        return
    for kind, objects in new.known.items():
        for (namespace, name), before, after in _differing(old.known[kind], objects):
            if kind in SPECS and _content(before) == _content(after):  # we write its status for every new Machine
                continue
            if kind == names.NAMESPACE:
                yield whole_namespace(name)
            elif not namespace:
                if not differs_only_in_version(before, after):
                    yield EVERYTHING
            elif kind in (names.POLICY, names.HEALTH_CHECK):
                yield whole_namespace(namespace)
            else:
                yield Ref(kind, namespace, name)
                yield from _joined_by(provider, kind, namespace, after) if after else ()


def _joined_by(provider: Provider, kind: names.Kind, namespace: str, obj: Json) -> Iterator[Hashable]:
    """Yield triggers for what `obj` belongs to. It may be new, and no summary lists an object that did not exist."""
    if kind == provider.machine_kind:
        yield from (Partition(namespace, provider.cluster_name(obj)), Partition(namespace))
    yield from provider.related_to(kind, obj)


def _content(policy: Json | None) -> object:
    return policy and (uid_of(policy), policy.get("spec"), is_deleting(policy))


def _of_inventory(session: SessionId, old: Inventory, new: Inventory) -> Iterator[Hashable]:
    hosts = list(_differing(old.hosts, new.hosts))
    is_reorganised = any(not (was and now and was.compute_cluster == now.compute_cluster) for _, was, now in hosts)
    if is_reorganised or _layout(old) != _layout(new):
        yield from (session, LOAD)
        return
    if (old.vms, old.datastores, old.compute_clusters, old.folders) != (
        new.vms,
        new.datastores,
        new.compute_clusters,
        new.folders,
    ) or hosts:
        yield LOAD
    changed = {id for id, _, _ in hosts}
    changed.update(
        *(each.inaccessible_from ^ old.datastores[id].inaccessible_from for id, each in new.datastores.items())
    )
    for id in changed & new.hosts.keys():
        yield from (HostsOf(session), HostsOf(session, new.hosts[id].compute_cluster))
    vms = [vm for _, *versions in _differing(old.vms, new.vms) for vm in versions if vm]
    yield from (VmKey(session.server, name) for vm in vms for name in (vm.id, vm.bios_uuid.lower()))
    for id, after in new.compute_clusters.items():
        if (before := old.compute_clusters[id]).rules != after.rules:
            yield from (VmKey(session.server, vm) for rule in {*before.rules} ^ {*after.rules} for vm in rule.vms)


def _layout(inventory: Inventory) -> object:
    """Return the inventory's rarely changing parts. Free space and overrides matter only to a VM that must move."""
    return (
        (inventory.datacenters, inventory.pools, inventory.networks),
        {id: replace(cluster, rules=(), drs_overrides={}) for id, cluster in inventory.compute_clusters.items()},
        {id: datastore.path for id, datastore in inventory.datastores.items()},
        (inventory.has_tags, inventory.tag_error, inventory.storage_policies),
    )


def _differing(old: Mapping[K, V], new: Mapping[K, V]) -> Iterator[tuple[K, V | None, V | None]]:
    if old is not new:
        yield from ((key, was, now) for key, now in new.items() if (was := old.get(key)) is not now and was != now)
        yield from ((key, old[key], None) for key in old.keys() - new.keys())
