"""`release` against an apiserver alone: no controller, no vCenter, and a webhook that does not answer."""

import json
from datetime import UTC, datetime

import pytest

from capv_affinity.cli import main
from sandboxlib import manifests, pki
from sandboxlib.objects import CAPI, CAPV, CLUSTER_NAME, manifest, reference
from sandboxlib.waiting import wait_for
from tests.install import dead_webhook

PAUSED = "cluster.x-k8s.io/paused"
HOLD = {"apiGroup": "capv-affinity.io", "kind": "PlacementHold", "name": "capv-affinity"}
REAL_POOL = {"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": "lan"}
FINALIZER = "vspherevm.infrastructure.cluster.x-k8s.io/ip-claim-protection"
KINDS = ("Namespace", "VSphereMachine", "VSphereVM", "IPAddressClaim", dead_webhook.KIND)


class Fleet:
    """A namespace with the Clusters prod and test. Each has a Machine whose clone is held, and one whose boot is."""

    def __init__(self, servers, namespace):
        self.servers, self.kube, self.name = servers, servers.kube, namespace
        for cluster in ("prod", "test"):
            self.kube.apply(manifest(CAPI, "Cluster", namespace, cluster, spec={"paused": cluster == "test"}))
            self.add(f"{cluster}-clone", {PAUSED: "capv-affinity"})
            self.add_vm(self.add(f"{cluster}-boot", {"capv-affinity.io/location": "{}"}))

    def add(self, name, annotations, **metadata):
        cluster = name.partition("-")[0]
        spec = {"clusterName": cluster, "infrastructureRef": reference(CAPV, "VSphereMachine", f"{name}-infra")}
        self.kube.apply(manifest(CAPI, "Machine", self.name, name, spec=spec))
        metadata |= {"annotations": annotations}
        return self.kube.apply(manifest(CAPV, "VSphereMachine", self.name, f"{name}-infra", metadata=metadata, spec={}))

    def add_vm(self, vsphere_machine):
        name = vsphere_machine["metadata"]["name"].replace("infra", "vm")
        labels = {CLUSTER_NAME: name.partition("-")[0]}
        metadata = owned_by(vsphere_machine) | {"labels": labels | {"capv-affinity.io/held": "true"}}
        spec = {"network": {"devices": [{"networkName": "lan", "addressesFromPools": [REAL_POOL, HOLD]}]}}
        vm = self.kube.apply(manifest(CAPV, "VSphereVM", self.name, name, metadata=metadata, spec=spec))
        for index, pool in enumerate((REAL_POOL, HOLD)):
            fields = {"metadata": owned_by(vm) | {"finalizers": [FINALIZER]}, "spec": {"poolRef": pool}}
            self.kube.apply(
                manifest("ipam.cluster.x-k8s.io/v1beta2", "IPAddressClaim", self.name, f"{name}-{index}", **fields)
            )

    def held(self):
        """The Machines that have any trace of a hold."""
        marks = ('"capv-affinity"', "capv-affinity.io/held")
        objects = (obj for kind in KINDS[1:4] for obj in self.kube.items(kind, self.name))
        texts = {
            obj["metadata"]["name"]: json.dumps(obj | {"metadata": obj["metadata"] | {"managedFields": []}})
            for obj in objects
        }
        return {"-".join(name.split("-")[:2]) for name, text in texts.items() if any(mark in text for mark in marks)}

    def can_clone(self, machine):
        owner = owned_by(self.kube.get("VSphereMachine", self.name, f"{machine}-infra"))
        return not dead_webhook.is_called(self.servers, "VSphereVM", self.name, **owner)

    def is_opted_out(self):
        return "capv-affinity.io/ignore" in self.kube.get("Namespace", None, self.name)["metadata"]["labels"]


ALL = {"prod-clone", "prod-boot", "test-clone", "test-boot"}


def owned_by(obj):
    owner = {key: obj[key] for key in ("apiVersion", "kind")} | {key: obj["metadata"][key] for key in ("name", "uid")}
    return {"ownerReferences": [owner]}


