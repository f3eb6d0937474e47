"""`check` and `release` during a drain that a budget blocks, while the controller runs."""

import pytest

from sandboxlib.environment import PRODUCT
from tests.e2e.support import pods
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine, machine_set
from tests.e2e.support.commands import run
from tests.e2e.support.night import Night


@pytest.mark.long
def test_a_released_evacuation_begins_again_unless_its_namespace_has_opted_out(new_site):
    site = new_site(compute_cluster("c1", 3))
    site.add_cluster(site.name)
    site.apply(*machine("head", site.template(), apart(HOST_KEY), control_plane=True, cluster=site.name))
    site.apply(machine_set("web", 1, {"evacuation": ["Shutdown"]}, template=site.name, cluster=site.name))
    site.running(2, ready=True)
    pods.deploy(site, 2, min_available=2)
    night, ((vm, host),) = Night(site), site.hosts("web").items()
    checked = run(site, PRODUCT, "check", "--allow-shutdown").out
    assert "its kubeconfig may cordon and drain Nodes" in checked
    assert "VirtualMachine.Interact.PowerOff" in checked
    site.admin.enter_maintenance(host)
    night.says(vm, "DrainBlocked")
    marks = night.marks()

    assert run(site, PRODUCT, "release", vm).code == 0
    site.eventually("the drain to begin again", lambda: night.marks() == marks)

    assert run(site, PRODUCT, "release").code == 0
    site.eventually("nothing to be paused, cordoned or marked", lambda: not night.marks())
    assert night.power_changes() == []
