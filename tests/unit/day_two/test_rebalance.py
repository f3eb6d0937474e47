"""`rebalance` is opt-in, makes the fewest moves, one at a time, and comes to rest."""

from collections import Counter

import pytest

from capv_affinity.api import names
from capv_affinity.inventory.model import Drs, HostState, Rule, RuleType
from capv_affinity.model.actions import Move
from capv_affinity.placement import scheduling
from capv_affinity.providers.capv import capv_names
from capv_affinity.reconcile.attempts import Error
from tests import builders
from tests.builders import PREFERRED, RACK, REQUIRED, host, policy, vm
from tests.unit.day_two.pool import DOWN, DRAINING, Pool
from tests.unit.day_two.stacked import (
    COOL_DOWN,
    MIGRATE,
    STACKED,
    annotate,
    balance,
    counts,
    health_check,
    log,
    prefers,
    racks,
    rest,
    spread,
    stacked,
)


@pytest.mark.parametrize("terms", [prefers(), spread(), spread(whenUnsatisfiable="ScheduleAnyway")])
@pytest.mark.parametrize("drs", ["disabled", "manual"])
def test_of_three_stacked_vms_two_move_with_the_cool_down_between(terms, drs):
    pool = stacked(terms=terms, drs=drs)

    assert counts(pool) == [2, 1]
    waiting = pool.vcenter.running_on("h1")[0]
    assert "rebalance waits: the cool-down after the last repair or move ends at 20" in balance(pool, waiting)
    assert pool.wake_at == pytest.approx(pool.now + 600, abs=1)

    rest(pool)
    assert (len(pool.migrations()), counts(pool)) == (2, [1, 1, 1])
    assert {pool.condition(name, "Balanced") for name in "abc"} == {("True", "Balanced")}


@pytest.mark.parametrize(
    "fields",
    [
        {"rebalance": None, "repair": "Migrate"},
        {"mode": "PlaceOnly"},
        {"trouble": lambda pool: pool.add(policy("other", {"mode": "PlaceOnly", "rebalance": "None"}))},
    ],
)
def test_nothing_moves_unless_it_is_asked_for_and_nobody_forbids_it(fields):
    pool = rest(stacked(**fields), 1)

    assert pool.hosts() == STACKED
    assert "rebalance" not in balance(pool, "a")


def test_a_term_that_only_places_is_no_reason_to_move():
    pool = stacked(terms={"repair": "None"}, trouble=lambda p: p.add(policy("p", prefers() | {"mode": "PlaceOnly"})))

    assert pool.hosts() == STACKED


def test_a_tie_or_an_emptier_host_is_no_reason_to_move_and_load_does_not_wake_the_cluster():
    pool = rest(Pool("a b c d", terms=prefers(), drs="disabled", rebalance="Migrate"), 1)
    ((crowded, _),) = Counter(pool.hosts().values()).most_common(1)

    pool.vcenter.vms["large"] = vm("large", crowded, memory_mib=60_000)

    assert (pool.decide(), pool.looked_at, pool.migrations()) == ([], set(), [])
    assert balance(pool, pool.vcenter.running_on(crowded)[0]).endswith("no other host would improve its pool")


def test_a_balanced_pool_costs_no_further_scheduling_problem(monkeypatch):
    def problems_built(**fields):
        pool, built = Pool(terms=prefers() | spread(), **fields), []
        original = scheduling.SchedulingProblem.__init__
        with monkeypatch.context() as patch:
            patch.setattr(scheduling.SchedulingProblem, "__init__", lambda *args: built.append(original(*args)))
            pool.restart()
            pool.decide()
        return len(built)

    assert problems_built(rebalance="Migrate") == problems_built() > 0


def test_preferred_affinity_and_preferred_hosts_are_restored():
    fast = {"weight": 50, "preference": {"matchExpressions": [{"key": RACK, "operator": "In", "values": ["r2"]}]}}
    terms = prefers("vmAffinity") | {"hostAffinity": {PREFERRED: [fast]}}
    pool = Pool("a b", site=racks("r1", "r1", "r2"), terms=terms, drs="disabled", rebalance="Migrate")

    pool.put("a", "h1")

    assert rest(pool, 2).migrations() == [("a", "h3")]