def versions(servers):
    objects = (obj["metadata"] for kind in KINDS for obj in servers.kube.items(kind))
    return {metadata["uid"]: metadata["resourceVersion"] for metadata in objects}


@pytest.fixture(scope="module")
def configuration():
    return json.dumps(next(obj for obj in manifests.shipped() if obj["kind"] == dead_webhook.KIND))


@pytest.fixture
def fleets(servers, new_namespace, configuration, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(servers.folder.kubeconfig))
    monkeypatch.setattr("capv_affinity.providers.capv.release_job.SETTLE", 0)  # no CAPV runs here to wait for
    ours, theirs = Fleet(servers, new_namespace()), Fleet(servers, new_namespace())
    ours.add("prod-admitted", {"capv-affinity.io/location": "{}"})
    ours.add("prod-foreign", {PAUSED: "somebody"})
    dead_webhook.install(servers, json.loads(configuration), "default")
    yield ours, theirs
    dead_webhook.remove(servers, "default")


@pytest.fixture
def release(capsys):
    def run(*arguments, code=0):
        assert main(["release", *arguments]) == code, capsys.readouterr()
        return capsys.readouterr()

    return run


def test_named_machines_are_let_past_the_dead_webhook_and_no_others(fleets, release):
    ours, theirs = fleets

    output, errors = release("prod-clone", "prod-boot", "-n", ours.name)

    assert (ours.held(), theirs.held(), ours.is_opted_out(), errors) == ({"test-clone", "test-boot"}, ALL, False, "")
    wait_for("the exemption", lambda: ours.can_clone("prod-clone"))
    assert not any([ours.can_clone("prod-admitted"), theirs.can_clone("prod-clone")])
    assert output.splitlines() == [
        "MutatingWebhookConfiguration capv-affinity: let the released Machines past it",
        f"VSphereMachine {ours.name}/prod-clone-infra: release the clone",
        f"VSphereVM {ours.name}/prod-boot-vm: release the boot",
        f"IPAddressClaim {ours.name}/prod-boot-vm-1: delete the claim",
    ]


def test_a_real_address_pool_keeps_its_entry_and_its_claim(fleets, release):
    ours, _ = fleets

    release("prod-boot", "-n", ours.name)

    (device,) = ours.kube.get("VSphereVM", ours.name, "prod-boot-vm")["spec"]["network"]["devices"]
    assert device == {"networkName": "lan", "addressesFromPools": [REAL_POOL]}
    assert "deletionTimestamp" not in ours.kube.get("IPAddressClaim", ours.name, "prod-boot-vm-0")["metadata"]


def test_a_later_release_keeps_the_earlier_exemption_and_a_repeat_writes_nothing(servers, fleets, release):
    ours, theirs = fleets
    release("prod-clone", "-n", ours.name)
    release("test-clone", "-n", theirs.name)
    before = versions(servers)

    output, _ = release("prod-clone", "-n", ours.name)

    assert (output, versions(servers)) == ("Nothing is held, so nothing was changed.\n", before)
    wait_for("both exemptions", lambda: theirs.can_clone("test-clone") and ours.can_clone("prod-clone"))


def test_a_cluster_is_released_whole_but_for_somebody_elses_pause(fleets, release):
    ours, theirs = fleets

    release("--cluster", "prod", "-n", ours.name)

    assert (ours.held(), theirs.held(), ours.is_opted_out()) == ({"test-clone", "test-boot"}, ALL, False)
    wait_for("the exemptions", lambda: ours.can_clone("prod-clone") and ours.can_clone("prod-admitted"))
    admitted, foreign = (ours.kube.get("VSphereMachine", ours.name, f"prod-{n}-infra") for n in ("admitted", "foreign"))
    assert admitted["metadata"]["annotations"] == {"capv-affinity.io/released": ""}
    assert foreign["metadata"]["annotations"] == {PAUSED: "somebody"}


