"""Nodes that are no vSphere VMs count in their quorum, and govern nothing."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Objects
from capv_affinity.cli.nodes.fleet import Fleet
from capv_affinity.reports.audit import Scope, make_audit
from capv_affinity.reports.audit_json import to_json
from capv_affinity.reports.audit_table import render
from capv_affinity.reports.page.render import audit_page
from capv_affinity.reports.verdict import Severity, verdict
from capv_affinity.terminal.styler import Styler
from tests.builders import RACK, SERVER, apart
from tests.unit.nodes.cluster import METAL, NodeCluster, node, role


def with_masters(hosts, ready):
    """A VM on each of `hosts`, and a bare-metal master for each value in `ready`."""
    cluster = NodeCluster(worker="h1")
    for number, is_ready in enumerate(ready):
        cluster.add(node(f"metal-{number}", system_uuid=METAL, labels=role("master"), ready=is_ready))
    for number, host in enumerate(hosts):
        cluster.join(f"vm-{number}", host, labels=role("master"))
    cluster.settle()
    return cluster


def audit_of(cluster, *keys):
    objects, inventory = Objects.of(cluster.api.objects.values()), cluster.vcenter.read()
    found = cluster.provider.find_machines(objects, lambda _: inventory, observing=False)
    fleet = Fleet(objects, found.machines, found.left_alone, {SERVER: inventory})
    return make_audit(fleet.snapshots(), [], fleet.warnings(), Scope(keys, noun="Node"), fleet.left_alone)


@pytest.mark.parametrize(
    ("hosts", "ready", "at_risk", "headline"),
    [
        (["h1", "h2"], [True], False, "Every quorum survives the failure of any one host."),
        (["h1"], [True, True], False, "Every quorum survives the failure of any one host."),
        (["h1", "h1"], [True], True, "One host failure can end 1 of 1 quorum (local)."),
        (["h1", "h2"], [False], True, "One host failure can end 1 of 1 quorum (local)."),
        (["h1"], [False, False], True, "Lost already: 1 of 1 quorum (local)."),
        ([], [True] * 3, None, "No member of 1 of 1 quorum (local) was found in vCenter."),
    ],
)
def test_the_audit_and_the_metrics_count_them_by_their_readiness(hosts, ready, at_risk, headline):
    cluster = with_masters(hosts, ready)
    cluster.keep_readings()

    audit, (health,) = audit_of(cluster), cluster.reconciler.quorums.values()

    up, quorum = len(hosts) + sum(ready), to_json(audit)["pools"][0]["quorum"]
    assert (health.members, health.up, health.unknown, health.is_at_risk) == (3, up, 0, at_risk)
    assert (quorum["members"], quorum["up"]) == (3, up)
    assert (headline, Severity.OK if at_risk is False else Severity.CRITICAL) in verdict(audit)
    assert headline in render(audit, Styler())
    assert headline in audit_page(audit, 0, fail_on="", keys=(), is_planned=False)


def test_their_rack_is_unknown():
    cluster = with_masters(["h1"], [True, True])
    cluster.vcenter.change_host("h1", tags={"rack": ("r1",)})

    statements = verdict(audit_of(cluster, RACK), fail_on=RACK)

    assert ("The rack of some members is unknown in 1 of 1 quorum (local).", Severity.CRITICAL) in statements


@pytest.mark.parametrize(
    ("hosts", "warnings"), [(["h1", "h2"], []), (["h1", "h1"], ["if host h1 fails, which runs 2 of its 3 Nodes"])]
)
def test_the_warning_of_a_policy_counts_them(hosts, warnings):
    cluster = with_masters(hosts, [True])

    cluster.declare(apart(), role("master"))

    assert [text.partition("is lost ")[2] for text in cluster.policy_warnings() if "host h" in text] == warnings


def test_a_policy_that_selects_only_them_governs_none_of_their_peers():
    cluster = with_masters(["h1", "h2", "h3"], [True])

    cluster.declare(apart(), {"kubernetes.io/hostname": "metal-0"})
    cluster.keep_readings()

    assert (cluster.api.list(names.PLACEMENT)[0], cluster.rules()) == ([], [])
    assert cluster.policy_warnings() == ["not on vSphere, and left alone: Node metal-0"]
