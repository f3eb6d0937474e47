"""Builds the Events for our writes. An Event's name is derived from its content, so a duplicate is dropped."""

import hashlib
from collections.abc import Iterator

from capv_affinity.api.conditions import Reason, StatusReason
from capv_affinity.api.objects import Handle, Json, condition_of, dig, uid_of
from capv_affinity.api.times import timestamp
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.reconcile.status import MAX_MESSAGE

_PLANNED = frozenset((Reason.EVACUATING, Reason.EVACUATION_WAITING))
"""The reasons that every patch night gives. They are no warnings, so that what is stuck stands out."""
_WARNINGS = frozenset((*Reason, StatusReason.PAUSED, StatusReason.STRICTER_THAN_DECLARED)) - _PLANNED
_SMALL_POOL = 10
"""The Cluster gets the warnings of every Machine in a pool of up to this many."""
_QUIET_PERIOD = 600
"""Of a larger pool, the Cluster gets one warning for each reason, or for each failed host, in this many seconds."""


def events_for(state: MachineState, placement: Json, status: Json, now: float) -> Iterator[Json]:
    machine = state.machine
    for condition in status["conditions"]:
        before = condition_of(placement, condition["type"])
        reason, message = condition["reason"], condition["message"]
        if (before.get("reason"), before.get("message")) == (reason, message):
            continue
        # A preference is not a promise, so Balanced warns of nothing. Compliant says why the other two are unknown.
        if condition["type"] == "Balanced" or (condition["type"], condition["status"]) == ("Available", "Unknown"):
            continue
        if condition["type"] == "Available" and machine.evacuation and machine.evacuation.keeps_the_vm_off:
            continue
        if reason in _WARNINGS:
            yield _event(machine.handle, placement, "Warning", reason, message, now)
            yield _event(Handle.of(placement), placement, "Warning", reason, message, now)
            # A health check may replace a waiting Machine, which hides its Events. So the owner gets the Event too.
            if owner := machine.owner:
                yield _event(owner.handle, placement, "Warning", reason, f"Machine {machine.name}: {message}", now)
            yield from _for_the_cluster(machine, placement, reason, message, now)
        elif _is_good_news(reason, before, status):
            yield _event(machine.handle, placement, "Normal", reason, message, now)
        elif reason == StatusReason.PLACED and status["host"]:
            yield _event(machine.handle, placement, "Normal", reason, f"Placed on {status['host']}", now)


def warnings_about(machine: Machine, reason: Reason, message: str, now: float) -> Iterator[Json]:
    """Yield a warning Event for the Machine, its owner and its Cluster. Each message is posted only once."""
    yield warning(machine.handle, reason, message, now)
    if machine.owner:
        yield warning(machine.owner.handle, reason, f"Machine {machine.name}: {message}", now)
    yield from _for_the_cluster(machine, None, reason.value, message[:MAX_MESSAGE], now)


def warning(about: Handle, reason: Reason, message: str, now: float) -> Json:
    return _event(about, None, "Warning", reason.value, message[:MAX_MESSAGE], now)


def _for_the_cluster(machine: Machine, placement: Json | None, reason: str, message: str, now: float) -> Iterator[Json]:
    cluster, owner = machine.cluster, machine.owner
    if cluster is None or cluster.is_stand_in or (owner and owner.handle.ref == cluster.handle.ref):
        return
    text = f"Machine {machine.name}: {message}"
    if owner is None or (owner.replicas is not None and owner.replicas <= _SMALL_POOL):
        yield _event(cluster.handle, placement, "Warning", reason, text, now)
        return
    text += f" (for other Machines, see the Events of {owner.handle.ref.kind.name} {owner.handle.ref.name})"
    event = _event(cluster.handle, placement, "Warning", reason, text, now)
    occasion = owner.handle.uid, reason, message if reason == Reason.HOST_DOWN else "", now // _QUIET_PERIOD
    event["metadata"]["name"] = _name(cluster.handle, occasion)
    yield event


def _is_good_news(reason: str, before: Json, status: Json) -> bool:
    if reason in (StatusReason.SCHEDULED, StatusReason.WAITING_FOR_PEER):
        return bool(status["phase"] == "Assigned")
    has_recovered = reason in (StatusReason.COMPLIANT, StatusReason.AVAILABLE) and before.get("status") == "False"
    return has_recovered or reason in (StatusReason.SHARES_WITH_OUTGOING, *_PLANNED)


def _name(about: Handle, occasion: object) -> str:
    return f"{about.ref.name[:200].rstrip('.-')}.{hashlib.sha256(repr(occasion).encode()).hexdigest()[:16]}"


def _event(about: Handle, placement: Json | None, severity: str, reason: str, message: str, now: float) -> Json:
    occasion = (about.uid, uid_of(placement), dig(placement, "metadata", "resourceVersion"), reason, message)
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": _name(about, occasion), "namespace": about.ref.namespace or "default"},
        "involvedObject": {
            "apiVersion": about.api_version,
            "kind": about.ref.kind.name,
            "namespace": about.ref.namespace,
            "name": about.ref.name,
            "uid": about.uid,
        },
        "type": severity,
        "reason": reason,
        "message": message,
        "source": {"component": "capv-affinity"},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
