"""The commands with `--nodes`, where neither Cluster API nor anything of ours is installed."""

import pytest
import yaml

from sandboxlib import ROOT, nodes, pki
from sandboxlib.folder import free_address
from sandboxlib.objects import manifest
from sandboxlib.waiting import wait_for
from tests.nodes.cluster import SPREAD, STACKED
from tests.page.reading import text_of
from tests.plan.support import run

METAL = "4c4c4544-0042-3510-8052-b4c04f4d3732"


@pytest.fixture(scope="module", autouse=True)
def _none_of_our_crds(apiserver):
    for name in (f"{file.stem}.capv-affinity.io" for file in ROOT.glob("crds/*.yaml")):
        apiserver.kube.delete("CustomResourceDefinition", None, name)
        wait_for(name, lambda name=name: not apiserver.kube.get("CustomResourceDefinition", None, name))


@pytest.fixture
def site(cluster):
    return cluster.add_site()


def pools(result):
    return {pool["pool"]: [each["host"] for each in pool["machines"]] for pool in result.json["pools"]}


@pytest.mark.parametrize("distribution", ["openshift", "rke2", "talos"])
def test_audit_finds_a_stacked_control_plane_and_writes_nothing(cluster, site, distribution):
    cluster.join(site, STACKED | {"worker-0": "h2"}, distribution)

    result = cluster.command("audit", "-o", "json")

    assert (result.code, result.json["problems"], result.json["warnings"]) == (1, [], [])
    assert pools(result) == {"Role/control-plane": ["h1"] * 3, "Role/worker": ["h2"]}
    assert [pool["quorum"]["lostWithHosts"] for pool in result.json["pools"] if pool["quorum"]] == [["h1"]]
    # Three hosts of 256Gi hold twelve VMs of 64Gi.
    assert [(each["more"], each["moreWithOneHostDown"]) for each in result.json["headroom"]] == [(8, 4)] * 2
    calls = site.vcsim.calls(site.user)
    assert (calls.logins, calls.sessions, calls.writes) == (1, 0, 0)


def test_every_output_speaks_of_nodes_and_has_the_same_policy(cluster, site):
    cluster.join(site, STACKED | {"worker-0": "h2"})
    site.admin.fail_host("h2", restart=False)

    data = cluster.command("audit", "-o", "json").json
    table, wide, html = (cluster.command("audit", "-o", output).out for output in ("table", "wide", "html"))

    assert yaml.safe_load(cluster.command("audit", "-o", "yaml").out) == data
    sections = "verdict", "hosts", "quorums", "failures-0", "headroom", "suggestion"
    for text in (table, wide, " ".join(text_of(html, id) for id in sections)):
        assert "Down now: 1 host (h2) and 1 Node (worker-0)." in text
        assert "One host failure can end 1 of 1 quorum (local)." in text
        assert "control-plane-apart" in text
        assert not [word for word in ("Machine", "MACHINE", "CAPV", "capv-affinity-system") if word in text]
    printed = table[table.index("apiVersion") :].partition("\n\n")[0]
    assert [yaml.safe_load(printed)] == data["suggestedPolicies"]


def test_the_exit_code_follows_the_question(cluster, site):
    cluster.join(site, SPREAD)
    rack = "tag.vmware.io/rack"

    by_rack = cluster.command("audit", "--by", rack, "--cluster-name", "prod")

    assert by_rack.code == 0
    assert "One rack failure can end 1 of 1 quorum (prod)." in by_rack.out
    assert cluster.command("audit", "--fail-on", rack).code == 1
    assert f"did you mean {rack}?" in cluster.command("audit", "--by", f"{rack}s").refusal


def test_a_pool_label_makes_the_pools_and_the_suggestion_spans_them(cluster, site):
    cluster.join(site, STACKED | {"a": "h2", "b": "h3"})
    for node, group in {"master-0": "old", "a": "db", "b": "web"}.items():
        cluster.label(node, group=group)

    result = cluster.command("audit", "--pool-label", "group", "-o", "json")

    assert pools(result) == {"Pool/old, Role/control-plane": ["h1"] * 3, "Pool/db": ["h2"], "Pool/web": ["h3"]}
    (spec,) = (policy["spec"] for policy in result.json["suggestedPolicies"])
    ((term,),) = spec["vmAntiAffinity"].values()
    assert term["labelSelector"] == spec["machineSelector"]
    assert "did you mean group?" in cluster.command("audit", "--pool-label", "groups").refusal


def test_no_policy_is_suggested_that_the_hosts_cannot_satisfy(cluster):
    cluster.join(cluster.add_site(hosts=2), STACKED)

    assert "suggestedPolicies" not in cluster.command("audit", "-o", "json").json


