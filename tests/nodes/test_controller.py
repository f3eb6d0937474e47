"""`capv-affinity run --nodes` as a process, with the chart's arguments and roles. vCenter is the judge."""

import pytest

from sandboxlib.chart import NAMESPACE
from sandboxlib.kube import condition
from tests.nodes.cluster import APART, MASTERS, SPREAD, STACKED
from tests.plan.support import run

pytestmark = pytest.mark.usefixtures("crds")

HOST_LABEL = "capv-affinity.node.cluster.x-k8s.io/host"
ACCOUNT = f"--service-account={NAMESPACE}/capv-affinity"


def is_spread(site, names):
    hosts = site.hosts()
    return len({hosts[name] for name in names}) == len(names) and site.apart() == [names]


def as_openshift_does(cluster, site):
    """Its Secret is in another namespace, and its keys have no room for a port or a thumbprint."""
    login = {"127.0.0.1.username": site.user, "127.0.0.1.password": site.vcsim.password}
    cluster.store(login, "vsphere-creds", "kube-system")
    shared = [{"server": site.vcsim.server, "thumbprint": site.vcsim.thumbprint}]
    return {"nodes": {"secret": "kube-system/vsphere-creds"}, "vcenter": {"shared": shared}}


def in_our_own_form(cluster, site):
    cluster.store(site.keys())
    return {}


@pytest.mark.parametrize(
    ("distribution", "store_login"),
    [("openshift", as_openshift_does), ("rke2", in_our_own_form), ("talos", in_our_own_form)],
)
def test_a_stacked_control_plane_is_spread_its_rule_follows_and_nothing_stays(cluster, distribution, store_login):
    site = cluster.add_site(hosts=4)
    cluster.join(site, STACKED | {"worker-0": "h1"}, distribution)
    (suggested,) = cluster.command("audit", "-o", "json").json["suggestedPolicies"]
    spec = suggested["spec"] | {"nodeLabels": ["vmware.io/hostname"]}

    cluster.install(**store_login(cluster, site))
    cluster.kube.apply(suggested | {"spec": {name: value for name, value in spec.items() if name != "repair"}})
    cluster.until("the violations", lambda: cluster.verdicts() == dict.fromkeys(MASTERS, "Violated"))
    assert site.admin.writes(site.user) == []

    cluster.kube.apply(suggested | {"spec": spec})
    cluster.until("a spread under one rule", lambda: is_spread(site, MASTERS))
    assert len(site.admin.migrations()) == 2
    assert site.hosts()["worker-0"] == "h1"
    result = cluster.command("audit", "-o", "json")
    assert (result.code, "suggestedPolicies" in result.json) == (0, False)

    # The new master boots beside one that stays, as nothing places it. The old one's VM outlives its Node.
    masters = MASTERS - {"master-0"} | {"master-3"}
    cluster.join(site, {"master-3": site.hosts()["master-1"]}, distribution)
    cluster.kube.delete("Node", None, "master-0")
    cluster.until("the rule to follow", lambda: is_spread(site, masters))
    cluster.until("true labels", lambda: cluster.marks() == {vm: {HOST_LABEL: site.hosts()[vm]} for vm in masters})
    assert [line for line in cluster.log.splitlines() if "Traceback" in line or "cannot create" in line] == []

    before, hook = site.hosts(), cluster.uninstall()

    assert (hook.returncode, hook.stderr) == (0, "")
    assert (site.ask("rules"), site.ask("groups"), cluster.marks(), cluster.verdicts()) == ([], set(), {}, {})
    assert site.hosts() == before


@pytest.mark.long
def test_vcenters_and_passwords_change_without_a_restart(cluster):
    first, second = cluster.add_site(), cluster.add_site()
    workers = frozenset(("worker-0", "worker-1"))
    cluster.join(first, SPREAD)
    cluster.join(second, dict.fromkeys(workers, "h1"))
    cluster.declare(APART | {"repair": "Migrate"}, {})

    cluster.install(ready=False)
    cluster.until("the cause", lambda: b"does not exist" in cluster.get("health", "readyz").data)

    cluster.store(first.keys("a.") | {"a.password": "hunter2"})
    cluster.until("the refusal", lambda: first.vcsim.calls(first.user).refused_logins)

    cluster.store(first.keys("a."))
    cluster.until("the first rule", lambda: first.apart() == [MASTERS])
    cluster.until("the workers to be missed", lambda: cluster.verdicts().get("worker-0") == "VMNotFound")

    cluster.store(first.keys("a.") | second.keys("b."))
    cluster.until("the second rule", lambda: is_spread(second, workers))
    assert (first.admin.migrations(), "hunter2" in cluster.log) == ([], False)

    assert cluster.uninstall().returncode == 0
    assert first.ask("rules") == second.ask("rules") == []


