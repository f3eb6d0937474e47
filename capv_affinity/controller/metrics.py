"""The controller's Prometheus metrics. Machines are counted from the cached Placements, and quorums by the step."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from capv_affinity.api import names
from capv_affinity.api.conditions import Reason
from capv_affinity.api.objects import Json, Objects, annotations_of, condition_of, dig, labels_of, namespace_of
from capv_affinity.controller.clock import now
from capv_affinity.model.evacuation import EvacuationRecord
from capv_affinity.reconcile.quorum_health import QuorumHealth, QuorumKey

Quorums = Mapping[QuorumKey, QuorumHealth]

LEADER = Gauge("capv_affinity_leader", "1 on the replica that decides, 0 on a standby.")
STEP_DURATION = Histogram("capv_affinity_step_duration_seconds", "Time taken by one step of the controller.")
STEP_ERRORS = Counter("capv_affinity_step_errors", "Steps that ended in an unexpected exception.")
CLUSTER_ERRORS = Counter(
    "capv_affinity_cluster_errors", "Clusters that a step left out, because they raised an exception."
)
ACTIONS = Counter("capv_affinity_actions", "Writes to Kubernetes and vCenter, by how they ended.", ["action", "result"])
TIME_TO_PLACE = Histogram(
    "capv_affinity_time_to_place_seconds",
    "From the creation of a Placement to the release of its VM, which includes CAPV's clone.",
    buckets=(1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600),
)
_VCENTER_CALLS = Counter("capv_affinity_vcenter_calls", "Requests to a vCenter.", ["server"])
_VCENTER_ERRORS = Counter("capv_affinity_vcenter_errors", "Requests to a vCenter that failed.", ["server"])

_MACHINES = {
    "machines_pending": "Governed Machines that have not been released to boot.",
    "machines_placed": "Governed Machines that are free to run.",
    "machines_violating": "Machines whose host breaks one of their required terms.",
    "machines_invalid": "Machines that have an invalid declaration, whether they wait or run.",
    "oldest_wait_seconds": "Age of the oldest Placement that is pending; 0 if none is.",
}
_QUORUMS = {
    # Each metric's attribute of QuorumHealth, and its meaning.
    "quorum_members": ("members", "Control-plane or etcd Machines that have booted and are not being deleted."),
    "quorum_members_desired": ("desired", "Replicas that the owners of a quorum's members ask for."),
    "quorum_members_up": ("up", "Members whose VM is powered on, on a host that vCenter reaches."),
    "quorum_members_down": ("down", "Members whose VM is powered off, or whose host is down."),
    "quorum_members_shut_down": ("shut_down", "Members that are down because we shut them down for maintenance."),
    "quorum_members_unknown": ("unknown", "Members whose VM cannot be found or checked."),
    "quorum_survives_host_failure": ("survives_host_failure", "1 if a majority stays up when any one more host fails."),
    "quorum_at_risk": ("is_at_risk", "1 if the quorum is lost, or one host failure ends it and placement matters."),
}
_MAINTENANCE_REASONS = (
    Reason.EVACUATING,
    Reason.EVACUATION_WAITING,
    Reason.DRAIN_BLOCKED,
    Reason.GUEST_NOT_STOPPING,
    Reason.NOT_BACK_FROM_MAINTENANCE,
    Reason.BLOCKS_MAINTENANCE,
)
_CLUSTER_LABELS = ("cluster_namespace", "cluster_name")


def vcenter_counters(address: str) -> tuple[Counter, Counter]:
    """Return the counter of calls and the counter of errors for one vCenter."""
    return _VCENTER_CALLS.labels(address), _VCENTER_ERRORS.labels(address)


def forget_vcenter(address: str) -> None:
    """Remove a vCenter's series. Tenants can name any server, so unused series must not accumulate."""
    _VCENTER_CALLS.remove(address)
    _VCENTER_ERRORS.remove(address)


def note_progress(before: Json | None, after: Json) -> None:
    """Record the time to place when a Placement becomes Placed. Skip an adopted Machine, which starts as Placed."""
    if dig(before, "status", "phase") in ("Pending", "Assigned") and dig(after, "status", "phase") == "Placed":
        TIME_TO_PLACE.observe(_age(after))