@pytest.mark.parametrize(
    ("trouble", "why"),
    [
        (lambda pool: pool.report("b c", Ready=False), "its peer b is not healthy"),
        (lambda pool: pool.report("a", Ready=False), "the Machine is not healthy"),
        (lambda pool: pool.report("c", UpToDate=False), "its pool is being scaled or rolled"),
        (lambda pool: pool.vcenter.set_state("h1", DRAINING), "h1, which runs a, is entering maintenance"),
        (lambda pool: [pool.vcenter.set_state(h, DOWN) for h in ("h2", "h3")], "the better hosts cannot take it"),
        (lambda pool: pool.add(policy("other", {"rebalance": "Replace"})), "Migrate and another rebalance: Replace"),
        (lambda pool: annotate(pool, "a b c", names.DO_NOT_DISRUPT, "true"), "capv-affinity.io/do-not-disrupt"),
        (lambda pool: [pool.vcenter.change_vm(name, busy=name == "c") for name in "abc"], "running on the VM of c"),
        (
            lambda pool: pool.patch(names.CLUSTER, "prod", {"metadata": {"annotations": {names.REPAIRS: "[1]"}}}),
            "cannot be read; remove it",
        ),
    ],
)
def test_it_waits_and_says_why(trouble, why):
    pool = stacked(trouble=trouble)

    assert pool.hosts() == STACKED
    assert why in balance(pool, "a")


def test_the_vms_that_may_move_do_so_around_those_that_may_not():
    pool = rest(stacked(trouble=lambda pool: annotate(pool, "c", names.DO_NOT_DISRUPT, "")))

    assert (sorted(name for name, _ in pool.migrations()), counts(pool)) == (["a", "b"], [1, 1, 1])


def test_a_repair_goes_first_and_both_share_the_cool_down():
    def a_violation(pool):
        needs = {"hostSelectorTerms": {"matchExpressions": {"key": "host", "operator": "In", "values": ["h3"]}}}
        pool.add_machines("db", {"repair": "Migrate", "hostAffinity": {REQUIRED: needs}})
        pool.settle()
        pool.report("db", Ready=True)
        for name in ("a", "b", "c", "db"):
            pool.vcenter.put(name, "h1")
        pool.declare(prefers() | {"rebalance": "Migrate"})

    pool = stacked(trouble=a_violation, rebalance="None")

    assert pool.migrations() == [("db", "h3")]
    assert "cool-down" in balance(pool, "a")
    assert counts(rest(pool)) == [2, 1, 1]


def test_it_stops_when_someone_keeps_undoing_it_and_leaves_the_last_attempt_to_repair():
    pool = stacked("a b", trouble=lambda pool: annotate(pool, "a", names.DO_NOT_DISRUPT, "true"))
    for _ in range(4):
        pool.put("b", "h1")
        pool.wait(COOL_DOWN)
    assert len(pool.migrations()) == 2
    assert "after 2 attempts in a day" in balance(pool, "b")

    pool.declare({"vmAntiAffinity": {REQUIRED: {"topologyKey": "host"}}, "repair": "Migrate"})
    assert len(pool.migrations()) == 3
    pool.put("b", "h1")
    pool.wait(COOL_DOWN)
    assert "repair has stopped after 3 attempts" in pool.status("b")["message"]


def test_the_log_has_only_the_keys_that_the_first_release_can_read():
    entries = log(rest(stacked()))

    assert [set(entry) for entry in entries] == [{"machine", "subject", "began", "ended"}] * 2
    assert all(isinstance(value, str) for entry in entries for value in entry.values())


def test_a_failed_migration_is_closed_with_its_error():
    pool = Pool(terms=prefers(), drs="disabled", rebalance="Migrate")
    pool.vcenter.put("a", "h2")
    pool.settle(until=lambda: any(isinstance(action, Move) for action in pool.decide()))

    pool.end(next(action for action in pool.decide() if isinstance(action, Move)), Error("vMotion is not licensed"))
    pool.settle()

    assert pool.migrations() == []
    assert "after a failure (" in balance(pool, "a")
    assert "vMotion is not licensed" in log(pool)[-1]["error"]


def test_a_host_that_refuses_the_vm_is_not_tried_again():
    pool = rest(stacked("a b", trouble=lambda pool: pool.vcenter.refusing["Move"].add("h2")), 2)

    assert sorted(pool.hosts().values()) == ["h1", "h3"]
    assert len(set(pool.vcenter.refused)) == len(pool.vcenter.refused) > 0