def test_a_missing_vm_is_a_problem_and_bare_metal_a_warning(cluster, site):
    cluster.join(site, SPREAD)
    nodes.register(cluster.kube, nodes.node("talos", "metal", METAL, is_master=False))
    assert cluster.command("audit").code == 0
    nodes.register(cluster.kube, nodes.node("openshift", "lost", f"42{METAL[2:]}", is_master=False))

    result = cluster.command("audit", "-o", "json")

    assert (result.code, [each["machine"] for each in result.json["problems"]]) == (1, ["lost"])
    (warning,) = result.json["warnings"]
    assert warning.startswith("left out as no vSphere VM: metal")
    assert "no vSphere VM" in cluster.command("explain", "metal").refusal
    explained = cluster.command("explain", "lost")
    assert (explained.code, explained.out.splitlines()[0]) == (1, "Node lost is on no known host")
    assert not [word for word in ("vCPUs", "picks", "fits\n") if word in explained.out]
    checked = cluster.command("check", "--only", "vcenter", "-o", "json")
    assert [each["objects"] for each in checked.json["checks"] if each["status"] == "failed"] == [["lost"]]
    assert "no VM was found for lost" in cluster.command("release", "--remove-rules").err


def test_bare_metal_counts_in_its_quorum(cluster, site):
    cluster.join(site, {"master-0": "h1", "master-1": "h2"})
    nodes.register(cluster.kube, nodes.node("talos", "metal", METAL, is_master=True))

    result = cluster.command("audit")

    assert (result.code, "Every quorum survives the failure of any one host." in result.out) == (0, True)


def test_a_management_clusters_rule_is_reported_and_outlasts_release(cluster, site):
    cluster.join(site, SPREAD)
    theirs, ours = "capv-affinity-prod-1a2b3c4d-0", "capv-affinity-_nodes-local-control-plane-1a2b3c4d-0"
    site.keep_apart({theirs: ["master-0", "master-1"], ours: ["master-1", "master-2"], "by hand": sorted(SPREAD)})

    audit = cluster.command("audit", "-o", "json").json

    assert ("suggestedPolicies" in audit, [theirs in text for text in audit["warnings"]]) == (False, [True])
    assert cluster.command("release", "--remove-rules").code == 0
    assert {rule.name for rule in site.ask("rules")} == {theirs, "by hand"}


def test_the_wrong_vcenter_does_not_pass(cluster, site):
    nodes.register(cluster.kube, nodes.node("talos", "metal", METAL, is_master=True))

    assert "no Node of this cluster is a VM in vCenter" in cluster.command("audit").refusal


def test_explain_shows_the_hosts_of_one_node(cluster, site):
    cluster.join(site, SPREAD)

    result = cluster.command("explain", "node/master-1", "-o", "json")

    assert (result.code, result.json["host"], result.json["governed"]) == (0, "h2", False)
    assert {each["host"]: each["verdict"] for each in result.json["hosts"]} == dict.fromkeys(SPREAD.values(), "fits")
    assert cluster.command("explain", "master-1").out.startswith("Node master-1 is on h2\n")
    assert cluster.command("explain", "mastr-1").refusal == "there is no Node mastr-1; did you mean master-1?"


def test_several_vcenters_come_from_flags_or_a_secret_and_one_may_be_down(cluster, site):
    other = cluster.add_site()
    cluster.join(site, SPREAD)
    cluster.join(other, {"worker-0": "h3"})
    expected = {"Role/control-plane": ["h1", "h2", "h3"], "Role/worker": ["h3"]}
    cluster.store(site.keys("a.") | other.keys("b."), "logins", "default")
    audit = "audit", "--nodes", "--vcenter-secret=default/logins", "-o", "json"

    shared = f"--shared-vcenter={other.vcsim.server}={other.vcsim.thumbprint}"
    assert pools(cluster.command("audit", shared, "-o", "json")) == pools(run(*audit)) == expected

    cluster.store(site.keys("a.") | other.keys("b.") | {"b.server": free_address()}, "logins", "default")
    assert run(*audit).refusal.endswith("--keep-going reports on the other vCenters")
    partial = run(*audit, "--keep-going")
    assert (partial.code, pools(partial)) == (1, expected | {"Role/worker": [None]})