def test_a_namespace_alone_is_opted_out_and_released_paused_clusters_included(fleets, release):
    ours, theirs = fleets

    release("-n", ours.name)

    assert (ours.held(), theirs.held(), ours.is_opted_out(), theirs.is_opted_out()) == (set(), ALL, True, False)
    wait_for("the webhook to keep away", lambda: not dead_webhook.is_called(ours.servers, "VSphereMachine", ours.name))


def test_a_released_namespace_no_longer_makes_a_controller_for_nodes_stand_back(servers, fleets, release):
    key = "capv-affinity.node.cluster.x-k8s.io/may-move"
    for fleet in fleets:
        machine = servers.kube.items("Machine", fleet.name)[0]
        metadata = {"annotations": {key: "true"}}
        servers.kube.apply(
            manifest(CAPI, "Machine", fleet.name, machine["metadata"]["name"], metadata=metadata, spec=machine["spec"])
        )

    release("-n", fleets[0].name)

    machines = [servers.kube.items("Machine", fleet.name)[0] for fleet in fleets]
    assert [key in machine["metadata"].get("annotations", {}) for machine in machines] == [False, True]


@pytest.mark.parametrize(("flag", "webhooks"), [("-A", 1), ("--all", 0)])
def test_every_hold_can_go_at_once(servers, fleets, release, flag, webhooks):
    release(flag)

    assert [(fleet.held(), fleet.is_opted_out()) for fleet in fleets] == [(set(), False)] * 2
    assert len(servers.kube.items(dead_webhook.KIND)) == webhooks
    wait_for("clones to pass", lambda: all(fleet.can_clone("test-clone") for fleet in fleets))


def test_all_leaves_the_webhooks_of_others(servers, fleets, release, configuration):
    other = json.loads(configuration.replace("capv-affinity", "another"))
    other["webhooks"] = [hook | {"objectSelector": {"matchLabels": {"never": ""}}} for hook in other["webhooks"]]
    servers.kube.apply(manifests.served_locally(servers.folder, "controller", other))

    release("--all")

    left = [obj["metadata"]["name"] for obj in servers.kube.items(dead_webhook.KIND)]
    servers.kube.delete(dead_webhook.KIND, None, "another")
    assert left == ["another"]


def test_a_deletion_that_waits_for_us_is_let_go_after_its_machine_has_gone(fleets, release):
    ours, _ = fleets
    ours.add("prod-doomed", {PAUSED: "capv-affinity"}, finalizers=["example.com/capv"], labels={CLUSTER_NAME: "prod"})
    ours.kube.delete("Machine", ours.name, "prod-doomed")
    ours.kube.delete("VSphereMachine", ours.name, "prod-doomed-infra")

    release("--cluster", "prod", "-n", ours.name)

    assert not ours.kube.get("VSphereMachine", ours.name, "prod-doomed-infra")["metadata"].get("annotations")


@pytest.mark.parametrize("form", ["prod-clone prod-boot -n {}", "--cluster prod -n {}", "-n {}", "--all"])
def test_a_dry_run_changes_nothing_and_says_what_the_real_run_does(servers, fleets, release, form):
    arguments, before = form.format(fleets[0].name).split(), versions(servers)

    foretold, _ = release(*arguments, "--dry-run")

    assert versions(servers) == before
    assert foretold.splitlines() == [f"{line} (dry run)" for line in release(*arguments).out.splitlines()]


REFUSED = {
    "prod-clone prod-bot -n {}": "there is no Machine prod-bot in the namespace",
    "prod-clone --cluster test -n {}": "there is no Machine prod-clone of the Cluster test",
    "prod-clone": "in the namespace default",
    "--cluster porde -A": "there is no Cluster porde in any namespace",
    "-n nowhere": "there is no namespace nowhere",
    "": "say what to release",
    "--remove-rules": "say what to release",
    "--all prod-clone": "takes no MACHINE",
    "prod-clone -A": "use -n, not -A",
    "prod-clone --remove-rules -n {}": "a rule covers several Machines",
    "--all --context other": "cannot load the kubeconfig",
}


