"""`capv-affinity run` as a process: how it starts, serves and ends."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

import pytest
import urllib3

from sandboxlib import pki
from sandboxlib.environment import PRODUCT
from sandboxlib.waiting import wait_for
from tests.builders import CAPV, obj

ROLES = ("webhook", "health", "metrics")


@contextmanager
def running(folder, *arguments, kubeconfig=None):
    command = [PRODUCT, "run", f"--webhook-cert-dir={folder.pki}"]
    command += [f"--{role}-addr={folder.settings.address(f'controller-{role}')}" for role in ROLES]
    env = os.environ | {"KUBECONFIG": str(kubeconfig or folder.kubeconfig)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *arguments], env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def refusal(folder, *arguments, **settings):
    with running(folder, *arguments, **settings) as process:
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output, "Traceback" in errors) == (2, "", False), errors
    return errors


@pytest.mark.parametrize(("token", "cause"), [("hunter2", "Unauthorized"), ("hunter2\n", "a line break")])
def test_a_token_that_does_not_work_is_exit_2_and_is_not_shown(servers, tmp_path, token, cause):
    (tmp_path / "config").write_text(pki.kubeconfig(servers.folder, {"token": token}))

    errors = refusal(servers.folder, kubeconfig=tmp_path / "config")

    assert cause in errors
    assert "hunter2" not in errors


@pytest.mark.parametrize("files", [(), ("tls.crt", "tls.key")], ids=["missing", "not PEM"])
def test_a_certificate_folder_that_cannot_be_used_is_exit_2(servers, tmp_path, files):
    for name in files:
        (tmp_path / name).write_text("nonsense")

    errors = refusal(servers.folder, f"--webhook-cert-dir={tmp_path}")

    assert f"cannot load tls.crt and tls.key from {tmp_path}" in errors


@pytest.mark.parametrize("option", [f"--{role}-addr" for role in ROLES])
def test_an_address_that_is_taken_is_exit_2(servers, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"

        assert f"cannot listen on {address}" in refusal(servers.folder, f"{option}={address}")


def test_a_malformed_host_is_exit_2(servers):
    assert "cannot listen on 127..1:0" in refusal(servers.folder, "--health-addr=127..1:0")


def test_without_cluster_apis_crds_it_serves_the_webhook_is_not_ready_and_ends_cleanly(servers):
    folder = servers.folder
    http = urllib3.PoolManager(ca_certs=str(folder.pki / "ca.crt"), retries=False, timeout=30)
    health = f"http://{folder.settings.address('controller-health')}"
    hook = f"https://{folder.settings.address('controller-webhook')}/hold-clone"
    review = {"request": {"uid": "1", "object": obj(CAPV, "VSphereMachine", "a")}}

    with running(folder) as process:
        first_line = json.loads(process.stderr.readline())
        wait_for("health", lambda: http.request("GET", f"{health}/healthz").status == 200)
        assert "is its CRD installed?" in first_line["error"]
        assert "--nodes" in first_line["error"]
        assert http.request("GET", f"{health}/readyz").status == 503
        for body in ("", "[]", '{"request": {}}', '{"request": {"uid": "1", "object": null}}'):
            assert http.request("POST", hook, body=body).status == 400
        assert "patch" in http.request("POST", hook, json=review).json()["response"]

        process.terminate()
        output, errors = process.communicate(timeout=30)

    assert (process.returncode, output, "Traceback" in errors) == (0, "", False), errors


def test_a_replica_without_a_webhook_needs_no_certificate_leads_and_gives_the_lease_up(servers, namespace, tmp_path):
    def holder():
        return (servers.kube.get("Lease", namespace, "capv-affinity") or {}).get("spec", {}).get("holderIdentity")

    def metrics():
        url = f"http://{servers.folder.settings.address('controller-metrics')}/metrics"
        return urllib3.request("GET", url, retries=False, timeout=30).data.decode().splitlines()

    election = "--leader-elect", f"--leader-elect-namespace={namespace}"
    with running(servers.folder, "--no-webhook", f"--webhook-cert-dir={tmp_path}", *election) as process:
        wait_for("a holder", holder)
        wait_for("leadership", lambda: "capv_affinity_leader 1.0" in metrics())
        assert "capv_affinity_webhook_up 0.0" in metrics()

        process.terminate()
        _, errors = process.communicate(timeout=30)

    assert (process.returncode, holder()) == (0, ""), errors


def test_a_leader_that_loses_its_lease_exits(servers, namespace):
    with running(servers.folder, "--leader-elect", f"--leader-elect-namespace={namespace}") as process:
        wait_for("a Lease", lambda: servers.kube.get("Lease", namespace, "capv-affinity"))

        servers.kube.patch("Lease", namespace, "capv-affinity", {"spec": {"holderIdentity": "another"}})

        _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors) == (2, False)
    assert "the Lease has been lost" in errors
