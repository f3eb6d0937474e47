"""Three replicas on three hosts are rolled to a larger template. VMs are told apart by their size in vCenter.

Each Cluster is named for its site. When one changes, CAPV reconciles the VMs of its namesakes in every namespace, and a
rollout changes it all the time.
"""

from collections import Counter
from dataclasses import dataclass

import pytest
from pyVmomi import vim

from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, control_plane, machine, machine_deployment
from tests.e2e.support.examples import run_example
from tests.e2e.support.site import Site

pytestmark = pytest.mark.overlap(slow=True)

CONTROL_PLANE, DEPLOYMENT = "KubeadmControlPlane", "MachineDeployment"
CPUS = {"small": 2, "large": 4}


@dataclass
class Pool:
    site: Site
    kind: str
    replicas: int = 3
    most_shared: int = 0
    """The most hosts that were seen to run two members at once."""

    @classmethod
    def start(cls, new_site, kind, *, drs="fullyAutomated", surge="ShareWithOutgoing", replicas=3):
        site = new_site(compute_cluster("c1", replicas, drs=drs))
        small, declaration = site.template("small", numCPUs=CPUS["small"]), apart(HOST_KEY) | {"surge": surge}
        if kind == CONTROL_PLANE:
            site.add_cluster(site.name, control_plane="nodes")
            site.apply(small, control_plane("nodes", replicas, declaration, template="small"))
        else:
            site.add_cluster(site.name)
            site.apply(small, *machine("head", small, control_plane=True, cluster=site.name))
            site.apply(machine_deployment("nodes", replicas, declaration, template="small", cluster=site.name))
        site.running(replicas, "pool=nodes", ready=True, timeout=600)
        return cls(site, kind, replicas)

    def set_max_surge(self, count):
        limits = {"maxSurge": count} | ({"maxUnavailable": 0 if count else 1} if self.kind == DEPLOYMENT else {})
        strategy = {"type": "RollingUpdate", "rollingUpdate": limits}
        self.site.patch(self.kind, "nodes", {"spec": {"rollout": {"strategy": strategy}}})

    def roll_to(self, size):
        self.site.apply(self.site.template(size, numCPUs=CPUS[size]))
        template = "machineTemplate" if self.kind == CONTROL_PLANE else "template"
        self.site.patch(self.kind, "nodes", {"spec": {template: {"spec": {"infrastructureRef": {"name": size}}}}})

    def sizes(self):
        """How many running VMs have each size. Each look also checks that no host runs more than two."""
        paths = ("name", "runtime.host", "runtime.powerState", "config.hardware.numCPU")
        found = self.site.vcenter.read(vim.VirtualMachine, *paths).values()
        vms = [vm for vm in found if vm["name"].startswith("nodes-") and vm["runtime.powerState"] == "poweredOn"]
        load = Counter(Counter(vm["runtime.host"] for vm in vms).values())
        assert load.keys() <= {1, 2}
        self.most_shared = max(self.most_shared, load[2])
        counts = Counter(vm["config.hardware.numCPU"] for vm in vms)
        return Counter({size: counts[cpus] for size, cpus in CPUS.items()})

    def ends_spread(self, size):
        site = self.site

        def done():
            return self.sizes() == Counter({size: self.replicas}) and len(site.hosts("nodes-")) == self.replicas

        site.eventually(f"all VMs to be {size}", done, timeout=900)
        site.running(self.replicas, "pool=nodes", ready=True)
        hosts, boots = site.hosts("nodes-"), site.vcenter.first_boots()
        assert len(set(hosts.values())) == self.replicas
        assert hosts == {vm: boots[vm].name for vm in hosts}
        assert site.live_moves() == []
        if site.vcenter.drs()["c1"]:
            site.one_rule_over(*hosts)
        else:
            assert site.vcenter.rules() == []
        site.judged("True", *hosts, reason="Compliant")


def matrix(*max_surges, default=()):
    cases = [
        (kind, drs, count)
        for kind in (CONTROL_PLANE, DEPLOYMENT)
        for drs in ("fullyAutomated", "disabled")
        for count in max_surges
        if count <= 1 or kind == DEPLOYMENT  # A KubeadmControlPlane allows no more.
    ]
    return pytest.mark.parametrize(
        ("kind", "drs", "max_surge"),
        [pytest.param(*case, marks=() if case == default else pytest.mark.long) for case in cases],
    )


def test_the_example_rolls_to_the_end(new_site):
    pool = Pool(run_example(new_site, "surge"), DEPLOYMENT)
    pool.site.running(4, ready=True)

    pool.roll_to("large")

    pool.ends_spread("large")
    assert pool.most_shared == 1


@matrix(0, 1, 3, default=(CONTROL_PLANE, "fullyAutomated", 1))
def test_a_pool_without_a_spare_host_rolls_to_the_end_and_finishes_one_to_a_host(new_site, kind, drs, max_surge):
    pool = Pool.start(new_site, kind, drs=drs)
    pool.set_max_surge(max_surge)

    pool.roll_to("large")

    pool.ends_spread("large")
    assert pool.most_shared <= max_surge


@matrix(1, 3)
def test_a_rollout_that_is_reverted_halfway_finishes_one_to_a_host(new_site, kind, drs, max_surge):
    pool = Pool.start(new_site, kind, drs=drs)
    pool.set_max_surge(max_surge)
    pool.roll_to("large")
    pool.site.eventually("two large VMs to run", lambda: pool.sizes()["large"] >= 2, timeout=900)

    pool.roll_to("small")

    pool.ends_spread("small")


def test_under_strict_a_machine_deployment_waits_and_names_a_way_out_that_works(new_site):
    pool = Pool.start(new_site, DEPLOYMENT, surge="Strict", replicas=2)
    way_out = "set maxSurge: 0 and maxUnavailable: 1 on MachineDeployment nodes"

    pool.roll_to("large")

    newcomer, _ = pool.site.waiting(way_out)
    assert newcomer in pool.site.event("nodes", way_out)
    assert newcomer not in pool.site.hosts()

    pool.set_max_surge(0)

    pool.ends_spread("large")
    assert pool.most_shared == 0


@pytest.mark.long
def test_under_strict_a_control_plane_waits_warns_of_remediation_and_names_a_way_out_that_works(new_site):
    pool = Pool.start(new_site, CONTROL_PLANE, surge="Strict")
    way_out = "set maxSurge: 0 on KubeadmControlPlane nodes and then delete this Machine"

    pool.roll_to("large")

    newcomer, reason = pool.site.waiting(way_out)
    assert "no other control-plane Machine is remediated" in reason
    assert "no other control-plane Machine is remediated" in pool.site.event("nodes", way_out)
    assert newcomer not in pool.site.hosts()

    pool.set_max_surge(0)
    pool.site.delete("Machine", newcomer)

    pool.ends_spread("large")
    assert pool.most_shared == 0
