"""A host dies, and HA restarts nothing. The runbook's commands are read from the manual, and run as they stand."""

import json

import pytest
from pyVmomi import vim

from sandboxlib.admin import Write
from sandboxlib.kube import condition
from sandboxlib.objects import CAPI, manifest
from tests.e2e.support.builders import (
    CLUSTER,
    HOST_KEY,
    apart,
    control_plane,
    machine,
    machine_set,
    only_on,
    prefers_hosts,
)
from tests.e2e.support.manual import from_manual, shell
from tests.install.prometheus import prometheus
from tests.install.rendering import alert_rules

pytestmark = pytest.mark.overlap(slow=True)

HOSTS = ("c1-b", "c1-c", "c1-d", "c1-e")
"""The VM template is on c1-a, and would be removed with it."""
APART = apart(HOST_KEY) | only_on(*HOSTS)
UNREACHABLE = {("node.kubernetes.io/unreachable", effect) for effect in ("NoSchedule", "NoExecute")}


def runbook(site, start, **variables):
    return shell(site, from_manual("runbooks.md", start), **variables)


def node_becomes(site, name, status):
    def find():
        node = site.get("Node", f"{name}.{site.name}")
        return condition(node, "Ready")["status"] == status and node

    node = site.eventually(f"the Node of {name} to be Ready={status}", find)
    taints = {(taint["key"], taint["effect"]) for taint in node["spec"].get("taints", [])}
    assert taints & UNREACHABLE == (set() if status == "True" else UNREACHABLE)


def deletion_hangs(site, name):
    power_off = Write("PowerOffVM_Task", name, site.user)
    site.eventually(f"CAPV to power {name} off", lambda: power_off in site.admin.writes())
    site.eventually("that task to fail", lambda: "retryAfter" in site.get("VSphereVM", name)["status"])
    assert "deletionTimestamp" in site.get("Machine", name)["metadata"]


def rules_cover(site, *vms):
    expected = {("antiAffinity", frozenset(vms)), ("vmHost", frozenset(vms))}
    site.eventually(
        f"rules over {vms}", lambda: expected <= {(r.kind, r.vms) for r in site.vcenter.rules() if r.enabled}
    )


def test_a_node_is_unreachable_while_its_vm_is_off_or_its_host_is_dead(new_site):
    site = new_site.with_cluster()
    site.apply(*machine("one", site.template()))
    site.running(1)
    site.patch("Cluster", CLUSTER, {"spec": {"paused": True}})  # CAPV powers on any VM that it finds off.
    site.eventually("CAPV to pause", lambda: condition(site.get("VSphereVM", "one"), "Paused").get("status") == "True")
    (vm,) = (vm for vm, fields in site.vcenter.read(vim.VirtualMachine, "name").items() if fields["name"] == "one")

    site.admin.fail_host(site.hosts()["one"], restart=False)
    node_becomes(site, "one", "Unknown")

    site.admin.recover_host(site.hosts()["one"])
    vm.PowerOnVM_Task()
    node_becomes(site, "one", "True")

    vm.PowerOffVM_Task()
    node_becomes(site, "one", "Unknown")


@pytest.mark.long
def test_a_host_dies_the_alerts_hold_and_the_runbook_gets_its_member_replaced(new_site):
    site = new_site.with_cluster(5, control_plane="cp")
    site.apply(control_plane("cp", 3, APART))
    site.running(3, ready=True, timeout=600)
    before = site.hosts()
    victim, *survivors = before
    dead = before[victim]
    site.apply(machine_set("web", 1, prefers_hosts(**{dead: 100})))
    site.running(4, ready=True)
    (worker,) = site.hosts("web")
    address = site.sandbox.folder.settings.address("controller-metrics")

    def shows(members, up, *alerts):
        """Wait for these figures and alerts, and compare the figures with those of `audit`."""

        def has(name, value):
            return server.query(f'capv_affinity_quorum_{name}{{cluster_namespace="{site.name}"}}') == [value]

        site.eventually(
            f"{up} of {members} members to be up", lambda: has("members", members) and has("members_up", up)
        )
        server.next_evaluation()
        expected = {f"Quorum{name}" for name in alerts}
        site.eventually(f"the alerts {alerts}", lambda: server.alerts(cluster_namespace=site.name).keys() == expected)
        audit = json.loads(shell(site, 'capv-affinity audit -n "$NAMESPACE" -o json || test $? = 1'))
        (quorum,) = (pool["quorum"] for pool in audit["pools"] if pool["quorum"])
        assert (quorum["members"], quorum["up"]) == (members, up)

    with prometheus(address, alert_rules(), interval="1s") as server:
        shows(3, 3)

        shell(site, from_manual("sandbox.md", "curl").replace("dc1", site.name).replace("esx-1b", dead))
        shows(3, 2, "MemberDown", "AtRisk", "Incomplete")
        node_becomes(site, victim, "Unknown")

        checks = {"unhealthyNodeConditions": [{"type": "Ready", "status": "Unknown", "timeoutSeconds": 1}]}
        spec = {"clusterName": CLUSTER, "selector": {"matchLabels": {"pool": "web"}}, "checks": checks}
        site.apply(manifest(CAPI, "MachineHealthCheck", None, "web", spec=spec))
        disconnected = runbook(site, "govc find", DATACENTER=site.name).split()
        assert set(disconnected) == {f"/{site.name}/vm/{name}" for name in (victim, worker)}
        # The health check deletes the worker. A KubeadmControlPlane with external etcd remediates no member.
        runbook(site, "kubectl delete machine", MACHINE=victim)
        deletion_hangs(site, worker)
        deletion_hangs(site, victim)
        shows(2, 2, "AtRisk", "Incomplete")
        assert site.names("Machine", "pool=cp") == set(before)

        runbook(site, "govc host", HOST=f"/{site.name}/host/c1/{dead}")
        site.eventually("both Machines to go", lambda: site.names("Machine").isdisjoint({victim, worker}), timeout=600)
        site.running(4, ready=True)
        shows(3, 3)

        (replacement,) = site.hosts("cp").keys() - survivors
        assert {site.vcenter.first_boots()[replacement].name} == set(HOSTS) - set(before.values())
        rules_cover(site, replacement, *survivors)

        site.delete("Cluster", CLUSTER)
        site.eventually("the series to end", lambda: not server.query(f'{{cluster_namespace="{site.name}"}}'))


@pytest.mark.long
def test_a_machine_is_replaced_without_removing_its_host(new_site):
    site = new_site.with_cluster(5)
    site.apply(machine_set("web", 2, APART))
    site.running(2)
    before = site.hosts()
    victim, survivor = before
    site.admin.fail_host(before[victim], restart=False)

    runbook(site, "kubectl delete machine", MACHINE=victim)
    deletion_hangs(site, victim)
    runbook(site, "kubectl patch vspherevm", MACHINE=victim)

    site.eventually("the Machine to go", lambda: site.get("Machine", victim) is None)
    site.running(2)
    (replacement,) = site.names("Machine") - {survivor}
    assert site.vcenter.first_boots()[replacement].name in set(HOSTS) - set(before.values())
    rules_cover(site, replacement, survivor)
    assert site.hosts()[victim] == before[victim]
