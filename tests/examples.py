"""What each file of examples/ promises in its opening comment. Both `plan` and the controller are held to it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sandboxlib import ROOT


def apart(*pools, required=True):
    return "antiAffinity", required, sorted(pools), []


def together(*pools):
    return "affinity", True, sorted(pools), []


def pinned(pools, hosts, required=True):
    return "vmHost", required, sorted(pools), sorted(hosts)


@dataclass(frozen=True)
class Example:
    name: str
    hosts: Mapping[str, list[str]] | int
    """By pool. Only a count of VMs where that depends on which pool's Machines come first; the rules then judge."""
    rules: list[tuple] = field(default_factory=list)
    """With a pool's name for each member."""
    waiting: int = 0

    @property
    def file(self) -> Path:
        return ROOT / f"examples/{self.name}.yaml"

    @property
    def inventory(self) -> Path:
        named = re.search(r"^# Inventory: (.*)", self.file.read_text(), re.MULTILINE)
        return ROOT / (named[1] if named else "examples/inventories/sandbox.yaml")

    @property
    def placed(self) -> int:
        return self.hosts if isinstance(self.hosts, int) else sum(map(len, self.hosts.values()))

    def check(self, hosts: Mapping[str, str], rules: Iterable[tuple]) -> None:
        """Takes the host of each VM, and each rule's type, whether it is mandatory, its VMs and its hosts."""
        assert len(hosts) == self.placed
        if not isinstance(self.hosts, int):
            assert {
                pool: sorted(h for vm, h in hosts.items() if _pool(vm) == pool) for pool in self.hosts
            } == self.hosts
        shapes = []
        for kind, required, vms, allowed in rules:
            shapes.append((kind, required, sorted(map(_pool, vms)), sorted(allowed)))
            used = {hosts[vm] for vm in vms}
            assert {"antiAffinity": len(used) == len(vms), "affinity": len(used) == 1, "vmHost": used <= {*allowed}}[
                kind
            ]
        assert sorted(shapes) == sorted(self.rules)


def _pool(vm: str) -> str:
    """Cluster API adds five random characters to a name, twice for a MachineDeployment, and `plan` a number."""
    return re.sub(r"(-[a-z0-9]{5}){1,2}$|-[0-9]+$", "", vm)


C1, C2 = ["esx-1a", "esx-1b", "esx-1c"], ["esx-2a", "esx-2b", "esx-2c"]
RACK_A, RACK_B = ["esx-a1", "esx-a2", "esx-a3"], ["esx-b1", "esx-b2"]

_ALL = (
    Example("batch", {"job": ["esx-1", "esx-2", "esx-2"]}),
    Example("capacity", {"builders": ["esx-1", "esx-2"]}, waiting=1),
    Example("chosen-compute-clusters", {"reports": ["esx-2a"]}),
    Example("compute-clusters", {"etcd": ["esx-1a", "esx-2a", "esx-3a"]}),
    Example("datacenter", {"mail": ["esx-1", "esx-2"]}),
    Example(
        "group",
        {"training": ["esx-1", "esx-1", "esx-2"]},
        [
            pinned(["training"] * 3, ["esx-1", "esx-2", "esx-3"]),
            pinned(["training"] * 3, ["esx-1", "esx-2"], required=False),
        ],
    ),
    Example(
        "host-affinity",
        {"ledger": ["esx-b2"]},
        [pinned(["ledger"], RACK_B), pinned(["ledger"], ["esx-b2"], required=False)],
    ),
    Example("hosts-with-drs", {"web": C1}, [apart("web", "web", "web")]),
    Example("hosts-without-drs", {"db": C2}),
    Example(
        "layers",
        {"live": ["esx-1a", "esx-1b"], "trial": ["esx-1b"]},
        [apart("live", "live"), pinned(["live"] * 2, ["esx-1a", "esx-1b"]), pinned(["trial"], ["esx-1b"])],
    ),
    Example("local-disks", {"edge": ["esx-1", "esx-2", "esx-3"]}),
    Example("maintenance", {"brokers": C1}, [apart("brokers", "brokers", "brokers")]),
    Example("match-label-keys", 4, [apart("shard-a", "shard-a"), apart("shard-b", "shard-b")]),
    Example(
        "min-domains",
        {"vault": ["esx-a1", "esx-b1"]},
        [pinned(["vault"], RACK_A), pinned(["vault"], RACK_B)],
        waiting=1,
    ),
    Example("mismatch-label-keys", 3, [apart("blue", "red")] * 2),
    Example("node-labels", {"apps": ["esx-a1", "esx-b1"]}, [pinned(["apps"], RACK_A), pinned(["apps"], RACK_B)]),
    Example("place-only", {"scratch": ["esx-1a", "esx-1b"]}),
    Example("preferred-affinity", {"chatty": ["esx-1a", "esx-1a"]}),
    Example("preferred-anti-affinity", {"workers": ["esx-1a", *C1]}, [apart("workers", "workers", required=False)]),
    Example("racks", {"dns": ["esx-a1", "esx-b1"]}, [pinned(["dns"], RACK_A), pinned(["dns"], RACK_B)]),
    Example("rebalance", {"render": ["esx-2a", "esx-2b", "esx-2c"]}),
    Example("repair", {"ldap": ["esx-1a", "esx-1b"]}, [apart("ldap", "ldap")]),
    Example("scope", 2, [apart("east", "west")]),
    Example(
        "spread",
        {"api": [*RACK_A, "esx-b1"]},
        [pinned(["api"] * 3, RACK_A), pinned(["api"], RACK_B), apart(*["api"] * 4, required=False)],
    ),
    Example("surge", {"nodes": C1, "head": ["esx-2a"]}, [apart("nodes", "nodes", "nodes")]),
    Example(
        "vm-affinity", {"app": ["esx-1a"] * 2, "cache": ["esx-1a"]}, [together("app", "app"), together("app", "cache")]
    ),
    Example("zones", {"queue": ["esx-1", "esx-3"]}),
)
EXAMPLES = {example.name: example for example in _ALL}


def planned(report: Mapping) -> tuple[dict[str, str], list[tuple]]:
    """From the JSON of `plan` to what `check` takes."""
    hosts = {row["machine"]: row["host"] for row in report["placements"] if row["host"]}
    rules = [(r["type"], r["required"], sorted(r["members"]), sorted(r.get("hosts", []))) for r in report["rules"]]
    return hosts, sorted(rules)


def effect_of(rules: Iterable[tuple]) -> list[tuple]:
    """Merge the affinity rules that share a VM, because they keep all their VMs on one host.

    A follower is tied to the first peer whose clone finishes, and `plan` cannot know which one that will be.
    """
    rules, groups = list(rules), []
    for vms in (set(vms) for kind, _, vms, _ in rules if kind == "affinity"):
        merged = vms.union(*(group for group in groups if group & vms))
        groups = [*(group for group in groups if not group & vms), merged]
    return sorted([*(rule for rule in rules if rule[0] != "affinity"), *(together(*group) for group in groups)])
