"""The next write to a Machine's Placement: the decision first, then the status."""

from collections.abc import Iterator
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.conditions import Reason
from capv_affinity.api.objects import Handle, Json, Objects, Ref, dig, labels_of
from capv_affinity.api.placement import PlacementSpec
from capv_affinity.model.actions import Verb, Write, patch, precondition
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.reconcile.events import events_for, warning, warnings_about
from capv_affinity.reconcile.observation import placement_ref
from capv_affinity.reconcile.result import MachineResult
from capv_affinity.reconcile.status import error_status, status_of

_NO_HOST = (Reason.UNSCHEDULABLE, Reason.GROUP_TIMED_OUT)


def record(
    state: MachineState, result: MachineResult, evaluation: Evaluation | None, objects: Objects, now: float
) -> Write | None:
    machine, ref = state.machine, placement_ref(state.machine)
    placement, spec = objects.get(*ref), _spec(state, result, evaluation, objects)
    if write := _own(ref, machine.handle, machine.identity.cluster, placement, spec or {}):
        return write
    assert placement is not None
    if spec is not None and _set(spec) != (placement.get("spec") or {}):
        write = patch("store the decision", placement, {"spec": spec})
        return replace(write, events=tuple(_refusal_events(state, placement, spec, now)))
    status = status_of(state, placement, result, evaluation, now)
    if _set(status) == placement.get("status"):
        return None
    body = {"metadata": precondition(placement), "status": status}
    return Write(
        "report", Verb.PATCH_STATUS, Ref.to(placement), body, events=(*events_for(state, placement, status, now),)
    )


def record_error(
    ref: Ref, machine: Handle, cluster: str, placement: Json | None, message: str, now: float
) -> Write | None:
    """For a Machine that the step could not handle. It relies on nothing but the objects' own fields."""
    if write := _own(ref, machine, cluster, placement, {}):
        return write
    assert placement is not None
    status = error_status(placement, message, now)
    if status == placement.get("status"):
        return None
    body = {"metadata": precondition(placement), "status": status}
    event = warning(machine, Reason.INTERNAL_ERROR, message, now)
    return Write("report", Verb.PATCH_STATUS, Ref.to(placement), body, events=(event,))


def _own(ref: Ref, machine: Handle, cluster: str, placement: Json | None, spec: Json) -> Write | None:
    """The write that gives the Machine a Placement of its own, if it lacks one."""
    owner = {"apiVersion": machine.api_version, "kind": machine.ref.kind.name, "name": machine.ref.name}
    metadata = {
        "labels": {names.CLUSTER_NAME: cluster},
        "ownerReferences": [owner | {"uid": machine.uid, "controller": True}],
    }
    if placement is None:
        head = {"apiVersion": names.API_VERSION, "kind": ref.kind.name}
        metadata |= {"namespace": ref.namespace, "name": ref.name}
        return Write(
            f"record the {machine.ref.kind.name}", Verb.CREATE, ref, head | {"metadata": metadata, "spec": _set(spec)}
        )
    owners = [reference.get("uid") for reference in dig(placement, "metadata", "ownerReferences") or ()]
    if machine.uid not in owners or labels_of(placement).get(names.CLUSTER_NAME) != cluster:
        return patch("take the record over", placement, {"metadata": metadata})
    return None


def _refusal_events(state: MachineState, placement: Json, spec: Json, now: float) -> Iterator[Json]:
    """The next host may take the VM before the status is written, so a new refusal brings its own Event."""
    last = state.refusals.last
    if last and last.round == 1 and spec.get("refusals") != dig(placement, "spec", "refusals"):
        yield from warnings_about(state.machine, last.obstacle.reason, last.obstacle.message, now)


def _spec(state: MachineState, result: MachineResult, evaluation: Evaluation | None, objects: Objects) -> Json | None:
    """None leaves the stored decision alone, as no failed read may undo it. After the release it is history."""
    host, refusals = result.host, {"refusals": state.refusals.to_json()}
    if host is None or evaluation is None:
        is_unschedulable = result.obstacle is not None and result.obstacle.reason in _NO_HOST
        return PlacementSpec().model_dump(by_alias=True) | refusals if is_unschedulable else None
    if state.is_released and state.stored_host:
        stored = dict(dig(objects.get(*placement_ref(state.machine)), "spec") or {})
        if not stored.get("hostID"):  # it is on its way
            return None
        if not objects.get(*state.machine.handle.ref._replace(name=(state.shares_with or "").partition("/")[2])):
            stored["sharesWith"] = None
        last_seen = host.id if host.id != stored["hostID"] else None
        write = remediation.write if (remediation := evaluation.remediations.get(state.machine.key)) else None
        if write and dig(write.body, "metadata", "annotations", names.YIELDED):
            last_seen = stored.get("lastSeenHostID")  # The write may rest on where the VM was before.
        return stored | refusals | {"yieldedFrom": state.machine.yielded_from or None, "lastSeenHostID": last_seen}
    decision = PlacementSpec.model_construct(
        server=state.machine.location.server,
        datacenter=evaluation.inventory.datacenters[host.datacenter].name,
        compute_cluster=evaluation.inventory.compute_cluster_of(host.id).name,
        host=host.name,
        host_id=host.id,
        datastore=result.datastore or None,
        failure_domain=result.failure_domain or None,
        shares_with=result.shares_with or None,
        yielded_from=state.machine.yielded_from or None,
    )
    return decision.model_dump(by_alias=True) | refusals


def _set(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