def test_check_and_release_cover_an_installation(cluster):
    site = cluster.add_site()
    cluster.join(site, SPREAD)
    cluster.store(site.keys())
    cluster.declare(APART | {"nodeLabels": ["vmware.io/hostname"]})
    theirs = {"capv-affinity.io/do-not-disrupt": "true"}
    cluster.kube.patch("Node", None, "master-0", {"metadata": {"annotations": theirs}})
    cluster.install()
    cluster.until("a rule and labels", lambda: site.apart() == [MASTERS] and len(cluster.marks()) == 3)
    metric = (
        f'capv_affinity_quorum_members_up{{cluster_name="local",cluster_namespace="{NAMESPACE}",quorum="controlPlane"}}'
    )
    cluster.until("the metric", lambda: f"{metric} 3.0" in cluster.get("metrics", "metrics").data.decode())

    def failed(*arguments):
        checks = run("check", "--nodes", ACCOUNT, "-o", "json", *arguments).json["checks"]
        return [each["check"] for each in checks if each["status"] == "failed"]

    assert failed() == []
    assert failed("--vcenter-secret=another") == ["permissions", "Secret"]
    secrets = {"resource": "secrets", "namespace": NAMESPACE}
    assert not cluster.may(verb="list", **secrets)
    assert not cluster.may(verb="delete", resource="nodes")
    site.vcsim.withhold(site.user, ["Resource.ColdMigrate", "Resource.HotMigrate", "Host.Inventory.EditCluster"])
    assert failed() == ["Host.Inventory.EditCluster"]  # The policy asks for no migration.

    assert "the controller still runs" in run("release", "--nodes", "--remove-rules", "--dry-run").err
    cluster.stop()
    assert (site.apart(), len(cluster.marks())) == ([MASTERS], 3)
    refused = run("release", "--nodes", "--remove-rules")
    assert (refused.code, site.apart(), cluster.marks()) == (2, [MASTERS], {"master-0": theirs})

    site.vcsim.withhold(site.user, [])
    assert (run("release", "--nodes", "--remove-rules").code, site.ask("rules")) == (0, [])
    assert run("release", "--nodes", "--remove-rules").out == "Nothing of ours was found, so nothing was changed.\n"


def test_a_host_is_emptied_for_maintenance_without_drs(cluster):
    site = cluster.add_site(hosts=4, drs="disabled")
    cluster.join(site, SPREAD, "talos")
    cluster.store(site.keys())
    cluster.declare(APART | {"evacuation": ["Migrate"]})
    cluster.install()

    site.admin.enter_maintenance("h2")

    cluster.until("maintenance", lambda: site.admin.host_state("h2") == "maintenance")
    assert site.hosts() == SPREAD | {"master-1": "h4"}


@pytest.mark.long
def test_preferences_are_restored_by_rebalance(cluster):
    site = cluster.add_site(drs="disabled")
    workers = "worker-0", "worker-1", "worker-2"
    cluster.join(site, dict.fromkeys(workers, "h1"), "rke2")
    cluster.store(site.keys())
    term = {"weight": 100, "vmAffinityTerm": {"topologyKey": "vmware.io/hostname"}}
    preferred = {"vmAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster.declare(preferred | {"rebalance": "Migrate"}, {})

    cluster.install()

    cluster.until("a spread", lambda: sorted(site.hosts().values()) == ["h1", "h2", "h3"])
    assert len(site.admin.migrations()) == 2


@pytest.mark.long
def test_a_vm_yields_to_maintenance_and_the_hook_removes_its_annotation(cluster):
    site = cluster.add_site(drs="fullyAutomated")
    cluster.join(site, SPREAD)
    cluster.store(site.keys())
    cluster.install()
    (suggested,) = cluster.command("audit", "-o", "json").json["suggestedPolicies"]
    cluster.kube.apply(suggested)
    cluster.until("the rule", lambda: site.apart() == [MASTERS])

    site.admin.enter_maintenance("h2")

    cluster.until("maintenance", lambda: site.admin.host_state("h2") == "maintenance")
    assert cluster.marks() == {"master-1": {"capv-affinity.io/yielded-from": "h2"}}
    assert (cluster.uninstall().returncode, cluster.marks(), site.ask("rules")) == (0, {}, [])


@pytest.mark.long
def test_an_observer_reports_and_a_field_that_cannot_work_is_refused(cluster):
    site = cluster.add_site()
    cluster.join(site, STACKED)
    cluster.store(site.keys())
    cluster.declare(APART | {"repair": "Migrate", "nodeLabels": ["vmware.io/hostname"]})
    cluster.declare({"surge": "ShareWithOutgoing"}, {"matchLabels": {"no": "node"}}, name="other")

    cluster.install(observe=True)

    cluster.until("the violations", lambda: cluster.verdicts() == dict.fromkeys(MASTERS, "Violated"))
    valid = cluster.until(
        "a status", lambda: condition(cluster.kube.get("GlobalPlacementPolicy", None, "other"), "Valid")
    )
    assert (valid["status"], "surge does not work for Nodes" in valid["message"]) == ("False", True)
    assert run("check", "--nodes", "--observe", ACCOUNT).code == 0
    assert not cluster.may(verb="patch", resource="nodes")
    assert (site.admin.writes(site.user), cluster.marks()) == ([], {})
