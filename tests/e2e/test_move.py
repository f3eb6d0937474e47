"""The real `clusterctl move`, to a second management cluster that shares the vCenter."""

import json
import subprocess
from dataclasses import asdict, replace

import pytest

from sandboxlib import manifests, pki
from sandboxlib.objects import cluster_objects, manifest
from sandboxlib.sandbox import Sandbox
from sandboxlib.tools import MANAGERS, clusterctl_binary
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine, machine_set, policy

pytestmark = pytest.mark.long


@pytest.fixture
def target(sandbox, tmp_path):
    """It has no guests of its own. Moved Clusters keep their kubeconfig, and so their Nodes in the first apiserver."""
    second = Sandbox(tmp_path)
    second.folder.reset()
    first, own = sandbox.folder.settings, second.folder.settings
    settings = replace(first, ports=own.ports | {"vcsim": first.ports["vcsim"]})
    (second.folder.state / "sandbox.json").write_text(json.dumps(asdict(settings)))
    pki.create(second.folder)
    try:
        second.start("etcd")
        second.start("kube-apiserver")
        manifests.install_managers(second.folder, second.kube)
        for part in (*MANAGERS, "controller", "kube-controller-manager"):
            second.start(part)
        yield second
    finally:
        second.down()


def move(source, target, namespace, home):
    command = [clusterctl_binary(), "move", f"--namespace={namespace}"]
    command += [f"--kubeconfig={source.folder.kubeconfig}", f"--to-kubeconfig={target.folder.kubeconfig}"]
    env = {"HOME": str(home), "CLUSTERCTL_DISABLE_VERSIONCHECK": "true"}  # which would ask GitHub
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_after_a_move_the_target_keeps_the_same_rules_and_the_source_sweeps_nothing(
    sandbox, new_site, target, tmp_path
):
    site = new_site(compute_cluster("c1", drs="manual"))
    stock_user = site.user
    site.use_own_login()
    moved_user = site.user
    site.add_cluster()
    pool = {"matchLabels": {"pool": "db"}}
    everywhere = policy(site.name, apart(HOST_KEY), pool) | {"kind": "GlobalPlacementPolicy"}
    everywhere["spec"]["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": site.name}}
    site.apply(everywhere, policy("web", apart(HOST_KEY), {"matchLabels": {"pool": "web"}}))
    site.apply(*machine("first", site.template(), control_plane=True), machine_set("web", 2), machine_set("db", 2))
    site.apply(machine_set("inline", 2, apart(HOST_KEY)))
    site.running(7, ready=True)
    site.eventually("our claims to go", lambda: not site.items("IPAddressClaim"))
    rules, hosts = site.vcenter.rules(), site.vcenter.vms()
    assert sorted(len(rule.vms) for rule in rules) == [2, 2, 2]
    decisions = {obj["metadata"]["name"]: obj["spec"] for obj in site.items("Placement")}

    def rule_edits():
        return sandbox.vcsim.calls(moved_user).methods["ReconfigureComputeResource_Task"]

    edits = rule_edits()

    _, bootstrap, *_ = cluster_objects(site.name, "prod", sandbox.vcsim)
    target.kube.apply(manifest("v1", "Namespace", None, site.name))
    target.kube.apply(bootstrap)  # Nothing owns the sandbox's, so it would stay behind.

    move(sandbox, target, site.name, tmp_path)

    def there(kind):
        return {obj["metadata"]["name"]: obj for obj in target.kube.items(kind, site.name)}

    def reported():
        return {name: obj.get("status", {}).get("rules") for name, obj in there("Placement").items()}

    assert not site.items("Machine") + site.items("Placement") + site.items("PlacementPolicy")
    assert (there("PlacementPolicy").keys(), there("GlobalPlacementPolicy").keys()) == ({"web"}, {site.name})
    covering = {vm: [rule.name] for rule in rules for vm in rule.vms}
    site.eventually("the target to report the rules", lambda: reported() == covering)
    assert {name: obj["spec"] for name, obj in there("Placement").items()} == decisions

    # A rule that the source writes now shows that it has been through this compute cluster since it lost the Machines.
    site.user = stock_user
    site.add_cluster("stays")
    site.apply(machine_set("stays", 2, apart(HOST_KEY), cluster="stays", template="stays"))
    site.running(2)
    assert [rule for rule in site.vcenter.rules() if rule.vms != site.names("Machine")] == rules
    assert rule_edits() == edits, "so there was no gap"
    assert hosts.items() <= site.vcenter.vms().items()

    target.kube.patch("MachineSet", site.name, "web", {"spec": {"replicas": 3}})
    web = {vm: host for vm, host in site.booted(10).items() if vm.startswith("web-")}
    assert len(set(web.values())) == 3
    grown = [replace(rule, vms=frozenset(web)) if rule.vms < web.keys() else rule for rule in rules]
    assert [rule for rule in site.vcenter.rules() if rule.vms != site.names("Machine")] == grown
