"""Which of the feasible hosts a VM takes."""

import pytest

from tests.scenario import Host
from tests.unit.scheduling.words import (
    DB,
    RACK,
    WEB,
    Plan,
    hosts,
    racks,
    rather_apart,
    rather_on,
    rather_together,
    replicas,
    sized,
    spread,
    vms,
)

ANYWHERE = {"computeClusters": ["*"]}


@pytest.mark.parametrize("wish", [rather_apart(), spread(whenUnsatisfiable="ScheduleAnyway")])
def test_seven_that_prefer_to_be_apart_land_3_2_2_however_large_one_host_is(wish):
    assert Plan(sized(512, 16, 16), replicas(7, wish)).counts == {"h1": 3, "h2": 2, "h3": 2}


CASES = {
    "a weight counts for each peer": (
        hosts(2),
        vms("a@h1 b@h1 c@h1", labels=WEB)
        + vms("d@h2", labels=DB)
        + vms("new", rather_together("host", WEB, weight=20), rather_together("host", DB, weight=50)),
        "h1",
    ),
    "the heavier of two wishes wins": (
        racks("ab"),
        vms("a@h2") + vms("new", rather_apart(weight=30), rather_on("rack In b", weight=31)),
        "h2",
    ),
    "a wish that two layers repeat counts once": (
        racks("ab"),
        vms("a@h1") + vms("new", rather_apart(weight=30), rather_on("rack In a", 20), rather_on("rack In a", 20)),
        "h2",
    ),
    "a placed VM's wish to be apart counts": (sized(512, 16), vms("a@h1", rather_apart()) + vms("new", ANYWHERE), "h2"),
    "and so does its wish for company": (sized(512, 16), vms("a@h2", rather_together()) + vms("new", ANYWHERE), "h2"),
    "an untagged host does not look like an empty rack": (
        racks("-a"),
        vms("a@h2 new", spread(RACK, whenUnsatisfiable="ScheduleAnyway")),
        "h2",
    ),
    "a tie goes to the template's compute cluster": (
        [Host("h1", "c2", memory=512), Host("h2")],
        vms("new", ANYWHERE),
        "h2",
    ),
    "then to the most free memory": (
        [Host("h1", memory=64, busy_memory=40), Host("h2", memory=32)],
        vms("new", ANYWHERE),
        "h2",
    ),
    "then to the first name": (hosts(3)[::-1], vms("new", ANYWHERE), "h1"),
}


@pytest.mark.parametrize(("site", "machines", "expected"), CASES.values(), ids=CASES)
def test_the_best_host(site, machines, expected):
    assert Plan(site, machines).hosts["new"] == expected


def test_a_preference_leaves_nobody_waiting_and_is_named_when_given_up():
    plan = Plan(
        racks("a"), vms("a@h1 new", rather_apart(weight=10), rather_on("rack In b", 20), rather_on("rack In a"))
    )

    assert plan.hosts["new"] == "h1"
    assert plan.rows["new"]["preferencesGivenUp"] == [
        "vmAntiAffinity on vmware.io/hostname (weight 10)",
        "hostAffinity on tag.vmware.io/rack (weight 20)",
    ]
