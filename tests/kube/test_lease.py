"""Leader election on a real apiserver, with a clock that only the test moves."""

import threading

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Ref
from capv_affinity.controller.fence import DeposedError, Fence
from capv_affinity.kube import lease as lease_module
from capv_affinity.kube.lease import Lease
from sandboxlib.waiting import wait_for
from tests.builders import obj

DURATION = 30
TERM = 20


class Clock:
    now = 0.0


class Candidate:
    """Runs for the Lease on a thread, through a connection that the test can cut and watch."""

    def __init__(self, client, namespace):
        self.client, self.reads = client, 0
        self.connected, self.won, self.lost, self.stop = (threading.Event() for _ in range(4))
        self.connected.set()
        self.is_stalled = False
        self.create, self.patch = client.create, client.patch
        self.lease = Lease(self, namespace, DURATION)
        self.lease._pause = 0.02
        threading.Thread(target=self._run, daemon=True).start()

    def get(self, *arguments):
        self.is_stalled = not self.connected.is_set()
        self.connected.wait()
        found = self.client.get(*arguments)
        self.reads += 1
        return found

    def cut_off(self):
        self.connected.clear()
        wait_for("a request to hang", lambda: self.is_stalled, interval=0.01)

    def looks_again(self):
        reads = self.reads
        wait_for("two more looks at the Lease", lambda: self.reads > reads + 2 or self.won.is_set(), interval=0.01)

    def _run(self):
        if self.lease.acquire(self.stop, self.lost.set):
            self.won.set()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(lease_module, "_elapsed", lambda: clock.now)
    return clock


@pytest.fixture
def run(client, namespace, clock):
    candidates = []
    yield lambda: candidates.append(Candidate(client, namespace)) or candidates[-1]
    for candidate in candidates:
        candidate.stop.set()
        candidate.lease.resign(hand_over=False)
        candidate.connected.set()


@pytest.fixture
def leader(run):
    leader = run()
    assert leader.won.wait(60)
    return leader


def record(candidate):
    return candidate.client.get(candidate.lease.ref)["spec"]


def renews(leader):
    reads = leader.reads
    wait_for("a renewal", lambda: leader.reads > reads + 2, interval=0.01)


def test_of_many_that_start_together_one_leads(run):
    candidates = [run() for _ in range(5)]
    for candidate in candidates:
        candidate.looks_again()

    (winner,) = (candidate for candidate in candidates if candidate.lease.is_held())
    assert record(winner)["holderIdentity"] == winner.lease.identity


def test_a_leader_that_renews_stays_for_many_durations(leader, run, clock):
    standby = run()
    for _ in range(6):
        clock.now += TERM - 1
        renews(leader)
        standby.looks_again()

    assert (leader.lease.is_held(), standby.won.is_set()) == (True, False)


def test_a_leader_whose_requests_hang_stops_before_the_standby_starts(leader, run, clock):
    leader.cut_off()
    standby = run()
    standby.looks_again()

    clock.now = TERM
    assert not leader.lease.is_held()
    assert leader.lost.wait(60)
    clock.now = DURATION - 1
    standby.looks_again()
    assert not standby.won.is_set()

    clock.now = DURATION
    assert standby.won.wait(60)
    assert (record(standby)["holderIdentity"], record(standby)["leaseTransitions"]) == (standby.lease.identity, 1)


def test_a_term_that_has_ended_does_not_resume_and_its_holder_writes_nothing(leader, client, namespace, clock):
    leader.cut_off()
    before, fenced = record(leader), client.fenced(Fence(leader.lease.is_held).check)

    clock.now = TERM
    leader.connected.set()
    leader.lease._renewer.join()

    with pytest.raises(DeposedError):
        fenced.create(obj(names.API_VERSION, "Placement", "late", namespace=namespace))
    assert fenced.get(Ref(names.PLACEMENT, namespace, "late")) is None
    assert record(leader) == before


def test_a_lease_that_is_handed_over_is_taken_without_a_wait(leader, run):
    standby = run()
    standby.looks_again()

    leader.lease.resign(hand_over=True)

    assert standby.won.wait(60)
    assert (leader.lease.is_held(), leader.lost.wait(0.3)) == (False, False)


def test_a_leader_with_writes_under_way_lets_the_lease_run_out(leader, run):
    leader.lease.resign(hand_over=False)
    standby = run()
    standby.looks_again()

    assert not standby.won.is_set()


def test_a_leader_that_finds_another_holder_stops_at_once(leader, client):
    client.patch(leader.lease.ref, {"spec": {"holderIdentity": "another"}})

    assert leader.lost.wait(60)
    assert record(leader)["holderIdentity"] == "another"


def test_deleting_the_lease_does_not_make_two_leaders(leader, run, client):
    standby = run()
    standby.looks_again()
    leader.cut_off()

    client.delete(leader.lease.ref, {})
    standby.looks_again()
    leader.connected.set()
    renews(leader)

    assert (record(leader)["holderIdentity"], standby.won.is_set()) == (leader.lease.identity, False)
