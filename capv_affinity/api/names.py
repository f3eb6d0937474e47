"""The kinds, labels and annotations that we read or write."""

from typing import NamedTuple

GROUP = "capv-affinity.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

DEFAULT_NAMESPACE = "capv-affinity-system"
LEASE_NAME = "capv-affinity"

DECLARATION = f"{GROUP}/placement"
"""Annotation on a Machine or its owner: the inline declaration."""
IGNORE = f"{GROUP}/ignore"
"""Label on a namespace that has opted out."""
CHOSEN_FAILURE_DOMAIN = f"{GROUP}/failure-domain"
"""Annotation on a Machine: its spec.failureDomain, if that was our choice and not its author's."""
YIELDED = f"{GROUP}/yielded-from"
"""Annotation on a Machine: the host for whose maintenance its VM has left its rules."""
REPAIRS = f"{GROUP}/repairs"
"""Annotation on a Cluster: its latest repairs and rebalancing moves, as JSON."""
EVACUATION = f"{GROUP}/evacuation"
"""Annotation on a Machine: the step that its shutdown or replacement for a host's maintenance is at, as JSON."""
DO_NOT_DISRUPT = f"{GROUP}/do-not-disrupt"
"""Annotation on a Machine whose VM we must not migrate, shut down or replace. Any value but "false" counts."""
CORDONED = f"{GROUP}/cordoned"
"""Annotation on a Node that we have cordoned, and will uncordon."""
NODE_LABEL_PREFIX = "capv-affinity.node.cluster.x-k8s.io/"
"""Begins each label of `nodeLabels` on a Machine. Cluster API copies labels under node.cluster.x-k8s.io to the Node."""
MAY_MOVE = f"{NODE_LABEL_PREFIX}may-move"
"""Annotation on a Machine that asks us to move its VM. Cluster API copies it to the Node, for `run --nodes`."""

PAUSED = "cluster.x-k8s.io/paused"
REMEDIATE = "cluster.x-k8s.io/remediate-machine"
REMEDIATE_BY_US = "capv-affinity"
SKIP_REMEDIATION = "cluster.x-k8s.io/skip-remediation"
FOR_EVACUATION = "capv-affinity-evacuation"
"""The value of the pause, skip-remediation and remediate-machine annotations that an evacuation has set."""
DELETE_MACHINE = "cluster.x-k8s.io/delete-machine"
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
WATCH_FILTER = "cluster.x-k8s.io/watch-filter"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"
ETCD_CLUSTER = "cluster.x-k8s.io/etcd-cluster"
RKE_ETCD_ROLE = "rke.cattle.io/etcd-role"
RKE_CONTROL_PLANE_ROLE = "rke.cattle.io/control-plane-role"
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"


class Kind(NamedTuple):
    group: str
    name: str

    @classmethod
    def of(cls, api_version: str, name: str) -> "Kind":
        return cls(api_version.rpartition("/")[0], name)


NAMESPACE = Kind("", "Namespace")
SECRET = Kind("", "Secret")
NODE = Kind("", "Node")
EVENT = Kind("", "Event")
LEASE = Kind("coordination.k8s.io", "Lease")
CLUSTER = Kind("cluster.x-k8s.io", "Cluster")
MACHINE = Kind("cluster.x-k8s.io", "Machine")
MACHINE_SET = Kind("cluster.x-k8s.io", "MachineSet")
MACHINE_DEPLOYMENT = Kind("cluster.x-k8s.io", "MachineDeployment")
HEALTH_CHECK = Kind("cluster.x-k8s.io", "MachineHealthCheck")
POLICY = Kind(GROUP, "PlacementPolicy")
GLOBAL_POLICY = Kind(GROUP, "GlobalPlacementPolicy")
PLACEMENT = Kind(GROUP, "Placement")
