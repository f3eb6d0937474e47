"""A management cluster's controller and one for Nodes, on the same VMs."""

from dataclasses import replace

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import annotations_of
from capv_affinity.model.actions import EditRules, Write
from capv_affinity.rules.naming import mark_of
from capv_affinity.rules.removal import sort_out
from tests.builders import SERVER, apart, prefers_apart, together
from tests.unit.day_two.pool import Pool
from tests.unit.nodes.cluster import NodeCluster, node

NOTHING = {"mode": "Observe"} | prefers_apart()
MIGRATE = apart() | {"repair": "Migrate"}


def provisioned(pool):
    """The model of CAPV writes no provider ID."""
    for name in pool.vcenter.vms:
        pool.patch(names.MACHINE, name, {"spec": {"providerID": f"vsphere://bios-{name}"}})
    pool.settle()
    return pool


class Both:
    """The Machines a and b declare nothing to act on at first. Their Nodes are in a workload cluster."""

    def __init__(self, a="h1", b="h2"):
        self.management, self.workload = provisioned(Pool("a b", drs="manual", terms=NOTHING)), NodeCluster()
        self.vcenter = self.workload.vcenter = self.workload.sites[SERVER] = self.management.vcenter
        for name, host in (("a", a), ("b", b)):
            self.vcenter.put(name, host)
            self.workload.add(node(name, system_uuid=""))

    def copy_to_nodes(self):
        """As Cluster API does."""
        for name in "ab":
            value = annotations_of(self.management.get(names.MACHINE, name)).get(names.MAY_MOVE)
            self.workload.patch(names.NODE, name, {"metadata": {"annotations": {names.MAY_MOVE: value}}})

    def settle(self):
        for _ in range(3):
            self.management.settle()
            self.copy_to_nodes()
            self.workload.settle()
        assert (self.management.settle(), self.workload.settle()) == ([], [])
        for side, mark in ((self.management, ""), (self.workload, "nodes")):
            edits = (action for action in side.actions if isinstance(action, EditRules))
            assert {mark_of(change.old or change.new) for edit in edits for change in edit.changes} <= {mark}

    def marks(self):
        return sorted(mark_of(rule) for rule in self.vcenter.rules("c1").values())


@pytest.mark.parametrize("first", ["management", "workload"])
def test_the_nodes_side_stands_back_whichever_came_first(first):
    both = Both()
    for side in sorted(("management", "workload"), key=lambda side: side != first):
        getattr(both, side).declare(apart())
        both.settle()
        assert len(both.marks()) == 1

    (rule,) = both.vcenter.rules("c1")
    assert both.marks() == [""]
    assert both.workload.verdict("a") == ("h1", "GovernedElsewhere")
    assert f"(see its DRS rule {rule})" in both.workload.status("a")["message"]
    assert both.workload.policy_warnings() == [both.workload.status("a")["message"]]
    assert both.management.condition("a", "Compliant") == ("True", "Compliant")


def test_the_nodes_side_takes_over_when_the_management_cluster_lets_go():
    both = Both()
    both.management.declare(MIGRATE)
    both.workload.declare(MIGRATE)
    both.settle()

    both.management.declare(NOTHING)
    both.settle()

    assert (both.marks(), both.workload.verdict("a")) == (["nodes"], ("h1", "Compliant"))


def test_contradicting_terms_end_with_the_management_clusters_rule_alone():
    both = Both("h1", "h1")
    both.workload.declare(together())
    both.vcenter.put("b", "h2")

    both.management.declare(apart())
    both.settle()

    assert (both.marks(), both.management.condition("a", "Compliant")) == ([""], ("True", "Compliant"))
    assert both.workload.condition("a", "Compliant") == ("False", "GovernedElsewhere")


def test_only_the_management_cluster_repairs_a_stacked_pool_that_has_no_rule():
    both = Both("h1", "h1")
    both.management.report("a b", Ready=False)
    both.management.declare(MIGRATE)
    both.copy_to_nodes()

    both.workload.declare(MIGRATE)

    assert (both.marks(), both.workload.migrations()) == ([], [])
    assert f"the annotation {names.MAY_MOVE} of Node a" in both.workload.status("b")["message"]
    both.management.report("a b", Ready=True)
    both.settle()
    assert (both.marks(), len(both.management.migrations()), both.workload.migrations()) == ([""], 1, [])


def test_a_machine_that_asks_for_no_moves_is_never_written():
    pool = provisioned(Pool())

    assert not [action for action in pool.actions if isinstance(action, Write) and action.ref.kind == names.MACHINE]


@pytest.mark.parametrize(
    "asks", [{"repair": "Replace"}, {"rebalance": "Migrate"}, {"maintenance": "Yield"}, {"evacuation": ["Migrate"]}]
)
@pytest.mark.parametrize("ending", ["opt out", "observe"])
def test_the_annotation_goes_when_the_management_cluster_stops_acting(asks, ending):
    pool = provisioned(Pool(**asks))
    assert pool.annotated(names.MAY_MOVE) == ["a", "b", "c"]

    if ending == "observe":
        pool.restart(observing=True)
    else:
        pool.patch(names.NAMESPACE, "default", {"metadata": {"labels": {names.IGNORE: ""}}})
    pool.settle()

    assert pool.annotated(names.MAY_MOVE) == []


def test_a_release_removes_only_the_rules_of_its_own_side():
    both = Both()
    both.workload.declare(apart())
    (of_nodes,) = both.vcenter.rules("c1").values()
    rules = [of_nodes, replace(of_nodes, name="capv-affinity-prod-pool-12345678-0")]

    assert sort_out(rules, {"a", "b"}, void=True) == (rules[1:], [])
    assert sort_out(rules, {"a", "b"}, void=True, mark="nodes") == (rules[:1], [])
