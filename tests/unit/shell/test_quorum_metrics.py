"""The metrics of quorums. The bench asserts that a step which skips Clusters at rest reports the same."""

from unittest.mock import Mock

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Objects
from capv_affinity.controller.loop import Controller, Settings
from capv_affinity.inventory.model import HostState
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.reconcile import step
from tests.builders import cluster, hosts, obj
from tests.unit.bench import Bench
from tests.unit.day_two.pool import KUBEADM
from tests.unit.shell.test_metrics import scrape

CONTROL_PLANE = {names.CONTROL_PLANE: ""}
SAFE = {"survives_host_failure": 1, "at_risk": 0}
AT_RISK = {"survives_host_failure": 0, "at_risk": 1}
TOO_SMALL = {"survives_host_failure": 0, "at_risk": 0}


class Fleet(Bench):
    """A control plane of three that nothing governs, with a on h1, b on h2 and c on h3. h4 is empty."""

    def __init__(self):
        super().__init__(hosts(4))
        self.owner = self.add(obj(KUBEADM, "KubeadmControlPlane", "cp", {"replicas": 3}))
        self.boot({"a": "h1", "b": "h2", "c": "h3"}, owner=self.owner, labels=CONTROL_PLANE)

    def boot(self, where, **fields):
        self.add_machines(" ".join(where), **fields)
        self.settle()
        for vm, host in where.items():
            self.vcenter.put(vm, host)
        self.settle()

    def quorum(self, name="controlPlane", cluster="prod"):
        """Run a step, and return one quorum's samples."""
        self.decide()
        found = scrape(Objects({}), quorums=self.reconciler.quorums)
        return {key[0].removeprefix("quorum_"): n for key, n in found.items() if key[1:] == (cluster, "default", name)}


def counts(up=0, down=0, unknown=0, desired=3):
    members = {"members_up": up, "members_down": down, "members_unknown": unknown, "members_shut_down": 0}
    return members | {"members": up + down + unknown, "members_desired": desired}


@pytest.fixture
def fleet():
    return Fleet()


def test_a_cluster_that_is_ungoverned_and_at_rest_is_reported_without_being_read(fleet):
    assert fleet.quorum() == counts(up=3) | SAFE
    assert (fleet.looked_at, fleet.api.list(names.PLACEMENT)[0]) == (set(), [])


def fail(fleet, *hosts):
    for host in hosts:
        fleet.vcenter.set_state(host, HostState.DISCONNECTED)


CHANGES = {
    "a dead host": (lambda fleet: fail(fleet, "h1"), counts(up=2, down=1) | AT_RISK),
    "two dead hosts": (lambda fleet: fail(fleet, "h1", "h2"), counts(up=1, down=2) | AT_RISK),
    "a dead host without a member": (lambda fleet: fail(fleet, "h4"), counts(up=3) | SAFE),
    "a VM that is off": (lambda fleet: fleet.vcenter.change_vm("a", powered_on=False), counts(up=2, down=1) | AT_RISK),
    "two members on one host": (lambda fleet: fleet.vcenter.put("a", "h2"), counts(up=3) | AT_RISK),
    "a host that enters maintenance": (
        lambda fleet: fleet.vcenter.set_state("h1", HostState.ENTERING_MAINTENANCE),
        counts(up=3) | SAFE,
    ),
    "more replicas": (
        lambda fleet: fleet.patch(names.Kind.of(KUBEADM, "KubeadmControlPlane"), "cp", {"spec": {"replicas": 5}}),
        counts(up=3, desired=5) | SAFE,
    ),
    "a VM that is gone": (lambda fleet: fleet.vcenter.destroy("a"), counts(up=2, unknown=1)),
    "a VM that is gone, and a dead host": (
        lambda fleet: (fleet.vcenter.destroy("a"), fail(fleet, "h2")),
        counts(up=1, down=1, unknown=1) | AT_RISK,
    ),
    "an unreadable vCenter": (lambda fleet: setattr(fleet.vcenter, "is_up", False), counts(unknown=3)),
    "unreadable Machines": (lambda fleet: fleet.unreadable.update({names.MACHINE: "forbidden"}), counts(unknown=3)),
}


@pytest.mark.parametrize("what", CHANGES)
def test_the_next_step_shows_a_change_and_gives_no_verdict_that_it_cannot_know(fleet, what):
    change, expected = CHANGES[what]

    change(fleet)

    assert fleet.quorum() == expected


def test_a_rollout_raises_no_alarm_at_any_step(fleet):
    seen = []

    def watch():
        seen.append(fleet.quorum())

    fleet.add_machines("d", owner=fleet.owner, labels=CONTROL_PLANE)
    fleet.settle(until=lambda: watch() or "d" in fleet.vcenter.vms)
    fleet.vcenter.put("d", "h4")
    fleet.settle(until=lambda: watch() or fleet.vcenter.vms["d"].powered_on)
    fleet.delete(names.MACHINE, "a")
    fleet.vcenter.change_vm("a", powered_on=False)
    fleet.settle(until=lambda: watch() or fleet.get(names.MACHINE, "a") is None)

    assert {each["members"] for each in seen} == {3, 4}
    assert all(each == counts(up=each["members"]) | SAFE for each in seen)


def test_a_deletion_that_hangs_on_a_dead_host_leaves_a_quorum_that_survives_no_failure(fleet):
    fail(fleet, "h1")

    fleet.delete(names.MACHINE, "a")

    assert fleet.quorum() == counts(up=2) | TOO_SMALL


def test_external_etcd_and_another_cluster_have_their_own_quorums_and_workers_have_none(fleet):
    fleet.add(cluster("test"))
    fleet.boot({"e1": "h4", "e2": "h4"}, labels={names.ETCD_CLUSTER: "etcd"})
    fleet.boot({"x": "h4"}, cluster="test", labels=CONTROL_PLANE)
    fleet.boot({"worker": "h4"})

    assert fleet.quorum() == counts(up=3) | SAFE
    assert fleet.quorum("etcd") == counts(up=2, desired=2) | AT_RISK
    assert fleet.quorum(cluster="test") == counts(up=1, desired=1) | TOO_SMALL
    assert len(fleet.reconciler.quorums) == 3


def test_the_series_end_with_the_machines(fleet):
    for name in "abc":
        fleet.delete(names.MACHINE, name)

    assert fleet.quorum() == {}


def test_the_series_end_when_the_namespace_opts_out(fleet):
    fleet.patch(names.NAMESPACE, "default", {"metadata": {"labels": {names.IGNORE: ""}}})

    assert fleet.quorum() == {}


def test_a_cluster_that_raises_an_exception_is_unknown_and_the_others_are_not(fleet, monkeypatch):
    fleet.add(cluster("test"))
    fleet.boot({"x": "h4"}, cluster="test", labels=CONTROL_PLANE)
    advance, fleet.expects_errors = step.advance, True
    monkeypatch.setattr(step, "advance", lambda state, *more: advance(state, *more) if state.vm.id == "x" else 1 / 0)

    fail(fleet, "h1")

    assert fleet.quorum() == counts(unknown=3)
    assert fleet.quorum(cluster="test") == counts(up=1, desired=1) | TOO_SMALL


def test_a_step_that_fails_leaves_no_old_verdict(fleet):
    controller = Controller(Mock(), Settings(CAPV, Mock(), 15))
    controller._reconciler, controller._step = fleet.reconciler, Mock(side_effect=KeyError("a bug"))
    controller.stop()

    controller._take_turn()

    (health,) = fleet.reconciler.quorums.values()
    assert (health.unknown, health.is_at_risk, health.survives_host_failure) == (3, None, None)
