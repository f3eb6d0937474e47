"""The controller as a process: what a crash costs, and what it logs."""

import base64

import pytest

from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine_set


def test_a_controller_that_is_killed_while_vms_are_held_loses_nothing(sandbox, new_site):
    site = new_site(compute_cluster("c1", drs="manual"))  # Manual DRS would not correct a wrong host.
    site.add_cluster()
    site.apply(machine_set("web", 3, apart(HOST_KEY)))
    site.eventually("a held VSphereVM", lambda: site.items("VSphereVM", "capv-affinity.io/held"))

    sandbox.kill("controller")
    assert len(site.vcenter.first_boots()) < 3
    sandbox.start("controller")

    boots = site.booted(3)
    assert len(set(boots.values())) == 3
    assert [rule.vms for rule in site.vcenter.rules()] == [set(boots)]
    site.running(3)
    site.eventually("our address claims to go", lambda: not site.items("IPAddressClaim"))


@pytest.mark.overlap
def test_the_password_is_in_no_log_line_placement_or_event(new_site):
    site = new_site.with_cluster()
    sandbox = site.sandbox
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    site.booted(2)

    log = sandbox.folder.log("controller").read_text()
    written = log + str(site.items("Placement") + site.items("Event"))

    assert site.name in log
    assert sandbox.vcsim.password not in written
    assert base64.b64encode(sandbox.vcsim.password.encode()).decode() not in written
