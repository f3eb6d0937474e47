"""A small random site with running Clusters, and the plain truth of what its pools declare."""

from dataclasses import dataclass, field
from itertools import permutations

from capv_affinity.inventory.model import Drs
from tests import builders

GPU = (0x10DE, 0x1EB8)
WAYS = ("Migrate", "Shutdown", "Replace")
EVERY_LIST = [list(ways) for length in range(4) for ways in permutations(WAYS, length)]


@dataclass(eq=False)
class Pool:
    name: str
    cluster: str
    is_control_plane: bool
    replicas: int
    is_apart: bool
    """Whether it requires a host for each Machine. Otherwise it only prefers that."""
    ways: list | None
    has_gpu: bool
    has_health_check: bool
    max_surge: int
    carrier: str
    """What holds the declaration: its owner or a policy."""
    conduct: dict
    """The other fields of its declaration."""
    revision: int = 0
    machines: list = field(default_factory=list)
    """Those that exist."""

    @property
    def declaration(self):
        terms = builders.apart() if self.is_apart else builders.prefers_apart()
        return terms | self.conduct | ({} if self.ways is None else {"evacuation": self.ways})

    @property
    def moves_disks(self):
        return "datastores" in self.conduct


@dataclass(eq=False)
class Machine:
    """What is true of a Machine and its guest, whatever any object says."""

    name: str
    pool: Pool
    revision: int = 0
    boots: int = 0
    is_running: bool = False
    is_stopping: bool = False
    has_tools: bool = True
    ignores_shutdown: bool = False
    was_asked_to_stop: bool = False
    is_member: bool = False
    """Whether it has joined etcd, and has not been removed."""
    is_healthy: bool = False
    """Whether its Node works and, in a control plane, its member of etcd has caught up."""
    is_deleting: bool = False
    is_condemned: bool = False
    """Whether a health check has asked its owner to replace it."""
    is_down_by_us: bool = False
    """From our request to stop until it is healthy again."""
    conditions: dict = field(default_factory=dict)
    """The statuses that Cluster API last wrote."""


def random_hosts(rng, has_local_disks):
    count = rng.choice([3, 3, 3, 4])
    disks = [frozenset({f"local-h{n}", "shared"} if has_local_disks else {"shared"}) for n in range(1, count + 1)]
    hosts = [builders.host(f"h{n}", datastores=each, pci_devices=(GPU,)) for n, each in enumerate(disks, 1)]
    return hosts, [builders.compute_cluster("c1", drs=rng.choice([*Drs, Drs.DISABLED, Drs.DISABLED]))]


def random_pools(rng, hosts, has_local_disks):
    """Each Cluster is a control plane and its workers. One without a control plane has it hosted elsewhere."""
    shapes = rng.choice(
        [[(3, 0)]] * 4
        + [[(3, 1)], [(3, 2)], [(0, 2)], [(0, 2)], [(0, 3)], [(1, 1)], [(5, 0)]]
        + [[(3, 0), (3, 0)], [(3, 0), (0, 2)], [(0, 2), (0, 2)], [(0, 2), (0, 2), (0, 2)]]
    )
    pools = []
    for cluster, sizes in zip(("prod", "test", "edge"), shapes, strict=False):
        for role, replicas in zip(("cp", "md"), sizes, strict=True):
            if replicas:
                may_have_gpu = role == "md" and not any(pool.has_gpu for pool in pools)
                pool = _random_pool(rng, cluster, role, replicas, hosts, has_local_disks)
                pool.has_gpu = may_have_gpu and pool.is_apart and rng.random() < 0.25
                pool.max_surge = 0 if pool.has_gpu else pool.max_surge
                pools.append(pool)
    return pools


def _random_pool(rng, cluster, role, replicas, hosts, has_local_disks):
    is_apart = replicas <= hosts and rng.random() < 0.8
    conduct = {"maintenance": rng.choice(["Hold", "Hold", "Yield"])}
    if has_local_disks:
        conduct["datastores"] = ["local-*"]
    if rng.random() < 0.15:
        conduct["repair"] = rng.choice(["Migrate", "Replace"])
    if not is_apart and rng.random() < 0.4:
        conduct["rebalance"] = rng.choice(["Migrate", "Replace"])
    deletes_first = (is_apart and replicas == hosts) or (replicas > 2 and rng.random() < 0.3)
    return Pool(
        name=f"{cluster}-{role}",
        cluster=cluster,
        is_control_plane=role == "cp",
        replicas=replicas,
        is_apart=is_apart,
        ways=rng.choice([None, *EVERY_LIST, *[["Shutdown"]] * 12, *[["Migrate", "Shutdown"]] * 3]),
        has_gpu=False,
        has_health_check=rng.random() < 0.9,
        max_surge=0 if deletes_first else 1,
        carrier=rng.choice(["owner", "policy"]),
        conduct=conduct,
    )
