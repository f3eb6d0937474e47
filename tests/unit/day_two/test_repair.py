"""Mending violations: opt-in, the fewest moves, one at a time, and never in a loop."""

import re
from dataclasses import replace

import pytest

from capv_affinity.api import names
from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.model.actions import Move
from capv_affinity.reconcile.attempts import Error
from tests.builders import CAPI, apart, host, obj, policy
from tests.unit.day_two.pool import Pool

COOL_DOWN = 601


def test_migrate_moves_the_vm_that_strayed_and_only_once():
    pool = Pool(repair="Migrate")

    pool.put("a", "h2")
    pool.wait(COOL_DOWN)

    assert pool.migrations() == [("a", "h1")]
    assert pool.decide() == []


def test_of_three_on_one_host_two_move_with_the_cool_down_between():
    pool = Pool(repair="Migrate")
    pool.vcenter.put("a", "h3")

    pool.put("b", "h3")
    assert len(pool.migrations()) == 1
    assert "repair waits until" in pool.status("c")["message"]

    pool.wait(COOL_DOWN)
    assert (len(pool.migrations()), sorted(pool.hosts().values())) == (2, ["h1", "h2", "h3"])


def test_one_vm_that_is_in_the_way_of_several_moves_instead_of_them():
    pool = Pool("a b", site=2, terms=apart(tier="db"), repair="Migrate")
    pool.vcenter.put("b", "h1")
    pool.add_machines("db", {"repair": "Migrate"}, labels={"tier": "db"})
    pool.settle()
    pool.report("db", Ready=True)
    pool.vcenter.put("db", "h1")
    pool.vcenter.put("a", "h2")
    pool.vcenter.put("b", "h2")

    pool.put("db", "h2")

    assert pool.migrations() == [("db", "h1")]


@pytest.mark.parametrize(
    ("trouble", "why"),
    [
        (lambda pool: pool.report("c", Ready=False), "its peer c is not healthy"),
        (lambda pool: pool.vcenter.set_state("h3", HostState.DISCONNECTED), "its peer c is not healthy"),
        (lambda pool: pool.vcenter.set_state("h1", HostState.DISCONNECTED), "0/3 hosts available"),
        (lambda pool: pool.report("c", UpToDate=False), "its pool is being scaled or rolled"),
        (lambda pool: pool.patch(pool.kind, "pool", {"spec": {"replicas": 4}}), "its pool is being scaled or rolled"),
        (lambda pool: pool.add(policy("other", {"repair": "Replace"})), "Migrate and another repair: Replace"),
        (
            lambda pool: pool.patch(names.CLUSTER, "prod", {"metadata": {"annotations": {names.REPAIRS: "[1]"}}}),
            "cannot be read; remove it",
        ),
    ],
)
def test_a_repair_waits_and_says_why(trouble, why):
    pool = Pool(repair="Migrate")
    trouble(pool)

    pool.put("a", "h2")

    assert (pool.migrations(), pool.annotated(names.REMEDIATE)) == ([], [])
    assert why in pool.status("a")["message"]


@pytest.mark.parametrize("fields", [{"repair": "None"}, {"mode": "PlaceOnly", "repair": "None"}])
def test_a_written_none_wins(fields):
    pool = Pool(repair="Migrate")
    pool.add(policy("careful", fields))

    pool.put("a", "h2")

    assert pool.migrations() == []


def test_a_vm_with_a_passthrough_device_stays_and_its_peer_moves():
    pool = Pool(repair="Migrate")
    pool.vcenter.vms["a"] = replace(pool.vcenter.vms["a"], pci_devices=((1, 2),))

    pool.put("a", "h2")

    assert pool.migrations() == [("b", "h1")]


def test_a_vm_with_a_drs_override_stays_and_its_peer_moves():
    pool = Pool(repair="Migrate")
    pool.override("a", Drs.MANUAL)

    pool.put("a", "h2")

    assert pool.migrations() == [("b", "h1")]


