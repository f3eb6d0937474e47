"""The controller as a process: what a crash costs, and what it logs."""

import base64

import pytest

from tests.e2e.support.builders import HOST_KEY, apart, machine_set
from tests.e2e.support.trouble import MOVE, asked_for, ends_well, fragile_site, pool


def test_a_controller_that_is_killed_while_vms_are_held_loses_nothing(sandbox, new_site):
    site = fragile_site(new_site)
    sandbox.vcsim.inject(MOVE, hold=600, user=site.user)
    site.apply(pool(3))
    site.eventually("a move", lambda: asked_for(site, MOVE))

    sandbox.kill("controller")
    assert len(site.vcenter.first_boots()) < 3
    sandbox.vcsim.clear_faults()
    sandbox.start("controller")

    ends_well(site, 3)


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
