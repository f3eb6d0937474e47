"""A pool that is placed as a whole. Each host holds seven of its VMs."""

import pytest

from tests.scenario import Host
from tests.unit.scheduling.words import NO_OVERCOMMIT, Plan, apart, group, replicas, sized, vms

MAINNET, MICRONET = "tag.vmware.io/mainnet", "tag.vmware.io/micronet"
NETS = [
    Host(name, memory=14, tags={"mainnet": mainnet, "micronet": micronet})
    for name, mainnet, micronet in (("h0", "y", "y1"), ("h1", "x", "x1"), ("h2", "x", "x2"), ("h3", "x", "x2"))
]


def gang(size, *layers, min_member=None):
    return replicas(size, group(min_member or size, [MAINNET], [MICRONET]), *layers)


@pytest.mark.parametrize("layers", [(), (NO_OVERCOMMIT,)], ids=["no ceiling", "a ceiling"])
@pytest.mark.parametrize(("size", "used"), [(10, {"h2", "h3"}), (15, {"h1", "h2", "h3"}), (22, set())])
def test_a_group_takes_the_narrowest_domain_that_fits_it_whole(size, used, layers):
    plan = Plan(NETS, gang(size, *layers))

    assert (plan.counts.keys(), len(plan.waiting)) == (used, 0 if used else size)


def test_a_group_that_waits_says_how_many_fit_and_is_sure():
    (reason,) = set(Plan(NETS, gang(22)).waiting.values())

    assert reason.startswith("the group waits for 22 Machines (group.minMember): only 21 fit together")
    assert "budget" not in reason


def test_of_two_groups_that_do_not_both_fit_the_older_starts_and_the_other_is_sure_to_wait():
    pools = (replicas(15, group(15, [MAINNET]), pool=pool) for pool in ("old", "new"))

    plan = Plan(NETS, *pools)

    assert sorted(plan.waiting) == [f"new{n:02}" for n in range(15)]
    assert "budget" not in plan.waiting["new00"]


def test_a_group_waits_for_members_that_do_not_exist_yet():
    assert set(Plan(NETS, gang(2, min_member=3)).waiting.values()) == {
        "the group waits for 3 Machines (group.minMember): only 2 exist"
    }


def test_past_min_member_the_rest_join_singly():
    assert len(Plan(NETS, gang(22, NO_OVERCOMMIT, min_member=15)).hosts) == 21


def test_only_the_members_that_start_a_group_must_not_overcommit():
    assert len(Plan(NETS, gang(22, min_member=15)).hosts) == 22


def test_a_ceiling_lets_a_group_start_overcommitted():
    assert len(Plan(NETS, gang(22, {"capacity": {"memoryOvercommit": 1.5}})).hosts) == 22


def test_a_group_is_not_squeezed_onto_a_small_host_to_let_another_vm_in():
    rival = vms("rival", apart("host", {}), NO_OVERCOMMIT, pool="other", memory=4)

    assert Plan(sized(4, 2), vms("a b", group(2)), rival).hosts == {"a": "h1", "b": "h1"}


def test_placed_members_pin_the_domain():
    plan = Plan(NETS, vms("old@h0", group(1, [MAINNET])), replicas(7, group(1, [MAINNET]), NO_OVERCOMMIT))

    assert plan.counts == {"h0": 7}
    assert "outside the group's mainnet" in plan.waiting["workers06"]


def test_a_later_member_joins_the_narrow_domain_although_other_hosts_are_emptier():
    assert Plan(NETS, vms("a@h1 b@h1 new", group(1, [MAINNET], [MICRONET]))).counts == {"h1": 3}
