"""hack/sandbox, as a user runs it."""

import json
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import yaml

from sandboxlib import ROOT
from sandboxlib.folder import PARTS
from sandboxlib.inventory import host, inventory_of
from sandboxlib.objects import manifest
from sandboxlib.sandbox import CLUSTER, Sandbox
from sandboxlib.vcenter import VCenter
from sandboxlib.waiting import wait_for
from tests.e2e.support.builders import compute_cluster, machine


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my sandbox"
    path.mkdir()
    yield path
    Sandbox(path).down()


def command(folder, *arguments):
    return subprocess.run([ROOT / "hack/sandbox", *arguments, "--dir", folder], capture_output=True, text=True)


def succeed(folder, *arguments):
    result = command(folder, *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def shell(folder, script):
    return subprocess.check_output(["sh", "-ec", f". ./env; {script}"], cwd=folder, text=True)


def processes(folder):
    return {file.stem: psutil.Process(int(file.read_text())) for file in folder.glob("*.pid")}


def leftovers(folder):
    """Every part has the folder in its arguments, whether or not it still has a pid file."""
    commands = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
    return [*processes(folder), *(command for command in commands if str(folder) in command)]


def alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_sandbox_comes_up_from_an_inventory_outlasts_restarts_of_its_parts_and_goes_down(folder):
    file = folder / "lab.yaml"
    hosts = [host("esx", datastores=["local"], networks=["lan"])]
    file.write_text(yaml.safe_dump(inventory_of(compute_cluster("lab", hosts, datacenter="east"))))

    succeed(folder, "up", "--inventory", file)

    started = processes(folder)
    assert set(started) == set(PARTS) == {log.stem for log in folder.glob("*.log")}
    assert shell(folder, "echo $VSPHERE_RESOURCE_POOL $VSPHERE_DATASTORE") == "/east/host/lab/Resources local\n"
    assert "usage" in shell(folder, "capv-affinity --help").lower()
    user = shell(folder, "kubectl --kubeconfig state/controller.kubeconfig auth whoami")
    assert "system:serviceaccount:capv-affinity-system:capv-affinity" in user
    assert not [name for name in started["controller"].environ() if name.startswith(("VSPHERE_", "GOVC_"))]

    assert "is running" in command(folder, "up").stderr
    assert "is running" in command(folder, "demo").stderr
    succeed(folder, "start", "etcd")
    assert processes(folder) == started

    succeed(folder, "stop", "vcsim")
    assert not alive(started["vcsim"])
    succeed(folder, "start", "vcsim")
    started["kube-apiserver"].kill()
    wait_for("the apiserver to end", lambda: not alive(started["kube-apiserver"]))
    succeed(folder, "start", "kube-apiserver")

    spec = {
        "template": "$VSPHERE_TEMPLATE",
        "datacenter": "$VSPHERE_DATACENTER",
        "resourcePool": "$VSPHERE_RESOURCE_POOL",
        "datastore": "$VSPHERE_DATASTORE",
        "network": {"devices": [{"networkName": "$VSPHERE_NETWORK", "dhcp4": True}]},
    }
    items = machine("solo", {"spec": {"template": {"spec": spec}}}, cluster=CLUSTER)
    shell(folder, f"kubectl apply -f - <<END\n{json.dumps(manifest('v1', 'List', None, '', items=items))}\nEND")
    shell(folder, "kubectl wait machine/solo --for=jsonpath={.status.nodeRef.name} --timeout=180s")
    with closing(VCenter(Sandbox(folder).vcsim)) as vcenter:
        assert vcenter.first_boots()["solo"].name == "esx"

    last = processes(folder)
    succeed(folder, "down")
    assert not any(map(alive, last.values()))
    assert processes(folder) == {}
    assert file.exists()


def test_the_demo_shows_hosts_a_rule_and_a_wait_and_leaves_nothing_running(folder):
    shown = succeed(folder, "demo")

    assert all(f"esx-{name}" in shown for name in ("1a", "1b", "1c", "2a", "2b", "2c"))
    assert "capv-affinity-" in shown
    assert "0/3 hosts available:" in shown
    assert leftovers(folder) == []


def test_a_part_that_fails_is_named_with_its_log_and_the_others_are_stopped(folder):
    file = folder / "lab.yaml"
    grouped = compute_cluster("lab", 1, standalone=True, hostGroups={"all": ["lab-a"]})  # only vcsim minds
    file.write_text(yaml.safe_dump(inventory_of(grouped)))

    result = command(folder, "up", "--inventory", file)

    assert result.returncode == 2
    assert "vcsim ended before it was ready" in result.stderr
    assert "no groups" in result.stderr
    assert leftovers(folder) == []


@pytest.mark.parametrize("content", ["computeClusters: [", "computeClusters: []", "just text"])
def test_a_file_that_is_no_inventory_is_refused_by_name(folder, content):
    file = folder / "lab.yaml"
    file.write_text(content)

    result = command(folder, "up", "--inventory", file)

    assert result.returncode == 2
    assert "lab.yaml" in result.stderr
    assert "Traceback" not in result.stderr


def test_up_does_not_overwrite_a_file_that_is_not_its_own(folder):
    (folder / "env").write_text("mine")

    assert "in the way" in command(folder, "up").stderr
    succeed(folder, "down")

    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("env", "mine")]


def test_down_spares_a_process_that_inherited_the_number_in_a_pid_file(folder):
    Sandbox(folder).folder.reset()
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as other:
        (folder / "etcd.pid").write_text(str(other.pid))

        succeed(folder, "down")

        assert other.poll() is None


def test_a_part_cannot_be_started_without_a_sandbox(folder):
    assert "there is no sandbox" in command(folder, "start", "controller").stderr
