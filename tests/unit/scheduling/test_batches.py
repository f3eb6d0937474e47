"""New VMs are decided together. Sizes are memory, under a ceiling of 1."""

from dataclasses import replace

from capv_affinity.scheduler import solver
from tests.scenario import Host
from tests.unit.scheduling.words import (
    DB,
    NO_OVERCOMMIT,
    RACK,
    Plan,
    apart,
    hosts,
    on,
    racks,
    replicas,
    sized,
    spread,
    together,
    vms,
)

X, Y = {"x": "1"}, {"y": "1"}


def of_sizes(*sizes):
    return [vm for name, size in zip("abcdefgh", sizes, strict=False) for vm in vms(name, NO_OVERCOMMIT, memory=size)]


def neighbours(plan):
    return sorted(" ".join(vm for vm, at in plan.hosts.items() if at == host) for host in plan.counts)


def test_tight():
    assert neighbours(Plan(sized(4, 4), of_sizes(2, 2, 4))) == ["a b", "c"]


def test_largest_first_fails_too():
    assert neighbours(Plan(sized(6, 6), of_sizes(3, 3, 2, 2, 2))) == ["a b", "c d e"]


def test_overlapping_groups():
    by_x, by_y = apart("host", X), apart("host", Y)

    plan = Plan(hosts(2), vms("a", by_x, labels=X), vms("b", by_y, labels=Y), vms("c", by_x, by_y, labels=X | Y))

    assert neighbours(plan) == ["a b", "c"]


def test_restricted():
    plan = Plan(sized(16, 4), vms("a", apart(), NO_OVERCOMMIT), vms("b", apart(), NO_OVERCOMMIT, memory=8))

    assert plan.hosts == {"a": "h2", "b": "h1"}


def test_affinity():
    zones = [replace(host, tags={"k8s-zone": zone}) for host, zone in zip(sized(8, 6, 6), "abb", strict=True)]

    assert Plan(zones, replicas(4, together("zone"), NO_OVERCOMMIT, memory=3)).counts == {"h2": 2, "h3": 2}


def test_a_follower_that_is_older_than_its_anchor_still_joins_it():
    plan = Plan(sized(8, 16), vms("web", together("host", DB)), vms("db", on("host In h1"), labels=DB))

    assert plan.hosts == {"db": "h1", "web": "h1"}


def test_a_spread_fills_its_domains_in_turn():
    plan = Plan(racks("aab"), replicas(6, spread(RACK)))

    assert (len(plan.hosts), plan.counts["h3"]) == (6, 3)


def test_a_new_vms_ceiling_binds_the_rest_of_the_batch():
    plan = Plan(sized(3), vms("a", NO_OVERCOMMIT), vms("b", on("host Exists")))

    assert plan.waiting == {
        "b": "0/1 hosts available: 1 lacks memory (capacity.memoryOvercommit of another new Machine)"
    }


def test_older_machines_come_first():
    assert set(Plan(hosts(2), vms("z y x", apart())).waiting) == {"x"}


def test_control_planes_come_before_older_machines():
    assert set(Plan(hosts(2), vms("a b", apart()), vms("c", apart(), control_plane=True)).waiting) == {"b"}


def test_more_machines_come_before_older_ones():
    assert set(Plan(sized(4), of_sizes(4, 2, 2)).waiting) == {"a"}


def test_a_large_misfit_is_proven_without_a_search(monkeypatch):
    monkeypatch.setattr(solver, "Budget", lambda steps, budget=solver.Budget: budget(0))

    plan = Plan(hosts(100), replicas(101, apart()))

    assert list(plan.waiting.values()) == [
        "0/100 hosts available: 100 run a peer (vmAntiAffinity on vmware.io/hostname)"
    ]


def test_a_spent_budget_is_not_called_a_misfit(monkeypatch):
    monkeypatch.setattr(solver, "Budget", lambda steps, budget=solver.Budget: budget(0))

    (reason,) = Plan(sized(4, 4), of_sizes(2, 2, 4)).waiting.values()

    assert reason.endswith("; the search budget was spent before every arrangement was tried")


def test_a_packing_too_large_to_search_whole_is_found_and_can_be_repeated():
    site = [Host(f"h{n:02}", memory=12) for n in range(12)]
    pools = [
        replicas(count, NO_OVERCOMMIT, pool=f"p{size}-", memory=size) for size, count in ((3, 12), (4, 12), (5, 12))
    ]

    plan = Plan(site, *pools)

    assert plan.waiting == {}
    assert Plan(site[::-1], *pools).output == plan.output
