"""The metrics of a patch night, which decide what raises an alert."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Objects
from capv_affinity.controller import metrics
from tests.unit.day_two.night import Night
from tests.unit.shell.test_metrics import scrape


@pytest.fixture
def night(monkeypatch):
    night = Night()
    monkeypatch.setattr(metrics, "now", lambda: night.now)
    return night


def figures(night):
    """Return the samples by name, and the Machines in maintenance by reason."""
    found = scrape(Objects.of(night.api.objects.values()), quorums=night.reconciler.quorums)
    reasons = {key[-1]: n for key, n in found.items() if key[0] == "machines_in_maintenance"}
    return {key[0]: n for key, n in found.items()}, reasons


def test_a_member_that_is_off_for_maintenance_is_told_from_one_that_has_failed(night):
    night.enter("h1 h2")
    night.wait(3600)
    found, reasons = figures(night)
    assert reasons == {"Evacuating": 1, "EvacuationWaiting": 1}
    assert (found["quorum_members_down"], found["quorum_members_shut_down"], found["machines_violating"]) == (1, 1, 0)
    assert found["oldest_evacuation_step_seconds"] == pytest.approx(3600, abs=60)

    night.stop("c")
    night.decide()
    found, _ = figures(night)
    assert (found["quorum_members_down"], found["quorum_members_shut_down"]) == (2, 1)


def test_a_blocked_drain_is_counted_until_the_maintenance_is_cancelled(night):
    night.nodes["a"].protected.add("db")
    night.enter("h1")
    assert figures(night)[1] == {"DrainBlocked": 1}

    night.leave("h1")
    found, reasons = figures(night)
    assert reasons == {}
    assert "oldest_evacuation_step_seconds" not in found


def test_a_running_machine_with_an_invalid_declaration_is_counted(night):
    assert figures(night)[0]["machines_invalid"] == 0

    night.patch(names.MACHINE, "a", {"metadata": {"annotations": {names.DECLARATION: "rebalance: [Migrate]"}}})
    night.settle()

    assert figures(night)[0]["machines_invalid"] == 1
