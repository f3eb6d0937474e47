"""The way out, with Cluster API and CAPV at work."""

import subprocess

import pytest

from sandboxlib import ROOT, manifests
from sandboxlib.environment import PRODUCT
from sandboxlib.sandbox import Sandbox
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine_set
from tests.e2e.support.site import Sites

HELD = "capv-affinity.io/held"
WEBHOOK = "MutatingWebhookConfiguration"


def release(sandbox, *arguments, code=0):
    env = {"KUBECONFIG": str(sandbox.folder.kubeconfig)}
    result = subprocess.run([PRODUCT, "release", *arguments], env=env, capture_output=True, text=True)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


def strand(sandbox, new_site):
    """The controller has died. Two of `web` run under a rule, the third waits for a host, and `db` is held cloned."""
    site = new_site(compute_cluster("c1", 2, drs="manual"))
    site.use_own_login()
    site.add_cluster()
    site.apply(machine_set("web", 3, apart(HOST_KEY)))
    site.booted(2)
    site.waiting("2 run a peer")
    sandbox.vcsim.inject("CloneVM_Task", hold=120, user=site.user)
    site.apply(machine_set("db", 1, apart(HOST_KEY)))
    site.eventually("a held VSphereVM", lambda: site.items("VSphereVM", HELD))
    sandbox.kill("controller")
    sandbox.vcsim.clear_faults()
    site.eventually("CAPV to claim our address", lambda: any(n.startswith("db-") for n in site.names("IPAddressClaim")))
    return site


@pytest.fixture
def stranded(sandbox, new_site):
    try:
        yield strand(sandbox, new_site)
    finally:
        sandbox.start("controller")


@pytest.fixture
def own_sandbox(tmp_path):
    """For what reaches every namespace, and would meet the leavings of other tests."""
    sandbox = Sandbox(tmp_path)
    sandbox.up()
    yield sandbox
    sandbox.down()


@pytest.mark.long
def test_named_machines_boot_while_the_controller_and_its_webhook_are_down(sandbox, stranded):
    site = stranded
    waiting = site.names("Machine") - site.vcenter.first_boots().keys()
    assert len(waiting) == 2

    release(sandbox, *waiting, "-n", site.name)

    assert site.booted(4).keys() == site.names("Machine")
    assert not site.items("VSphereVM", HELD)


def test_a_released_namespace_goes_on_without_us_and_on_request_without_our_rule(sandbox, stranded):
    site = stranded

    release(sandbox, "-n", site.name)
    site.scale("MachineSet", "db", 2)

    site.booted(5)
    assert (site.items("IPAddressClaim"), len(site.vcenter.rules())) == ([], 1)
    release(sandbox, "-n", site.name, "--remove-rules")
    assert site.vcenter.rules() == []


@pytest.mark.long
def test_leaving_for_good_leaves_no_hold_claim_or_webhook_and_on_request_no_rule(own_sandbox):
    sandbox, site = own_sandbox, strand(own_sandbox, Sites(own_sandbox))
    (ours,) = site.vcenter.rules()
    site.rule_editor.add("an-administrators", *ours.vms)
    for crd in manifests.read(*ROOT.glob("crds/*.yaml")):  # too early, which must not matter
        sandbox.kube.delete(crd["kind"], None, crd["metadata"]["name"])

    assert f"remove the rule {ours.name} (dry run)" in release(sandbox, "--all", "--remove-rules", "--dry-run")
    release(sandbox, "--all")
    site.scale("MachineSet", "db", 2)

    site.running(5)
    assert not site.items("IPAddressClaim") + site.items("VSphereVM", HELD)
    assert sandbox.kube.get(WEBHOOK, None, "capv-affinity") is None
    assert ours in site.vcenter.rules()

    release(sandbox, "--all", "--remove-rules")

    assert [rule.name for rule in site.vcenter.rules()] == ["an-administrators"]
    site.delete("MachineSet", "web")
    site.eventually("its VMs to go", lambda: not site.hosts("web"))


@pytest.mark.overlap
def test_a_controller_that_runs_does_not_hold_a_released_machine_again(new_site):
    site = new_site.with_cluster(1)
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    site.booted(1)
    waiting, _ = site.waiting("1 run")

    release(site.sandbox, waiting, "-n", site.name)

    site.booted(2)
    site.judged("False", waiting)


@pytest.mark.long
def test_one_clusters_rules_and_groups_go_once_vcenter_allows_it_and_anothers_stay(sandbox, new_site):
    site = new_site(compute_cluster("c1", drs="manual"))
    site.use_own_login()
    terms = [{"matchExpressions": [{"key": HOST_KEY, "operator": "NotIn", "values": ["c1-c"]}]}]
    pinned = {"hostAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"hostSelectorTerms": terms}}}
    site.add_cluster()
    site.add_cluster("other")
    site.apply(machine_set("web", 2, apart(HOST_KEY) | pinned), machine_set("db", 2, apart(HOST_KEY), cluster="other"))
    site.running(4)
    assert (len(site.vcenter.rules()), len(site.vcenter.groups())) == (3, 2)
    arguments = "--cluster=prod", f"--namespace={site.name}", "--remove-rules"

    sandbox.stop("controller")
    try:
        sandbox.vcsim.withhold(site.user, ["Host.Inventory.EditCluster"])
        assert "Host.Inventory.EditCluster" in release(sandbox, *arguments, code=2)
        sandbox.vcsim.withhold(site.user, [])
        release(sandbox, *arguments)

        assert [rule.vms for rule in site.vcenter.rules()] == [site.names("Machine", "pool=db")]
        assert site.vcenter.groups() == set()
    finally:
        sandbox.start("controller")
