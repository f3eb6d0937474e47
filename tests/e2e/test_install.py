"""The controller as users get it: from a package, with the chart's arguments and under the chart's roles."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
import urllib3

from sandboxlib import ROOT, commands, manifests
from sandboxlib.environment import PRODUCT
from sandboxlib.parts import NOT_YET
from sandboxlib.waiting import wait_for
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine_set
from tests.install.rendering import alert_rules, by_kind, container_of

pytestmark = pytest.mark.long

WEBHOOK = "MutatingWebhookConfiguration"


@contextmanager
def installed(sandbox, values, program=PRODUCT):
    """In the place of the sandbox's own controller."""
    folder, objects = sandbox.folder, by_kind(values)
    sandbox.stop("controller")
    start = folder.log("controller").stat().st_size
    try:
        sandbox.kube.apply(objects["ClusterRole"])
        if WEBHOOK in objects:
            sandbox.kube.apply(manifests.served_locally(folder, "controller", objects[WEBHOOK]))
        else:
            sandbox.kube.delete(WEBHOOK, None, "capv-affinity")
        _, _, *local = commands.controller(folder)
        env = {"KUBECONFIG": str(folder.state / "controller.kubeconfig")}
        sandbox.processes["controller"].spawn([program, *container_of(values)["args"], *local], env)
        url = f"http://{folder.settings.address('controller-health')}/readyz"
        wait_for("it to be ready", lambda: urllib3.request("GET", url, retries=False).status == 200, tolerate=NOT_YET)
        yield
        assert b"is forbidden" not in folder.log("controller").read_bytes()[start:]
    finally:
        sandbox.stop("controller")
        sandbox.start("controller")


def from_a_wheel(folder):
    subprocess.run([ROOT / "hack/package", "--image=example.com/ours", f"--into={folder}"], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def from_git(folder):
    """What is committed."""
    subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, folder / "repository"], check=True)
    return f"git+{(folder / 'repository').as_uri()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_installed_outside_the_checkout_it_places_machines(sandbox, new_site, tmp_path, source):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", source(tmp_path)], env=env, check=True)

    with installed(sandbox, {}, tmp_path / "venv/bin/capv-affinity"):
        site = new_site(compute_cluster("c1", drs="manual"))
        site.add_cluster()
        site.apply(machine_set("web", 3, apart(HOST_KEY)))

        boots = site.booted(3)
        assert len(set(boots.values())) == 3
        assert [rule.vms for rule in site.vcenter.rules()] == [boots.keys()]


def test_an_observer_reports_under_its_own_role_and_holds_nothing(sandbox, new_site):
    with installed(sandbox, {"observe": True}):
        site = new_site(compute_cluster("c1", 1, drs="manual"))
        site.add_cluster()
        site.apply(machine_set("web", 2, apart(HOST_KEY)))

        machines = site.booted(2)
        site.eventually("both to violate", lambda: all(site.compliance(m).get("status") == "False" for m in machines))


def test_with_opting_in_only_labelled_namespaces_are_served(sandbox, new_site):
    label = {"capv-affinity.io/enabled": "true"}
    with installed(sandbox, {"namespaceSelector": {"matchLabels": label}}):
        inside, outside = (new_site(compute_cluster("c1", 1), labels=labels) for labels in (label, {}))
        for site in (inside, outside):
            site.add_cluster()
            site.apply(machine_set("web", 2, apart(HOST_KEY)))

        outside.running(2)
        inside.waiting("1 run")
        assert (len(inside.booted(1)), outside.items("Placement")) == (1, [])


def test_the_alerts_name_only_metrics_that_the_controller_has(sandbox, site):
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    site.booted(2)
    named = set(re.findall(r"capv_affinity_\w+|cluster_name\w*", str(alert_rules())))

    served = urllib3.request("GET", f"http://{sandbox.folder.settings.address('controller-metrics')}/metrics").data

    assert len(named) > 5
    assert named <= set(re.findall(r"\w+", re.sub("#.*", "", served.decode())))
