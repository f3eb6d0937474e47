"""Hosts are emptied although the pool has none to spare."""

import pytest

from sandboxlib.inventory import host
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine_set
from tests.e2e.support.examples import run_example

pytestmark = pytest.mark.overlap


def emptied(site, name):
    site.eventually(f"{name} to be in maintenance", lambda: site.admin.host_state(name) == "maintenance")


@pytest.mark.overlap(slow=True)
def test_with_yield_three_hosts_are_patched_in_turn_and_the_pool_ends_spread(new_site):
    site = run_example(new_site, "maintenance")
    site.running(3)
    home = site.hosts()

    for vm, name in home.items():
        site.admin.enter_maintenance(name)
        emptied(site, name)
        site.one_rule_over(*home.keys() - {vm})
        site.eventually("a record", lambda vm=vm: site.get("Placement", vm)["spec"].get("yieldedFrom") == home[vm])

        site.admin.exit_maintenance(name)
        site.one_rule_over(*home)
        assert site.hosts() == home

    assert [(move.vm, move.target) for move in site.live_moves()] == list(home.items())
    site.judged("True", *home, reason="Compliant")


def test_with_hold_the_rule_stays_and_is_named_until_drs_has_somewhere_to_go(new_site):
    site = new_site.with_cluster(2)
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    site.running(2)
    on = {name: vm for vm, name in site.hosts().items()}
    rule = site.one_rule_over(*on.values())

    site.admin.enter_maintenance("c1-a")

    site.judged("True", on["c1-a"], reason="BlocksMaintenance")
    assert "c1-a cannot enter maintenance" in site.event(on["c1-a"], rule.name)
    assert site.admin.host_state("c1-a") == "enteringMaintenance"
    assert site.vcenter.rules() == [rule]

    site.add_to_vcenter(compute_cluster("c1", [host("spare")]))

    emptied(site, "c1-a")
    site.judged("True", *on.values(), reason="Compliant")
    assert site.hosts() == {on["c1-a"]: "spare", on["c1-b"]: "c1-b"}
    assert site.live_moves() == []
