"""`release`, `check` and the uninstall hook during a patch night. The apiserver is also the workload cluster."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import annotations_of
from capv_affinity.cli import main
from capv_affinity.kube.client import Client
from capv_affinity.model.evacuation import EvacuationRecord, Step
from capv_affinity.providers.capv import release_evacuations
from sandboxlib import pki
from sandboxlib.chart import CHART, helm
from sandboxlib.objects import CAPI, CAPV, manifest, reference
from sandboxlib.waiting import wait_for
from tests.install.test_release import owned_by
from tests.kube.workload import Workload

OURS = names.FOR_EVACUATION


class Night(Workload):
    def add_machine(self, name, step=None, *, by=OURS, cluster="prod", **annotations):
        """`by` has set the pause, the cordon and skip-remediation, if there is an evacuation."""
        kube, ns, node = self.kube, self.namespace, f"{self.namespace}-{name}"
        is_shut_down = step not in (None, Step.REPLACING)
        if step:
            annotations[names.EVACUATION] = EvacuationRecord(step, "esx-1", "host-1", 1000).to_text()
            annotations[names.SKIP_REMEDIATION if is_shut_down else names.REMEDIATE] = by
        spec = {"clusterName": cluster, "infrastructureRef": reference(CAPV, "VSphereMachine", name)}
        fields = {"metadata": {"annotations": annotations}, "spec": spec, "status": {"nodeRef": {"name": node}}}
        kube.apply(manifest(CAPI, "Cluster", ns, cluster, spec={}))
        kube.apply(manifest(CAPI, "Machine", ns, name, **fields))
        owner = kube.apply(manifest(CAPV, "VSphereMachine", ns, name, spec={"providerID": "vsphere://1"}))
        paused = {"annotations": {names.PAUSED: by} if is_shut_down else {}}
        kube.apply(manifest(CAPV, "VSphereVM", ns, name, metadata=owned_by(owner) | paused, spec={}))
        cordoned = {"annotations": {names.CORDONED: "true"} if is_shut_down and by == OURS else {}}
        kube.apply(manifest("v1", "Node", None, node, metadata=cordoned, spec={"unschedulable": is_shut_down}))

    def traces(self, name):
        node = self.kube.get("Node", None, f"{self.namespace}-{name}")
        objects = [node, *(self.kube.get(kind, self.namespace, name) for kind in ("Machine", "VSphereVM"))]
        return {key for obj in objects for key in annotations_of(obj)} | set(node["spec"])

    def token_of(self, account):
        path = f"{self.kube.path('ServiceAccount', self.namespace, account)}/token"
        return {"token": self.kube.request("POST", path, {"spec": {}})["status"]["token"]}


EVERYTHING = {names.EVACUATION, names.SKIP_REMEDIATION, names.PAUSED, names.CORDONED, "unschedulable"}


@pytest.fixture
def night(servers, new_namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(servers.folder.kubeconfig))
    monkeypatch.setattr("capv_affinity.providers.capv.release_job.SETTLE", 0)
    night = Night(servers, Client(), new_namespace())
    yield night
    for machine in night.kube.items("Machine", night.namespace):
        night.kube.delete("Machine", night.namespace, machine["metadata"]["name"])


@pytest.fixture
def release(night, capsys):
    def run(*arguments, code=0):
        assert main(["release", "-n", night.namespace, *arguments]) == code, capsys.readouterr()
        return capsys.readouterr()

    return run


def test_release_undoes_what_is_ours_in_the_selected_cluster_and_a_dry_run_only_lists_it(night, release):
    night.add_machine("off", Step.SHUTTING_DOWN)
    night.add_machine("marked", Step.REPLACING)
    night.add_machine("theirs", Step.DRAINING, by="somebody")
    night.add_machine("other", Step.DRAINING, cluster="test")
    ns = night.namespace

    planned, _ = release("--cluster=prod", "--dry-run")
    assert night.traces("off") == EVERYTHING
    output, errors = release("--cluster=prod")

    assert night.traces("off") == night.traces("marked") == set()
    assert night.traces("theirs") == {names.SKIP_REMEDIATION, names.PAUSED, "unschedulable"}
    assert night.traces("other") == EVERYTHING
    assert output == planned.replace(" (dry run)", "")
    assert f"Node {ns}-off of the Cluster {ns}/prod: uncordon it" in output.splitlines()
    (warning,) = errors.splitlines()
    assert f"Machine {ns}/off was shut down for the maintenance of esx-1" in warning
    assert "MachineHealthCheck may now replace it" in warning
    assert "nothing was changed" in release("--cluster=prod").out


def test_a_node_that_cannot_be_reached_is_named_and_a_second_run_uncordons_it(night, release):
    night.add_machine("a", Step.DRAINING)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        night.store_kubeconfig(server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        _, errors = release("a", code=2)

    assert f"Node {night.namespace}-a of the Cluster {night.namespace}/prod: cannot uncordon it: no answer" in errors
    assert night.traces("a") == {names.EVACUATION, names.CORDONED, "unschedulable"}
    night.store_kubeconfig()
    release("a")
    assert night.traces("a") == set()


def test_an_evacuation_that_a_running_controller_begins_again_is_left_whole(night, release, monkeypatch):
    night.add_machine("a", Step.DRAINING)
    call_off = release_evacuations.EvacuationRelease._call_off

    def call_off_and_be_overtaken(*arguments):
        call_off(*arguments)
        record = {names.EVACUATION: EvacuationRecord(Step.DRAINING).to_text(), names.SKIP_REMEDIATION: OURS}
        return night.kube.patch("Machine", night.namespace, "a", {"metadata": {"annotations": record}})

    monkeypatch.setattr(release_evacuations.EvacuationRelease, "_call_off", call_off_and_be_overtaken)
    release("a")

    assert night.traces("a") == EVERYTHING


@pytest.fixture
def check(night, capsys, monkeypatch):
    monkeypatch.setenv("POD_NAMESPACE", night.namespace)

    def run(*arguments):
        main(["check", "--only=kubernetes", "-n", night.namespace, "-o", "json", *arguments])
        results = json.loads(capsys.readouterr().out)["checks"]
        ours = (each for each in results if each["check"] in ("shutdown", "workload cluster"))
        return [f"{each['status']}: {each['message']}" for each in ours]

    return run


def declaring(*ways):
    return {names.DECLARATION: json.dumps({"evacuation": ways})}


def test_check_names_a_missing_flag_only_where_shutdown_is_declared(night, check):
    night.add_machine("a", **declaring("Migrate"))
    assert check() == []
    night.add_machine("b", **declaring("Shutdown"))
    assert [line.partition(":")[0] for line in check()] == ["warning", "ok"]

    for args, expected in ((["run"], "failed"), (["run", "--allow-shutdown"], "ok")):
        pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "c", "args": args}]}}
        spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
        night.kube.apply(manifest("apps/v1", "Deployment", night.namespace, "capv-affinity", spec=spec))
        flag, _ = check()
        assert flag.startswith(expected)
        assert "--allow-shutdown" in flag


def test_check_names_an_unusable_kubeconfig_and_the_rights_that_one_lacks(night, check):
    night.add_machine("a", **declaring("Shutdown"))
    night.add_machine("b", cluster="test", **declaring("Shutdown"))
    night.store_kubeconfig(user=night.token_of("default"))
    night.store_kubeconfig("test", user={"exec": {"command": "login"}})

    flag, prod, test = check("--allow-shutdown")

    assert flag.startswith("ok")
    assert prod == (
        f"failed: Cluster {night.namespace}/prod: its kubeconfig may not: get nodes; patch nodes; list pods; "
        "create pods/eviction; list persistentvolumes; list volumeattachments.storage.k8s.io"
    )
    assert test.startswith("failed")
    assert "its user sets exec" in test


@pytest.mark.long
def test_helm_uninstall_undoes_an_evacuation_with_the_rights_of_its_own_job(night, monkeypatch, tmp_path):
    """No Job controller runs here, so the test runs the Job's command under the Job's account."""
    kube, ns, name = night.kube, night.namespace, "capv-affinity-release"
    kube.patch("Namespace", None, ns, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    night.add_machine("off", Step.SHUTTING_DOWN)
    run = partial(helm, f"--namespace={ns}", kubeconfig=night.folder.kubeconfig)
    run("install", "ours", CHART, values={"evacuation": {"allowShutdown": True}, "crds": {"install": False}})
    assert kube.get("ClusterRole", None, name) is None

    with ThreadPoolExecutor(1) as pool:
        uninstall = pool.submit(run, "uninstall", "ours", "--timeout=2m")
        pod = wait_for("the Job", lambda: kube.get("Job", ns, name))["spec"]["template"]["spec"]
        assert kube.get("Deployment", ns, "capv-affinity") is None
        kube.apply(manifest("v1", "Pod", ns, name, spec=pod), dry_run=True)
        (tmp_path / "config").write_text(pki.kubeconfig(night.folder, night.token_of(pod["serviceAccountName"])))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        wait_for("the Job's command to succeed", lambda: main(pod["containers"][0]["args"]) == 0)
        now = "2100-01-01T00:00:00Z"
        done = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        night.set_status("Job", name, startTime=now, completionTime=now, succeeded=1, conditions=done)
        uninstall.result()

    assert night.traces("off") == set()
    assert kube.get("ClusterRoleBinding", None, name) is None
