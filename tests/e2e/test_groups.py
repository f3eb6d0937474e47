"""A group takes the narrowest domain that fits it whole. Each host here holds seven VMs."""

from collections import Counter

import pytest

from sandboxlib.inventory import host
from tests.e2e.support.builders import machine_set

pytestmark = pytest.mark.overlap(slow=True)

MICRONETS = {"lone": "m0-a", "one": "m1-a", "two": "m1-a", "three": "m1-b"}


def group_of(new_site, members, **fields):
    hosts = [host(name, memory="28Gi", tags={"mainnet": net[:2], "micronet": net}) for name, net in MICRONETS.items()]
    site = new_site.with_cluster(hosts, drs="disabled")
    group = {
        "minMember": members,
        "required": [{"topologyKey": "tag.vmware.io/mainnet"}],
        "preferred": [{"topologyKey": "tag.vmware.io/micronet"}],
    }
    site.apply(machine_set("training", members, {"group": group | fields, "capacity": {"memoryOvercommit": 1}}))
    return site


@pytest.mark.parametrize(
    ("members", "hosts"), [(10, {"one", "two"}), pytest.param(15, {"one", "two", "three"}, marks=pytest.mark.long)]
)
def test_a_group_uses_one_micronet_if_it_fits_and_else_the_mainnet(new_site, members, hosts):
    site = group_of(new_site, members)

    load = Counter(host.name for host in site.booted(members).values())

    assert load.keys() == hosts
    assert max(load.values()) <= 7


@pytest.mark.long
def test_twenty_two_wait_together_although_twenty_one_would_fit_and_report_their_timeout(new_site):
    site = group_of(new_site, 22, scheduleTimeoutSeconds=5)

    def all_timed_out():
        messages = [each.get("status", {}).get("message", "") for each in site.items("Placement")]
        return len(messages) == 22 and all("timed out" in message for message in messages)

    site.eventually("all 22 to time out", all_timed_out)

    assert site.vcenter.vms() == {}
