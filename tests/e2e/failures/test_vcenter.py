"""vCenter is slow, down or restarted, or refuses what we ask."""

import signal
import time
from contextlib import closing

import pytest

from capv_affinity.vsphere.session import TIMEOUT
from sandboxlib.objects import cluster_objects
from sandboxlib.vcenter import VCenter
from tests.e2e.support.builders import CLUSTER
from tests.e2e.support.cable import Cable
from tests.e2e.support.trouble import EDIT, MOVE, ends_well, fragile_site, held_for, pool, second_vcenter

pytestmark = pytest.mark.overlap

COLD_MIGRATE, EDIT_CLUSTER = "Resource.ColdMigrate", "Host.Inventory.EditCluster"
LONGER_THAN_WE_WAIT = 33


def stalled_before_a_move(site, replicas):
    """The VMs are cloned and have hosts, and go no further until the privilege is given back."""
    site.sandbox.vcsim.withhold(site.user, [COLD_MIGRATE])
    site.apply(pool(replicas))
    return held_for(site, COLD_MIGRATE)


def test_a_move_and_a_rule_edit_that_fail_are_tried_again(new_site):
    site = fragile_site(new_site)
    for method in (MOVE, EDIT):
        site.sandbox.vcsim.inject(method, fault="SystemError", user=site.user, times=1)
        site.sandbox.vcsim.inject(method, task_fault="SystemError", user=site.user, times=1)

    site.apply(pool(2))

    ends_well(site, 2)
    assert site.sandbox.vcsim.calls(site.user).methods[MOVE] == 3
    told = [event["message"] for event in site.items("Event")]
    assert any("cannot move the VM" in message and "SystemError" in message for message in told)


@pytest.mark.long
@pytest.mark.parametrize("method", [MOVE, EDIT])
def test_a_write_that_times_out_and_lands_later_does_no_harm(new_site, method):
    site = fragile_site(new_site)
    site.sandbox.vcsim.inject(method, delay=LONGER_THAN_WE_WAIT, user=site.user, times=1)

    site.apply(pool(2))

    site.eventually("an Event about it", lambda: any("timed out" in e["message"] for e in site.items("Event")))
    lands = time.monotonic() + LONGER_THAN_WE_WAIT - TIMEOUT + 1
    site.eventually("the late call to land", lambda: time.monotonic() > lands)
    ends_well(site, 2, late_move=method == MOVE)


@pytest.mark.long
def test_calls_that_take_longer_than_a_reading_stays_fresh_still_end_in_a_boot(new_site):
    site = fragile_site(new_site)
    stalled_before_a_move(site, 2)
    site.sandbox.vcsim.inject("*", delay=3.5, user=site.user, times=40)

    site.sandbox.vcsim.withhold(site.user, [])

    ends_well(site, 2)


@pytest.mark.long
def test_a_session_that_vcenter_ends_is_replaced(new_site):
    site = fragile_site(new_site)
    stalled_before_a_move(site, 2)

    site.sandbox.vcsim.expire_sessions(site.user)
    site.sandbox.vcsim.withhold(site.user, [])

    ends_well(site, 2)
    assert site.sandbox.vcsim.calls(site.user).sessions == 2  # ours and CAPV's


@pytest.mark.long
def test_while_vcenter_restarts_machines_wait_say_so_and_can_be_deleted(new_site):
    site = fragile_site(new_site, cluster=False)
    vcsim = site.sandbox.vcsim
    with closing(Cable(vcsim.host, vcsim.port)) as cable:
        secret, bootstrap, vsphere_cluster, cluster = cluster_objects(site.name, CLUSTER, vcsim)
        secret["stringData"]["username"], vsphere_cluster["spec"]["server"] = site.user, cable.server
        site.apply(secret, bootstrap, site.template(), vsphere_cluster, cluster)
        stalled_before_a_move(site, 2)

        with cable.cut():
            vcsim.expire_sessions(site.user)
            vcsim.withhold(site.user, [])
            site.apply(pool(1, "brief"))
            site.eventually("a third Machine", lambda: len(site.items("Placement")) == 3)
            site.waiting("no answer", *site.names("Machine", "pool=brief"))
            site.delete("MachineSet", "brief")
            site.eventually("it to go", lambda: len(site.items("Machine")) == len(site.items("VSphereMachine")) == 2)

        ends_well(site, 2)


@pytest.mark.long
def test_a_host_that_is_lost_between_decision_and_boot_is_replaced(new_site):
    site = fragile_site(new_site)
    machine = stalled_before_a_move(site, 2)
    lost = site.get("Placement", machine)["spec"]["host"]

    site.admin.fail_host(lost, restart=False)
    site.sandbox.vcsim.withhold(site.user, [])

    ends_well(site, 2)
    assert lost not in {host.name for host in site.vcenter.first_boots().values()}


@pytest.mark.long
def test_a_missing_privilege_is_named_with_its_object_and_hangs_no_deletion(new_site):
    site = fragile_site(new_site)
    site.sandbox.vcsim.withhold(site.user, [EDIT_CLUSTER])
    site.apply(pool(2))

    machine = held_for(site, f"the privilege {EDIT_CLUSTER} is missing")
    assert "c1" in site.message(machine)
    site.delete("Machine", machine)
    site.eventually("it to go", lambda: not site.get("Machine", machine) and machine not in site.vcenter.vms())
    assert machine not in site.vcenter.first_boots()

    site.sandbox.vcsim.withhold(site.user, [])

    ends_well(site, 2)


@pytest.mark.long
def test_a_wrong_password_is_tried_once_and_a_corrected_one_needs_no_restart(new_site):
    """The Cluster's password is right for its own vCenter, so that CAPV adds no refusals of its own."""
    site = fragile_site(new_site)
    with second_vcenter(site, "another") as (far, _):
        site.apply(pool(1, template="far"))
        site.waiting(f"the password of {site.user} was refused")
        site.scale("MachineSet", "web", 2)
        site.eventually("both to say so", lambda: sum("refused" in site.message(m) for m in site.names("Machine")) == 2)

        site.patch("Secret", CLUSTER, {"stringData": {"password": "another"}})

        boots_apart(site, far)
        assert far.calls(site.user).refused_logins == 1


@pytest.mark.long
def test_a_vcenter_that_hangs_delays_no_machine_of_another(new_site):
    site = fragile_site(new_site)
    with second_vcenter(site, site.sandbox.vcsim.password) as (far, process):
        process.send_signal(signal.SIGSTOP)
        site.apply(pool(2, "far", template="far"), pool(2))

        near = site.booted(2)

        assert (set(near), len(set(near.values()))) == (site.names("Machine", "pool=web"), 2)
        site.waiting(f"vCenter {far.server}: no answer")
        process.send_signal(signal.SIGCONT)
        assert set(boots_apart(site, far)) == site.names("Machine", "pool=far")


def boots_apart(site, vcsim):
    with closing(VCenter(vcsim, site.name)) as vcenter:
        boots = site.eventually("two boots there", lambda: len(found := vcenter.first_boots()) == 2 and found)
        assert len(set(boots.values())) == 2
        assert [rule.vms for rule in vcenter.rules()] == [set(boots)]
        return boots
