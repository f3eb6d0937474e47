"""When a VM may go: the quorum, and the turns that hosts take."""

from dataclasses import replace
from itertools import permutations

import pytest

from capv_affinity.api import names
from capv_affinity.inventory.model import HostState
from capv_affinity.model.evacuation import EvacuationRecord, Step
from capv_affinity.model.sessions import SessionId
from capv_affinity.providers.capv import capv_names
from tests import builders
from tests.builders import prefers_apart
from tests.unit.day_two.night import Night, shuts_down


@pytest.mark.parametrize("order", [*permutations(("h1", "h2", "h3"))][::2])
def test_all_hosts_entered_in_any_order_are_emptied_one_after_another(order):
    night, patched = Night(), []
    for host in order:
        night.enter(host)

    for _ in order:
        (host,) = night.in_maintenance()
        assert len(night.off()) == 1
        patched.append(host)
        night.leave(host)
        night.wait(60)

    assert (patched[0], sorted(patched)) == (order[0], sorted(order))
    assert (night.off(), night.traces()) == ([], set())


def test_a_second_host_says_what_it_waits_for():
    night = Night()

    night.enter("h1 h2")

    assert night.note("b") == (
        "EvacuationWaiting: h2 is entering maintenance, and the VM waits for its Cluster to finish with h1"
    )


def test_the_next_member_waits_for_the_settle_time_and_for_a_ready_machine():
    night = Night()
    night.enter("h1 h2")
    night.leave("h1")

    night.wait(50)
    assert night.off() == []
    night.report("a", Ready=False)
    night.wait(3600)
    assert (night.off(), night.traces()) == ([], set())
    assert night.note("b").endswith("waits for the quorum member a to be healthy")
    night.report("a", Ready=True)
    night.wait(5)
    assert night.off() == ["b"]


def test_a_member_that_fails_during_the_drain_stops_the_shutdown():
    night = Night()
    night.nodes["a"].protected.add("db")
    night.enter("h1")

    night.set_host("h3", HostState.DISCONNECTED)
    night.nodes["a"].protected.clear()
    night.wait(60)

    assert night.off() == []
    assert night.note("a").endswith("waits for the quorum member c to be healthy")


def test_the_host_of_an_unhealthy_member_goes_first():
    night = Night()
    night.report("b", Ready=False)

    night.enter("h1 h2")

    assert night.off() == ["b"]


@pytest.mark.parametrize("machines", ["a", "a b"])
def test_a_quorum_that_cannot_lose_a_member_blocks_the_host(machines):
    night = Night(machines)

    night.enter("h1")

    assert night.traces() == set()
    assert night.note("a").endswith(f"a quorum of {len(machines.split())} cannot lose a member")


def test_two_members_on_one_host_are_not_shut_down():
    night = Night(terms=prefers_apart())
    night.put("b", "h1")

    night.enter("h1")

    assert night.traces() == set()
    assert night.note("a").endswith("b of the same quorum would have to be down at the same time")


def test_a_member_waits_for_a_rollout_unless_that_waits_for_the_host():
    night = Night()
    night.report("a b c", UpToDate=False)

    night.enter("h1")
    assert night.note("a").endswith("waits for the rollout or scaling of the quorum to end")
    night.join("new")
    night.wait(5)

    assert night.why_waiting("new")
    assert night.off() == ["a"]


def test_of_two_drains_that_a_late_write_has_begun_the_later_is_undone():
    night = Night()
    night.nodes["b"].protected.add("db")
    night.enter("h2")
    night.enter("h1")

    night.annotate("a", names.EVACUATION, EvacuationRecord(Step.DRAINING, "h1", "h1", night.now).to_text())
    night.nodes["b"].protected.clear()
    night.wait(5)

    assert (night.off(), night.step_of("a")) == (["b"], None)


def two_clusters(*, share_a_login):
    night = Night()
    night.add(builders.cluster("other", identityRef={"kind": "Secret", "name": "theirs"}))
    if not share_a_login:
        night.session_of = lambda access: SessionId(access.server, int("theirs" in repr(access)))
    night.add_workers({"x1": "h1", "x2": "h2"}, shuts_down(), cluster="other")
    return night


