"""Required anti-affinity on the host key."""

import pytest

from sandboxlib.inventory import host
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine_set, policy
from tests.e2e.support.trouble import EDIT, asked_for

pytestmark = pytest.mark.overlap


def placed(site, count):
    def statuses():
        found = {each["metadata"]["name"]: each.get("status", {}) for each in site.items("Placement")}
        return found if [status.get("phase") for status in found.values()] == ["Placed"] * count else None

    return site.eventually(f"{count} Placements to be Placed", statuses)


def test_with_drs_on_three_vms_boot_on_three_hosts_under_one_rule(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("web", 3, apart(HOST_KEY)))

    boots = site.booted(3)

    assert {host.name for host in boots.values()} == {"c1-a", "c1-b", "c1-c"}
    (rule,) = site.vcenter.rules()
    assert rule.name.startswith("capv-affinity-")
    assert (rule.kind, rule.enabled, rule.mandatory, rule.vms) == ("antiAffinity", True, True, set(boots))
    site.running(3)
    assert {name: (status["host"], status["enforcement"]) for name, status in placed(site, 3).items()} == {
        name: (host.name, "DRSRule") for name, host in boots.items()
    }
    site.eventually("our address claims to go", lambda: not site.items("IPAddressClaim"))


def test_with_drs_off_three_vms_boot_on_three_hosts_with_no_rule(new_site):
    site = new_site.with_cluster(drs="disabled")
    site.apply(machine_set("web", 3, apart(HOST_KEY)))

    assert {host.name for host in site.booted(3).values()} == {"c1-a", "c1-b", "c1-c"}
    assert {status["enforcement"] for status in placed(site, 3).values()} == {"HostSelection"}
    assert site.vcenter.rules() == []


def test_a_policy_with_a_label_selector_parts_the_machines_of_two_pools(new_site):
    site = new_site.with_cluster(4)
    data = {"matchLabels": {"tier": "data"}}
    site.apply(policy("data", apart(HOST_KEY, labelSelector=data), selector=data))
    site.apply(*(machine_set(name, 2, labels={"tier": "data"}) for name in ("db", "cache")))

    boots = site.booted(4)

    assert len(set(boots.values())) == 4
    assert [rule.vms for rule in site.vcenter.rules()] == [set(boots)]


def test_a_machine_that_nothing_governs_boots_without_a_placement(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("plain", 1))

    site.running(1)

    assert set(site.booted(1)) == site.names("Machine")
    assert site.items("Placement") == []
    assert site.vcenter.rules() == []


def test_a_standalone_host_is_one_host_and_takes_no_rule(new_site):
    site = new_site(compute_cluster("solo", [host("solo")], standalone=True))
    site.add_cluster()
    site.apply(machine_set("web", 2, apart(HOST_KEY)))

    (booted,) = site.booted(1)
    waiting, _ = site.waiting("0/1 hosts available")

    assert {booted, waiting} == site.names("Machine")
    assert asked_for(site, EDIT) == 0
