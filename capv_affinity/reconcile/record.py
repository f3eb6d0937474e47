"""The next write to a Machine's Placement: the decision first, then the status."""

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, dig, labels_of, uid_of
from capv_affinity.api.placement import PlacementSpec
from capv_affinity.reconcile.actions import Verb, Write, patch, precondition
from capv_affinity.reconcile.events import events_for
from capv_affinity.reconcile.members import Member, Stage, placement_ref
from capv_affinity.reconcile.progress import Progress
from capv_affinity.reconcile.status import status_of
from capv_affinity.reconcile.view import View
from capv_affinity.translate.obstacle import Reason

_NO_HOST = (Reason.UNSCHEDULABLE, Reason.GROUP_TIMED_OUT)


def record(member: Member, progress: Progress, view: View | None, objects: Objects, now: float) -> Write | None:
    machine, placement = member.machine, member.placement
    ref = placement_ref(machine)
    spec = _spec(member, progress, view, objects)
    owner = {"apiVersion": machine.object["apiVersion"], "kind": "Machine", "name": ref.name}
    metadata = {
        "labels": {names.CLUSTER_NAME: machine.identity.cluster},
        "ownerReferences": [owner | {"uid": uid_of(machine.object), "controller": True}],
    }
    if placement is None:
        head = {"apiVersion": names.API_VERSION, "kind": ref.kind.name}
        metadata |= {"namespace": ref.namespace, "name": ref.name}
        return Write("record the Machine", Verb.CREATE, ref, head | {"metadata": metadata, "spec": _set(spec or {})})

    owners = [reference.get("uid") for reference in dig(placement, "metadata", "ownerReferences") or ()]
    if uid_of(machine.object) not in owners or labels_of(placement).get(names.CLUSTER_NAME) != machine.identity.cluster:
        return patch("take the record over", placement, {"metadata": metadata})
    if spec is not None and _set(spec) != (placement.get("spec") or {}):
        return patch("store the decision", placement, {"spec": spec})

    status = status_of(member, progress, view, now)
    if _set(status) == placement.get("status"):
        return None
    body = {"metadata": precondition(placement), "status": status}
    return Write("report", Verb.PATCH_STATUS, ref, body, events=(*events_for(member, placement, status, now),))


def _spec(member: Member, progress: Progress, view: View | None, objects: Objects) -> Json | None:
    """None leaves the stored decision alone, as no failed read may undo it. Once the VM is free, it is history."""
    host = progress.host
    if host is None or view is None:
        no_host_will_do = progress.obstacle is not None and progress.obstacle.reason in _NO_HOST
        return PlacementSpec().model_dump(by_alias=True) if no_host_will_do else None
    if member.stage is Stage.FREE and member.stored_host:
        stored = dict(dig(member.placement, "spec") or {})
        if not stored.get("hostID"):  # it is on its way
            return None
        if not objects.get(names.MACHINE, member.machine.identity.namespace, member.stored_partner):
            stored["sharesWith"] = None
        return stored | {"yieldedFrom": member.yielded_from or None}
    return PlacementSpec.model_construct(
        server=member.machine.location.server,
        datacenter=view.inventory.datacenters[host.datacenter].name,
        compute_cluster=view.inventory.compute_cluster_of(host.id).name,
        host=host.name,
        host_id=host.id,
        datastore=progress.datastore or None,
        failure_domain=progress.failure_domain or None,
        shares_with=progress.shares_with or None,
        yielded_from=member.yielded_from or None,
    ).model_dump(by_alias=True)


def _set(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