def test_a_vm_that_another_requires_beside_it_stays():
    def a_follower(pool):
        term = {"topologyKey": "host", "labelSelector": {"matchLabels": {"tier": "db"}}}
        pool.patch(names.MACHINE, "b", {"metadata": {"labels": {"tier": "db"}}})
        pool.add_machines("app", {"vmAffinity": {REQUIRED: term}})
        pool.settle()
        annotate(pool, "a", names.DO_NOT_DISRUPT, "true")
        pool.declare(prefers() | {"rebalance": "Migrate"})

    pool = stacked("a b", trouble=a_follower, rebalance="None")

    assert pool.hosts() == {"a": "h1", "b": "h1", "app": "h1"}
    assert "worse for other VMs" in balance(pool, "b")


@pytest.mark.parametrize("kind", ["required", "preferred"])
def test_a_group_is_spread_only_within_its_domain(kind):
    terms = prefers() | {"group": {kind: [{"topologyKey": RACK}]}}

    pool = rest(stacked(site=racks("r1", "r1", "r2"), terms=terms), 2)

    assert [to for _, to in pool.migrations()] == ["h2"]


def test_a_host_over_the_capacity_is_used_once_it_has_room():
    def full(pool):
        pool.vcenter.vms["large"] = vm("large", "h2", memory_mib=65_000)

    pool = stacked("a b", site=2, capacity={"memoryOvercommit": 1}, trouble=full)
    assert (pool.migrations(), pool.decide()) == ([], [])

    del pool.vcenter.vms["large"]
    pool.settle()
    assert counts(pool) == [1, 1]


def test_a_vm_that_seeks_one_that_avoids_it_does_not_chase_it_across_clusters():
    def about(tier):
        return {"labelSelector": {"matchLabels": {"tier": tier}}, "scope": "Namespace"}

    pool = Pool("", drs="disabled")
    pool.add(builders.cluster("test"))
    pool.add_machines("cat", prefers("vmAffinity", **about("mouse")) | MIGRATE, labels={"tier": "cat"})
    pool.add_machines("mouse", prefers(**about("cat")) | MIGRATE, labels={"tier": "mouse"}, cluster="test")
    pool.settle()
    pool.report("cat mouse", Ready=True)

    for together in (True, False):
        pool.vcenter.put("cat", "h1")
        pool.put("mouse", "h1" if together else "h2")
        assert rest(pool, 1).migrations() == []


def test_two_clusters_that_avoid_each_other_do_not_both_move():
    terms = prefers(labelSelector={"matchLabels": {"tier": "db"}}, scope="Namespace") | MIGRATE
    pool = Pool("", site=2, drs="disabled")
    pool.add(builders.cluster("test"))
    pool.add_machines("one", terms, labels={"tier": "db"})
    pool.add_machines("two", terms, labels={"tier": "db"}, cluster="test")
    pool.settle()
    pool.report("one two", Ready=True)

    pool.put("two", pool.hosts()["one"])

    assert (len(rest(pool, 2).migrations()), counts(pool)) == (1, [1, 1])


def test_under_automated_drs_a_rule_keeps_every_move():
    pool = rest(stacked(site=4, drs="fullyAutomated"))

    assert (len(pool.migrations()), counts(pool), pool.rules()) == (2, [1, 1, 1], [["a", "b", "c"]])


def test_under_automated_drs_it_stops_where_no_rule_could_keep_the_gain():
    pool = rest(stacked(drs="fullyAutomated"))
    assert counts(pool) == [2, 1]
    assert "leaves it to DRS" in balance(pool, pool.vcenter.running_on("h1")[0])

    for _ in range(30):
        pool.vcenter.balance()
        pool.wait(COOL_DOWN)
    assert len(pool.migrations()) == 1


def test_under_automated_drs_preferred_affinity_is_left_to_drs():
    pool = Pool("a b", terms=prefers("vmAffinity"), rebalance="Migrate")

    pool.put("a", "h3")

    assert pool.migrations() == []
    assert "leaves it to DRS" in balance(pool, "a")


@pytest.mark.parametrize("terms", [prefers(key=RACK), spread(RACK)])
def test_our_rule_follows_the_vm_to_its_new_rack(terms):
    pool = Pool("a b", site=racks("r1", "r1", "r2"), terms={"repair": "None"})
    pool.vcenter.put("a", "h1")
    pool.vcenter.put("b", "h2")
    pool.declare(terms)
    assert pool.rules() == [["a", "b"]]

    pool.declare(terms | MIGRATE)

    ((moved, to),) = rest(pool, 1).migrations()
    assert (to, pool.vcenter.drs_targets(moved)) == ("h3", ["h3"])


