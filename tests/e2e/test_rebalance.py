"""`rebalance` spreads stacked VMs again, with the fewest migrations and only within its window."""

from datetime import UTC, datetime, timedelta

import pytest

from sandboxlib.kube import condition
from tests.e2e.support.builders import CLUSTER, HOST_KEY, machine_set, policy

pytestmark = [pytest.mark.long, pytest.mark.overlap(slow=True)]

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APART = {"vmAntiAffinity": {PREFERRED: [{"weight": 100, "vmAffinityTerm": {"topologyKey": HOST_KEY}}]}}


def balance(site):
    return [condition(placement, "Balanced") for placement in site.items("Placement")]


def told(site, text, count):
    site.eventually(
        f"{count} Placements to say {text!r}",
        lambda: sum(text in each.get("message", "") for each in balance(site)) == count,
    )


def window_from(start):
    return {"disruptionWindows": [{"schedule": f"0 {start.hour} * * *", "duration": "3h"}]}


def test_three_stacked_workers_that_prefer_to_be_apart_are_spread_once_the_window_is_open(new_site):
    site, now = new_site.with_cluster(drs="disabled"), datetime.now(UTC)
    later = now + timedelta(hours=12)
    site.apply(policy("workers", APART | {"rebalance": "Migrate"} | window_from(later)), machine_set("web", 3))
    site.running(3)
    anchor, *strays = site.hosts()

    for vm in strays:
        site.admin.force(vm, site.hosts()[anchor])
    told(site, f"the next disruption window opens at {later:%Y-%m-%dT%H}:00:00Z", 3)
    assert (len(set(site.hosts().values())), site.live_moves()) == (1, [])

    site.patch("PlacementPolicy", "workers", {"spec": window_from(now)})
    told(site, "the cool-down", 2)
    assert len(site.live_moves()) == 1

    site.patch("Cluster", CLUSTER, {"metadata": {"annotations": {"capv-affinity.io/repairs": None}}})
    site.eventually("VMs on three hosts", lambda: len(set(site.hosts().values())) == 3)
    site.eventually("all to be balanced", lambda: all(each["status"] == "True" for each in balance(site)))
    assert len(site.live_moves()) == 2