def test_a_mistake_is_exit_2_and_changes_nothing(servers, fleets, release):
    before = versions(servers)

    for form, cause in REFUSED.items():
        output, errors = release(*form.format(fleets[0].name).split(), code=2)
        assert (output, cause in errors) == ("", True), errors
    for arguments in (["-n", ""], ["--cluster", "", "-A"], ["", "-n", fleets[0].name], ["--all", "-n", "default"]):
        with pytest.raises(SystemExit, match="2"):
            main(["release", *arguments])

    assert versions(servers) == before


@pytest.fixture
def tenant(servers, fleets, tmp_path, monkeypatch):
    """Logs in with rights over these resources in the first namespace, which is also the context's."""

    def log_in(*resources):
        kube, namespace, rbac = servers.kube, fleets[0].name, "rbac.authorization.k8s.io"
        rules = [
            {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
            {"apiGroups": ["*"], "resources": resources, "verbs": ["patch", "delete"]},
        ]
        subjects = [{"kind": "ServiceAccount", "name": "tenant", "namespace": namespace}]
        role = {"apiGroup": rbac, "kind": "Role", "name": "tenant"}
        kube.apply(manifest(f"{rbac}/v1", "Role", namespace, "tenant", rules=rules))
        kube.apply(manifest(f"{rbac}/v1", "RoleBinding", namespace, "tenant", subjects=subjects, roleRef=role))
        kube.apply(manifest("v1", "ServiceAccount", namespace, "tenant"))
        token = kube.request("POST", f"{kube.path('ServiceAccount', namespace, 'tenant')}/token", {"spec": {}})
        config = json.loads(pki.kubeconfig(servers.folder, {"token": token["status"]["token"]}))
        config["contexts"][0]["context"]["namespace"] = namespace
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        wait_for("the role", lambda: main(["release", "prod-boot", "--dry-run"]) == 0)

    return log_in


def test_a_tenant_releases_in_the_contexts_namespace_and_is_told_that_clones_need_the_webhook(fleets, tenant, release):
    tenant("vspheremachines", "vspherevms", "ipaddressclaims")

    _, errors = release("--cluster", "prod")

    assert fleets[0].held() == {"test-clone", "test-boot"}
    assert "warning: CAPV can clone only while the webhook is up" in errors


def test_one_refusal_is_exit_2_and_does_not_keep_the_others_waiting(fleets, tenant, release, capsys):
    tenant("vspherevms", "ipaddressclaims")
    capsys.readouterr()

    output, errors = release("--cluster", "test", code=2)

    assert (output, fleets[0].held()) == ("", ALL - {"test-boot"})
    assert "test-boot-vm: release the boot" in errors
    assert "test-clone-infra: cannot release the clone: " in errors
    assert "forbidden" in errors


@pytest.mark.parametrize(("renewed", "warned"), [(None, True), ("2020-01-01T00:00:00.000000Z", False)])
def test_all_warns_of_a_controller_that_still_leads(fleets, release, renewed, warned):
    ours, _ = fleets
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "pod", "leaseDurationSeconds": 600, "renewTime": renewed or now}
    ours.kube.apply(manifest("coordination.k8s.io/v1", "Lease", ours.name, "capv-affinity", spec=spec))

    _, errors = release("--all")

    ours.kube.delete("Lease", ours.name, "capv-affinity")
    assert (f"the controller still runs in {ours.name}" in errors) == warned


def test_with_vcenter_down_the_holds_go_and_the_rules_are_exit_2(servers, fleets, release):
    ours, _ = fleets
    server = servers.folder.settings.address("vcsim")  # which has not been started
    spec = {"server": server, "identityRef": {"kind": "Secret", "name": "login"}}
    ours.kube.apply(manifest("v1", "Secret", ours.name, "login", stringData={"username": "u", "password": "hunter2"}))
    ours.kube.apply(manifest(CAPV, "VSphereCluster", ours.name, "prod", spec=spec))

    output, errors = release("-n", ours.name, "--remove-rules", code=2)

    assert (output, ours.held(), "hunter2" in errors) == ("", set(), False)
    assert f"vCenter {server}: " in errors
