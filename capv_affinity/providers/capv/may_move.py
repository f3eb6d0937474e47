"""Tells a workload cluster that we may move its VMs, in case `run --nodes` is installed there too.

That controller stands back when it sees our rules around its VMs. But a pool that is stacked on one host has no rule,
and both controllers would repair it at once. So a Machine that asks for moves gets an annotation, which Cluster API
copies to its Node. Other Machines are never written.
"""

from collections.abc import Iterator

from capv_affinity.api import names
from capv_affinity.api.objects import Handle, Json, Objects, annotations_of, name_of
from capv_affinity.model.actions import Write, annotate
from capv_affinity.model.machine import Machine
from capv_affinity.policy.declarations import has_opted_out
from capv_affinity.policy.disruption import Repair
from capv_affinity.providers.capv.holds import is_paused


def announce(machine: Machine, obj: Json) -> Iterator[Write]:
    """Yield the write, if any, that adds or removes the annotation."""
    if not machine.is_provisioned or machine.is_deleting or machine.declared.obstacle:
        return
    disruption = machine.effective_policy.disruption
    fixes = not {disruption.repair, disruption.rebalance}.isdisjoint((Repair.MIGRATE, Repair.REPLACE))
    if not (fixes or disruption.yields or disruption.evacuation):
        yield from retract(obj)
    elif names.MAY_MOVE not in annotations_of(obj):
        yield annotate("say that its VM may be moved", machine.handle, names.MAY_MOVE, "true")


def retract(obj: Json) -> Iterator[Write]:
    if names.MAY_MOVE in annotations_of(obj):
        yield annotate(f"remove the annotation {names.MAY_MOVE}", Handle.of(obj), names.MAY_MOVE, None)


def withdraw(objects: Objects, *, everywhere: bool) -> Iterator[Write]:
    """Yield the writes that remove the annotation in the namespaces that have opted out, or `everywhere`."""
    ignored = {name for name in map(name_of, objects.all(names.NAMESPACE)) if has_opted_out(objects, name)}
    if not (everywhere or ignored):
        return
    machines = objects.known[names.MACHINE]
    for key in sorted(key for key in machines if everywhere or key[0] in ignored):
        cluster = (machines[key].get("spec") or {}).get("clusterName")
        if not is_paused(objects.get(names.CLUSTER, key[0], cluster)):
            yield from retract(machines[key])