def test_it_waits_for_drs_to_bring_a_displaced_vm_back():
    pool = Pool("a b", site=racks("r1", "r1", "r2"), terms=spread(RACK), rebalance="Migrate")

    pool.put(pool.vcenter.running_on("h3")[0], "h2")

    assert pool.migrations() == []
    assert "DRS has yet to move" in balance(pool, "a")


def test_an_optional_rule_and_an_override_of_an_administrator_are_respected():
    def rules(pool):
        theirs = Rule("licensed", RuleType.VM_HOST, frozenset("bc"), frozenset({"h1", "h3"}), mandatory=False)
        pool.vcenter.set_rules("c1", [theirs])
        pool.override("a", Drs.MANUAL)

    pool = rest(stacked(drs="manual", trouble=rules))

    assert [(name != "a", to) for name, to in pool.migrations()] == [(True, "h3")]
    assert "DRS override" in balance(pool, "a")


def test_replace_marks_one_machine_and_its_replacement_gets_an_empty_host():
    pool = stacked(rebalance="Replace", trouble=health_check)
    (marked,) = rest(pool, 2).annotated(names.REMEDIATE)
    assert "marked for replacement" in balance(pool, marked)

    pool.remove(marked)
    pool.join("d")

    assert (pool.migrations(), counts(pool)) == ([], [2, 1])


def test_replace_marks_nothing_if_the_replacement_would_get_the_same_host():
    liked = {"weight": 100, "preference": {"matchExpressions": [{"key": "host", "operator": "In", "values": ["h1"]}]}}
    only_places = policy("liked", {"mode": "PlaceOnly", "hostAffinity": {PREFERRED: [liked]}})

    pool = stacked(
        terms=prefers(weight=10), rebalance="Replace", trouble=lambda p: (health_check(p), p.add(only_places))
    )

    assert pool.annotated(names.REMEDIATE) == []
    assert "a replacement would not get a better host" in balance(pool, "a")


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({}, "no MachineHealthCheck covers it"),
        ({"kind": "KubeadmControlPlane", "trouble": health_check}, "its quorum is too small"),
        ({"drs": "partiallyAutomated", "site": 2, "trouble": health_check}, "leaves it to DRS"),
    ],
)
def test_replace_marks_nothing_in_vain(fields, why):
    pool = stacked("a b", rebalance="Replace", **fields)

    assert pool.annotated(names.REMEDIATE) == []
    assert why in balance(pool, "a")


@pytest.mark.parametrize(
    "change",
    [
        lambda pool, marked: annotate(pool, marked, names.DO_NOT_DISRUPT, "true"),
        lambda pool, marked: pool.vcenter.put(marked, "h2"),
        lambda pool, marked: pool.vcenter.set_state("h1", HostState.ENTERING_MAINTENANCE),
        lambda pool, marked: [pool.vcenter.set_state(name, DOWN) for name in ("h2", "h3")],
        lambda pool, marked: pool.declare(prefers()),
    ],
)
def test_a_mark_is_withdrawn_when_it_is_no_longer_wanted(change):
    pool = stacked("a b", rebalance="Replace", trouble=health_check)
    (marked,) = pool.annotated(names.REMEDIATE)

    change(pool, marked)
    pool.settle()

    assert pool.annotated(names.REMEDIATE) == []


def test_replace_restores_a_spread_over_failure_domains_which_no_migration_could():
    site = [host("h1", "c1"), host("h2", "c2")]
    pool = Pool("", site=site, drs="disabled", terms=spread("zone") | {"rebalance": "Replace"})
    pool.patch(capv_names.VSPHERE_CLUSTER, "prod", {"spec": {"failureDomainSelector": {}}})
    pool.add(builders.zone("c1", "c1"), builders.zone("c2", "c2"))
    pool.patch(pool.kind, "pool", {"spec": {"replicas": 2}})
    health_check(pool)
    pool.set_host("h2", DOWN)
    pool.join("a")
    pool.join("b")
    pool.settle()
    assert pool.annotated(names.REMEDIATE) == []

    pool.set_host("h2")
    (marked,) = pool.annotated(names.REMEDIATE)
    pool.remove(marked)
    pool.join("c")

    assert sorted(rest(pool, 1).hosts().values()) == ["h1", "h2"]
    assert pool.annotated(names.REMEDIATE) == []
