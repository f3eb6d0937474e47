"""The objects, labels and annotations that only this provider reads."""

from capv_affinity.api.names import Kind

CONFIG_MAP = Kind("", "ConfigMap")
REPAIR_LOG = "capv-affinity-repairs"
"""The ConfigMap whose annotation lists the latest repairs. The installer creates it, so we need no right to."""
IDENTITY_NAMESPACE = "kube-system"
"""The namespace whose UID tells this cluster from the others that share its vCenter."""
RULE_MARK = "nodes"

ROLE_PREFIX = "node-role.kubernetes.io/"
OPENSHIFT_MACHINE = "machine.openshift.io/machine"
OWNER_KIND = "cluster.x-k8s.io/owner-kind"
OWNER_NAME = "cluster.x-k8s.io/owner-name"
LABELS_FROM_MACHINE = "cluster.x-k8s.io/labels-from-machine"