@contextmanager
def reporting(
    objects: Callable[[], Objects], vcenters_up: Callable[[], dict[str, bool]], quorums: Callable[[], Quorums]
) -> Iterator[None]:
    """Export Machine metrics while this replica leads. A standby exports none, so sums over replicas are correct."""
    collector = _SnapshotCollector(objects, vcenters_up, quorums)
    REGISTRY.register(collector)
    LEADER.set(1)
    try:
        yield
    finally:
        LEADER.set(0)
        REGISTRY.unregister(collector)


class _SnapshotCollector(Collector):
    """Computes gauges at each scrape, so none outlives its Cluster. An unreadable value is omitted, not set to 0."""

    def __init__(
        self, objects: Callable[[], Objects], vcenters_up: Callable[[], dict[str, bool]], quorums: Callable[[], Quorums]
    ) -> None:
        self._objects, self._vcenters_up, self._quorums = objects, vcenters_up, quorums

    def collect(self) -> Iterator[GaugeMetricFamily]:
        objects = self._objects()
        unreadable = sum(not unknown.pending for unknown in objects.unknown.values())
        yield GaugeMetricFamily("capv_affinity_unreadable_kinds", "Kinds that cannot be watched.", unreadable)

        up = GaugeMetricFamily("capv_affinity_vcenter_up", "1 if every login's last read worked.", labels=["server"])
        for server, is_up in self._vcenters_up().items():
            up.add_metric([server], is_up)
        yield up

        clusters = _by_cluster(objects)
        for name, meaning in _MACHINES.items():
            family = GaugeMetricFamily(f"capv_affinity_{name}", meaning, labels=_CLUSTER_LABELS)
            for cluster, figures in clusters.items():
                family.add_metric(cluster, figures[name])
            yield family

        yield _in_maintenance(objects)
        yield _oldest_evacuation_steps(objects)

        quorums = self._quorums()
        for name, (attribute, meaning) in _QUORUMS.items():
            family = GaugeMetricFamily(f"capv_affinity_{name}", meaning, labels=(*_CLUSTER_LABELS, "quorum"))
            for key, health in quorums.items():
                if (value := getattr(health, attribute)) is not None:
                    family.add_metric(key, value)
            yield family


def _by_cluster(objects: Objects) -> dict[tuple[str, str], dict[str, float]]:
    clusters: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: dict.fromkeys(_MACHINES, 0))
    for placement in objects.known.get(names.PLACEMENT, {}).values():
        figures = clusters[namespace_of(placement), labels_of(placement).get(names.CLUSTER_NAME, "")]
        reasons = (condition_of(placement, kind).get("reason") for kind in ("Scheduled", "Compliant"))
        figures["machines_invalid"] += Reason.INVALID_DECLARATION in reasons
        if dig(placement, "status", "phase") == "Placed":
            figures["machines_placed"] += 1
            figures["machines_violating"] += condition_of(placement, "Compliant").get("status") == "False"
        else:
            figures["machines_pending"] += 1
            figures["oldest_wait_seconds"] = max(figures["oldest_wait_seconds"], _age(placement))
    return clusters


def _in_maintenance(objects: Objects) -> GaugeMetricFamily:
    counts: dict[tuple[str, str, str], int] = defaultdict(int)
    for placement in objects.known.get(names.PLACEMENT, {}).values():
        if (reason := condition_of(placement, "Compliant").get("reason", "")) in _MAINTENANCE_REASONS:
            counts[namespace_of(placement), labels_of(placement).get(names.CLUSTER_NAME, ""), reason] += 1
    meaning = "Machines that a host's maintenance concerns, by the reason on their Placement."
    family = GaugeMetricFamily("capv_affinity_machines_in_maintenance", meaning, labels=(*_CLUSTER_LABELS, "reason"))
    for labels, count in counts.items():
        family.add_metric(labels, count)
    return family


def _oldest_evacuation_steps(objects: Objects) -> GaugeMetricFamily:
    ages: dict[tuple[str, str], float] = defaultdict(float)
    for machine in objects.known.get(names.MACHINE, {}).values():
        if (text := annotations_of(machine).get(names.EVACUATION)) and (since := EvacuationRecord.parse(text).since):
            cluster = namespace_of(machine), dig(machine, "spec", "clusterName") or ""
            ages[cluster] = max(ages[cluster], now() - since)
    meaning = "The longest time that a Machine has been at one step of its evacuation."
    family = GaugeMetricFamily("capv_affinity_oldest_evacuation_step_seconds", meaning, labels=_CLUSTER_LABELS)
    for cluster, age in ages.items():
        family.add_metric(cluster, age)
    return family


def _age(obj: Json) -> float:
    return max(0, now() - datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp())
