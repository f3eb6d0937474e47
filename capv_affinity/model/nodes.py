"""A Node in a workload cluster, and what the last call to that cluster has shown of it."""

from enum import Enum
from typing import NamedTuple


class NodeRef(NamedTuple):
    namespace: str
    cluster: str
    """The name of the Cluster, in `namespace`, that has the Node."""
    name: str


class NodeTask(Enum):
    """Each task can be repeated at any time, returns at once, and ends with a NodeReport."""

    READ = "read"
    DRAIN = "drain"
    """Cordon the Node unless it is cordoned already, and ask once for the eviction of each Pod that has to leave."""
    UNCORDON = "uncordon"
    """Uncordon the Node, if the cordon is ours."""


class NodeReport(NamedTuple):
    """The state of a Node after a task. A Node that does not exist has the defaults."""

    exists: bool = False
    is_ready: bool = False
    boot_id: str = ""
    has_our_cordon: bool = False
    waits_for: str = ""
    """After a drain, the Pods or volumes that are still on the Node, in words. It is empty if the Node is drained."""
    is_refused: bool = False
    """After a drain, whether an eviction was refused, as by a PodDisruptionBudget. `waits_for` then says why."""