def test_a_repair_that_keeps_being_undone_stops():
    pool = Pool(repair="Migrate")
    pool.override("b", Drs.DISABLED)

    for _ in range(5):
        pool.put("a", "h2")
        pool.wait(COOL_DOWN)

    assert len(pool.migrations()) == 3
    assert "repair has stopped after 3 attempts" in pool.status("a")["message"]


def test_a_failed_migration_is_not_tried_again_before_the_cool_down():
    pool = Pool(repair="Migrate")
    pool.vcenter.put("a", "h2")
    pool.settle(until=lambda: any(isinstance(action, Move) for action in pool.decide()))

    pool.end(next(action for action in pool.decide() if isinstance(action, Move)), Error("vMotion is off"))
    pool.wait(5)

    assert pool.migrations() == []
    assert re.search(r"after a failed repair \(cannot .*: vMotion is off\)", pool.status("a")["message"])


def test_a_retag_that_puts_two_in_one_rack_is_mended_through_their_pins():
    site = [host(f"h{n}", tags={"rack": (rack,)}) for n, rack in enumerate("abc", start=1)]
    pool = Pool("a b", site=site, terms=apart("tag.vmware.io/rack"), repair="Migrate")
    pool.vcenter.change_host("h2", tags={"rack": ("a",)})

    pool.settle(until=lambda: any(isinstance(action, Move) for action in pool.decide()))
    assert pool.vcenter.rules_allow("b", "h3")

    pool.settle()
    pins = {(*rule.vms,): sorted(rule.hosts) for rule in pool.vcenter.rules("c1").values()}
    assert (pool.migrations(), pins) == ([("b", "h3")], {("a",): ["h1", "h2"], ("b",): ["h3"]})


def test_replace_marks_one_machine_and_moves_nothing():
    pool = Pool(repair="Replace")
    pool.add(obj(CAPI, "MachineHealthCheck", "all", {"clusterName": "prod", "selector": {}}))
    pool.vcenter.put("a", "h3")

    pool.put("b", "h3")
    pool.wait(COOL_DOWN)

    assert (pool.annotated(names.REMEDIATE), pool.migrations()) == (["b"], [])
    assert pool.status("b")["message"].endswith("it is marked for replacement")


@pytest.mark.parametrize(
    "spec", [{"clusterName": "test", "selector": {}}, {"clusterName": "prod", "selector": {"matchLabels": {"a": "b"}}}]
)
def test_replace_says_when_no_health_check_covers_the_machine(spec):
    pool = Pool(repair="Replace")
    pool.add(obj(CAPI, "MachineHealthCheck", "other", spec))

    pool.put("a", "h2")

    assert "no MachineHealthCheck covers it" in pool.status("a")["message"]


def test_replace_says_when_somebody_has_suspended_the_health_check():
    pool = Pool(repair="Replace")
    pool.add(obj(CAPI, "MachineHealthCheck", "all", {"clusterName": "prod", "selector": {}}))
    pool.patch(names.MACHINE, "a", {"metadata": {"annotations": {names.SKIP_REMEDIATION: ""}}})

    pool.put("a", "h2")

    assert f"it has the annotation {names.SKIP_REMEDIATION}, so nothing will" in pool.status("a")["message"]


def test_our_mark_goes_with_the_violation_and_somebody_elses_stays():
    pool = Pool(repair="Replace")
    pool.put("a", "h2")
    assert pool.annotated(names.REMEDIATE) == ["a"]
    pool.patch(names.MACHINE, "c", {"metadata": {"annotations": {names.REMEDIATE: ""}}})

    pool.put("a", "h1")

    assert pool.annotated(names.REMEDIATE) == ["c"]


def test_replacements_that_keep_going_wrong_are_not_replaced_for_ever():
    pool = Pool(repair="Replace")
    strayed = "a"

    for name in "vwxyz":
        pool.put(strayed, "h2")
        pool.wait(COOL_DOWN)
        for marked in pool.annotated(names.REMEDIATE):
            pool.remove(marked)
            pool.join(strayed := name)

    assert "repair has stopped" in pool.status(strayed)["message"]