@pytest.mark.parametrize("share_a_login", [True, False])
def test_clusters_that_share_hosts_agree_on_the_order(share_a_login):
    night = two_clusters(share_a_login=share_a_login)
    night.report("b", Ready=False)  # So prod can only begin with h2, while the other Cluster could begin with either.

    night.enter("h1 h2")

    assert night.off() in (["x1"], ["b", "x2"])


@pytest.mark.parametrize("share_a_login", [True, False])
def test_a_free_cluster_does_not_begin_a_host_that_a_busy_cluster_is_on(share_a_login):
    night = two_clusters(share_a_login=share_a_login)
    night.enter("h3")

    night.enter("h1")

    assert night.off() == ["c"]
    assert night.note("x1").endswith("waits for another Cluster on this host to finish with h3")


def test_the_last_valid_host_goes_to_a_vm_on_the_host_that_has_begun():
    night = Night(site=4, evacuation=["Migrate"])
    night.add_workers({"w": "h2"}, shuts_down())
    night.annotate("b", names.DO_NOT_DISRUPT, "true")
    night.enter("h2")
    night.enter("h1 h3")
    assert night.off() == ["w"]

    night.annotate("b", names.DO_NOT_DISRUPT, None)
    night.wait(60)

    assert night.in_maintenance() == ["h2"]


def test_a_migration_that_an_earlier_leader_has_started_keeps_the_turn():
    night = Night(site=4)
    night.add_workers({"w": "h4"}, {"evacuation": ["Migrate"]})
    night.vcenter.change_vm("w", busy=True)

    night.enter("h1 h4")

    assert night.traces() == set()
    assert night.note("a").endswith("waits for its Cluster to finish with h4")


def test_a_dead_workload_cluster_delays_no_other():
    night = two_clusters(share_a_login=True)
    night.silent.add("other")

    night.enter("h1")

    assert night.off() == ["a"]


def test_a_member_does_not_wait_for_a_rollout_whose_clone_fails():
    """With local disks, CAPV cannot clone while the host of the template's datastore is entering maintenance."""
    night = Night(surge="ShareWithOutgoing")
    night.report("a b c", UpToDate=False)
    night.enter("h1")
    night.add_machines("new", owner=night.owner, labels={names.CONTROL_PLANE: ""})
    night.settle(until=lambda: night.get(capv_names.VSPHERE_VM, "new"))
    night.settle(capv=False)
    assert night.note("a").endswith("waits for the quorum member new to be healthy")

    failed = {"type": "VirtualMachineProvisioned", "reason": "TaskFailed", "message": "no host is compatible"}
    night.patch(capv_names.VSPHERE_VM, "new", {"status": {"conditions": [failed]}})
    night.settle(capv=False)

    assert night.off() == ["a"]


@pytest.mark.parametrize("first", ["h1", "h2", "h3"])
def test_a_vm_that_has_yielded_goes_back_before_the_next_host_sends_another_there(first):
    night = Night(evacuation=["Migrate"], maintenance="Yield")
    home = night.hosts()
    night.enter(first)
    night.enter(" ".join({"h1", "h2", "h3"} - {first}))

    for _ in home:
        (emptied,) = night.in_maintenance()
        night.leave(emptied)

    assert (night.hosts(), night.traces()) == (home, set())


def test_a_host_of_the_same_name_in_another_datacenter_does_not_hold_a_turn():
    night = Night(evacuation=["Migrate"], maintenance="Yield")
    night.enter("h1")
    namesake = builders.host("far", state=HostState.MAINTENANCE)
    night.vcenter.hosts["far"] = replace(namesake, datacenter="other", path="/other/host/c1/h1")
    night.enter("h2")

    night.leave("h1")

    assert night.in_maintenance() == ["far", "h2"]


def test_a_migration_that_outlasts_a_cancelled_maintenance_holds_up_the_next_host():
    night = Night(site=4, evacuation=["Migrate"])
    night.vcenter.moving["a"] = "h4", frozenset({"shared"})

    night.enter("h2")

    assert night.migrations() == []


def test_a_worker_stays_up_while_the_member_on_its_host_waits_for_the_quorum():
    night = Night()
    night.add_workers({"w1": "h1"}, shuts_down())
    night.set_host("h3", HostState.DISCONNECTED)

    night.enter("h1")

    assert night.traces() == set()
    assert night.note("w1").endswith("waits for the quorum member c to be healthy")
