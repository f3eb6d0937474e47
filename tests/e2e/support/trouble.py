"""What the tests of failures share: a site where nothing would hide a mistake, and the verdict."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from sandboxlib.folder import free_address
from sandboxlib.inventory import inventory_of
from sandboxlib.tools import vcsim_binary
from sandboxlib.vcsim import Vcsim
from sandboxlib.waiting import wait_for
from tests.e2e.support.builders import CLUSTER, HOST_KEY, apart, compute_cluster, machine_set
from tests.e2e.support.site import Site, Sites

MOVE, EDIT = "RelocateVM_Task", "ReconfigureComputeResource_Task"


def fragile_site(new_site: Sites, labels: dict[str, str] | None = None, *, cluster: bool = True) -> Site:
    """Clones all land on the first host, and manual DRS corrects nothing. It has a vCenter user of its own."""
    site = new_site(compute_cluster("c1", drs="manual"), labels=labels)
    site.use_own_login()
    if cluster:
        site.add_cluster()
    return site


def pool(replicas: int, name: str = "web", **options: object) -> dict:
    return machine_set(name, replicas, apart(HOST_KEY), **options)


def ends_well(site: Site, count: int, selector: str = "", *, late_move: bool = False) -> None:
    """No wrong boot, no stuck Machine, and nothing left behind. A `late_move` may find its VM running on its host."""
    __tracebackhide__ = True
    machines = {machine["metadata"]["name"] for machine in site.running(count, selector)}
    boots = site.vcenter.first_boots()
    assert (set(boots), len(set(boots.values()))) == (machines, count), boots
    assert site.vcenter.vms() == boots
    assert [(rule.vms, rule.enabled) for rule in site.vcenter.rules()] == [(machines, True)]
    live = [move for move in site.admin.migrations() if move.running]
    assert not [move for move in live if not (late_move and move.source == move.target)]
    site.eventually("our address claims to go", lambda: not site.items("IPAddressClaim"))
    assert "cluster.x-k8s.io/paused" not in str([m["metadata"]["annotations"] for m in site.items("VSphereMachine")])
    assert not site.items("VSphereVM", "capv-affinity.io/held")
    site.eventually("compliance", lambda: all(site.compliance(name).get("status") == "True" for name in machines))


def held_for(site: Site, text: str) -> str:
    """The name of a Machine that has a host and is not released, for a reason with this text."""
    __tracebackhide__ = True

    def find() -> str | None:
        held = (each for each in site.items("Placement") if each.get("status", {}).get("phase") == "Assigned")
        return next((each["metadata"]["name"] for each in held if text in each["status"].get("message", "")), None)

    return site.eventually(f"a Placement to say {text!r}", find)


def asked_for(site: Site, method: str) -> int:
    return sum(write.method == method for write in site.admin.writes())


@contextmanager
def second_vcenter(site: Site, password: str) -> Iterator[tuple[Vcsim, subprocess.Popen]]:
    """Another simulator with a datacenter like the site's, and the machine template `far` for it. It has no guests."""
    address, user = free_address(), site.sandbox.vcsim.username
    inventory = inventory_of(compute_cluster("c1", drs="manual", datacenter=site.name))
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(inventory, file)
        file.flush()
        command = [vcsim_binary(), "-l", address, "-username", user, "-password", password, "-inventory", file.name]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                vcsim = Vcsim(f"https://{user}:{password}@{address}/sdk")
                wait_for("a second vCenter", vcsim.ready)
                site.apply(site.template("far", server=vcsim.server, thumbprint=vcsim.thumbprint))
                yield vcsim, process
            finally:
                site.patch("Cluster", CLUSTER, {"spec": {"paused": True}})  # or CAPV would keep trying
                process.kill()