def test_a_certificate_has_to_be_trusted_in_one_of_three_ways(cluster, site, tmp_path):
    cluster.join(site, SPREAD)
    cluster.store({name: f"{value}\n" for name, value in site.keys().items() if name != "thumbprint"})
    (tmp_path / "ca.pem").write_text(site.vcsim.certificate)
    pinned = f"--shared-vcenter={site.vcsim.server}="

    assert "certificate" in run("audit", "--nodes").refusal
    assert "not the one given" in run("audit", "--nodes", pinned + "00" * 32).refusal
    assert site.vcsim.calls(site.user).logins == 0
    ways = (
        pinned + site.vcsim.thumbprint,
        f"--vcenter-ca-file={tmp_path}/ca.pem",
        "--insecure-skip-vcenter-verification",
    )
    assert [run("audit", "--nodes", way).code for way in ways] == [0, 0, 0]
    assert run("audit", "--nodes", "--thumbprint", site.vcsim.thumbprint).code == 0


def test_check_names_an_unknown_key_and_takes_no_thumbprint_from_the_shell(cluster, site, monkeypatch):
    cluster.join(site, SPREAD)
    check = "check", "--nodes", "--only=vcenter", f"--vcenter-secret={nodes.SECRET}"
    cluster.store(site.keys() | {"insecure": "true"})
    assert "unknown, and not used: insecure" in " ".join(run(*check).out.split())

    cluster.store({name: value for name, value in site.keys().items() if name != "thumbprint"})
    monkeypatch.setenv("VSPHERE_TLS_THUMBPRINT", site.vcsim.thumbprint)

    result = run(*check)
    assert (result.code, "certificate" in result.err) == (2, True)


def test_missing_or_wrong_credentials_are_named_and_never_shown(cluster, site):
    cluster.join(site, SPREAD)
    assert run("audit", "--nodes").refusal.startswith("no vCenter is given: use --server")
    assert run("audit", "--nodes", "--vcenter-secret=x").refusal.endswith("capv-affinity-system/x does not exist")

    cluster.store(site.keys() | {"password": "hunter2"})

    assert cluster.command("audit", f"--vcenter-secret={nodes.SECRET}").refusal.startswith("--username needs")
    assert cluster.command("check", "--only=vcenter").code == 0
    for command in ("audit", "check"):
        result = run(command, "--nodes")
        assert (result.code, "was refused" in result.err, "hunter2" in result.err) == (2, True, False)


def test_the_right_to_list_nodes_is_enough(cluster, site, monkeypatch, tmp_path):
    cluster.join(site, SPREAD)
    kube, rbac = cluster.kube, "rbac.authorization.k8s.io"
    kube.apply(manifest("v1", "ServiceAccount", "capv-affinity-system", "viewer"))
    answer = kube.request(
        "POST", kube.path("ServiceAccount", "capv-affinity-system", "viewer") + "/token", {"spec": {}}
    )
    (tmp_path / "config").write_text(pki.kubeconfig(cluster.sandbox.folder, {"token": answer["status"]["token"]}))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert "nodes is forbidden" in cluster.command("audit").refusal

    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]
    kube.apply(manifest(f"{rbac}/v1", "ClusterRole", None, "viewer", rules=rules))
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "viewer"}
    subjects = [{"kind": "ServiceAccount", "name": "viewer", "namespace": "capv-affinity-system"}]
    kube.apply(manifest(f"{rbac}/v1", "ClusterRoleBinding", None, "viewer", roleRef=role, subjects=subjects))
    wait_for("the role", lambda: cluster.may("viewer", verb="list", resource="nodes"))

    assert cluster.command("audit").code == 0


def test_without_cluster_api_the_commands_name_the_flag(cluster):
    for command in (["audit"], ["audit", "-A"], ["explain", "master-0"], ["release", "--all", "--remove-rules"]):
        assert "--nodes" in run(*command).refusal
    assert "--nodes" in run("check", "--only", "kubernetes").out


@pytest.mark.parametrize(
    "line",
    [
        "audit --all-namespaces",
        "audit --cluster prod",
        "audit --filename in.yaml",
        "audit --inventory in.yaml",
        "explain --capv-namespace capv a",
        "run --watch-filter blue",
        "run --namespace-selector a=b",
        "run --webhook-addr 127.0.0.1:9444",
        "run --allow-shutdown",
        "check --folder vms",
        "release --cluster prod",
    ],
)
def test_a_flag_that_cannot_work_is_refused_by_name(line):
    assert run(*line.split(), "--nodes").refusal.startswith(f"{line.split()[1]} cannot be used with --nodes")


@pytest.mark.parametrize("line", ["audit --pool-label a", "run --vcenter-secret a", "release --wait 5 --all"])
def test_a_flag_of_this_mode_needs_it(line):
    assert run(*line.split()).refusal == f"{line.split()[1]} needs --nodes"
