"""Fleets that already run are not put at risk, and a compliant one is left in peace."""

import time

import pytest

from capv_affinity.api.names import MAY_MOVE
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine_set, policy
from tests.e2e.support.examples import run_example

RESYNC_PERIOD = 15
OURS = ("RelocateVM_Task", "ReconfigureComputeResource_Task")


def our_writes(site):
    return [write for write in site.admin.writes() if write.method in OURS]


@pytest.mark.overlap
def test_adoption_moves_nothing_and_parts_only_vms_that_are_apart_already(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("web", 3))
    site.running(3)
    loner, *stacked = site.hosts()
    site.admin.force(loner, "c1-c")
    before = site.hosts()

    site.apply(policy("web", apart(HOST_KEY)))

    site.judged("False", *stacked, reason="Violated")
    site.judged("True", loner)
    pairs = {frozenset((loner, vm)) for vm in stacked}
    site.eventually("a rule for each pair", lambda: {rule.vms for rule in site.vcenter.rules()} == pairs)
    site.admin.run_drs("c1")
    assert site.hosts() == before
    assert [move.by for move in site.admin.migrations()] == ["force"]


@pytest.mark.overlap
def test_mode_observe_lets_vms_stack_up_and_only_reports(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("web", 2, apart(HOST_KEY) | {"mode": "Observe", "repair": "Migrate"}))

    boots = site.booted(2)
    site.running(2)
    site.judged("False", *boots, reason="Violated")
    assert len(set(boots.values())) == 1

    site.admin.force(min(boots), "c1-c")
    site.judged("True", *boots)
    assert our_writes(site) == []


@pytest.mark.overlap
def test_rules_come_with_mode_enforce_and_go_with_place_only(new_site):
    site = run_example(new_site, "place-only")

    def set_mode(mode):
        metadata = machine_set("scratch", 2, apart(HOST_KEY) | {"mode": mode})["spec"]["template"]["metadata"]
        site.patch("MachineSet", "scratch", {"spec": {"template": {"metadata": metadata}}})

    set_mode("Enforce")
    site.one_rule_over(*site.hosts())

    set_mode("PlaceOnly")
    site.eventually("the rule to go", lambda: not site.vcenter.rules())
    assert site.live_moves() == []


@pytest.mark.overlap(slow=True)
def test_a_compliant_fleet_causes_no_write_to_either_side_for_two_resync_periods(new_site):
    site = run_example(new_site, "spread")
    site.apply(policy("all", {"maintenance": "Yield", "repair": "Migrate"}))
    site.running(4)
    site.judged("True", *site.hosts())
    site.eventually("the policy", lambda: site.get("PlacementPolicy", "all").get("status", {}).get("placed") == 4)
    site.eventually("our address claims to go", lambda: not site.items("IPAddressClaim"))
    site.eventually(
        "each Machine to say that it may be moved",
        lambda: all(MAY_MOVE in each["metadata"].get("annotations", {}) for each in site.items("Machine")),
    )
    before = site.writes(), site.admin.writes()
    assert all(before), "both journals are expected to show the placing"

    end = time.monotonic() + 2 * RESYNC_PERIOD + 1
    site.eventually("two periods to pass", lambda: time.monotonic() > end)

    assert (site.writes(), site.admin.writes()) == before


@pytest.mark.overlap
def test_tags_are_read_only_once_a_declaration_uses_them(new_site):
    site = new_site(compute_cluster("c1"))
    site.use_own_login()
    site.add_cluster()
    site.apply(machine_set("web", 1, apart(HOST_KEY)))
    site.booted(1)

    def tag_requests():
        return site.sandbox.vcsim.calls(site.user).methods["RestTagging"]

    assert tag_requests() == 0

    site.apply(machine_set("racked", 1, apart("tag.vmware.io/rack")))

    site.waiting("tag.vmware.io/rack")
    assert tag_requests() > 0


def test_run_observe_holds_nothing_and_writes_nothing_to_vcenter(sandbox, site):
    sandbox.stop("controller")
    sandbox.start("controller", "--observe")
    try:
        site.apply(machine_set("web", 2, apart(HOST_KEY) | {"repair": "Migrate"}))

        boots = site.booted(2)
        site.judged("False", *boots, reason="Violated")
        site.admin.force(min(boots), "c1-c")
        site.scale("MachineSet", "web", 3)  # Any activity brings the next reading forward.
        site.judged("True", min(boots))

        assert len(set(boots.values())) == 1
        assert our_writes(site) == []
    finally:
        sandbox.stop("controller")
        sandbox.start("controller")
