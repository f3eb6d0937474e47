"""The simulation's assertions can fail: with any one of these fixes taken out, some seed does."""

import pytest

from capv_affinity.controller.writer import Writer
from capv_affinity.inventory.model import NO_VOLUMES
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState, StoredDecision
from capv_affinity.model.refusals import Refusals
from capv_affinity.placement import candidates, evaluation, maintenance, returns, rule_edits, scheduling
from capv_affinity.placement.departures import find_departures
from capv_affinity.placement.places import Attachments
from capv_affinity.placement.relocation import Relocations
from capv_affinity.placement.remediation import Remediation
from capv_affinity.placement.rule_edits import RuleEdits
from capv_affinity.placement.scheduling import Decision
from capv_affinity.plan import planner
from capv_affinity.plan.existing_vms import locate
from capv_affinity.providers.capv import admission, gates, reader
from capv_affinity.providers.capv.machine_holds import CapvHolds
from capv_affinity.reconcile import dirty_tracker, isolation, machine_actions, observation
from capv_affinity.rules import together, wanted
from capv_affinity.scheduler.board import Board
from tests.simulation.all_terms import AllTerms
from tests.simulation.day_two import DayTwo
from tests.simulation.never_worse import NeverWorse
from tests.simulation.simulation import Simulation


def never_finds_the_cause(parts, error_with, error):
    return dict.fromkeys(parts, error)


MAY_BE_HELD_AGAIN, HOLD_STATUS = MachineState.may_be_held_again.fget, CapvHolds.status.func
HOLDS_ONLY_WHAT_EXISTS = property(lambda state: state.vm is not None and MAY_BE_HELD_AGAIN(state))
SEES_NO_FAILED_POWER_ON = property(lambda holds: HOLD_STATUS(holds)._replace(power_on_failure=""))


def evacuate_anywhere(inventory, *arguments):
    anywhere = next(iter(inventory.hosts.values()))
    departures = find_departures(inventory, *arguments).items()
    return {key: each if each.host else each._replace(unruled=each.unruled or anywhere) for key, each in departures}


def forgets_stored_hosts(*arguments):
    states, warnings = locate(*arguments)
    return [state if state.is_released else state.on(None) for state in states], warnings


def without_last_seen_host(*fields):
    return StoredDecision(*fields)._replace(last_seen_host="")


def keeps_rules_only_for_drs(edits, _, vm):
    return edits._drs_will_boot_it(vm)


def never(*_):
    return False


def with_the_fleet_of(fleet_seed):
    """For a fault that few fleets can show. The seed then varies only what happens to that fleet."""

    def simulation(seed):
        sim = AllTerms(fleet_seed)
        sim.rng.seed(seed)
        return sim

    return simulation


OVERLOOKS_A_TAKEN_HOST = Board, "would_refuse", never
SABOTAGE = {
    # Each has the kind of run, a seed, and then an owner, an attribute and its replacement for each thing to patch.
    # The search begins at a seed that is known to show the fault, which only saves time.
    "releases a clone where it landed": (Simulation, 0, Decision, "is_met_by", lambda *_: True),
    "lets CAPV drop the hold": (Simulation, 0, admission, "keep_holding", lambda *_: []),
    "boots before the rules": (Simulation, 21, RuleEdits, "_waiting_on", lambda *_: frozenset()),
    "trusts the policy cache": (Simulation, 8, Writer, "_holds", lambda *_: True),
    "leaves claims behind": (Simulation, 0, gates, "tidy_claims", lambda _: []),
    "plans without stored hosts": (Simulation, 8, planner, "locate", forgets_stored_hosts),
    "sleeps through changes": (DayTwo, 0, dirty_tracker, "changes_between", lambda *_: []),
    "shares with anybody": (DayTwo, 2, reader, "_is_outdated", lambda *_: True),
    "yields for ever": (DayTwo, 4, maintenance._Yielded, "_remediation", lambda *_: Remediation(out_of_rules=True)),
    "ignores hardware versions": (NeverWorse, 5, candidates, "can_run", lambda *_: True),
    "forgets refusals": (NeverWorse, 9, Refusals, "ruled_out", lambda *_: frozenset()),
    "leaves a refused power-on to CAPV": (NeverWorse, 5, CapvHolds, "status", SEES_NO_FAILED_POWER_ON),
    "never gives up a preference": (NeverWorse, 0, machine_actions, "may_give_up", lambda *_: False),
    "gives up a required term": (NeverWorse, 0, Machine, "has_only_preferences", True),
    "overlooks volumes": (NeverWorse, 47, scheduling, "_volumes_of", lambda _: NO_VOLUMES),
    "stops for one Cluster": (NeverWorse, 0, isolation, "_first_to_raise", never_finds_the_cause),
    "takes a displaced VM's spread for kept": (
        with_the_fleet_of(500),
        19,
        returns,
        "within_its_spreads",
        lambda *_: (),
    ),
    "lets a pin follow a displaced VM": (AllTerms, 89, rule_edits, "home_of", lambda *_: ""),
    "judges tied VMs one by one": (AllTerms, 46, Relocations, "_joint_plan", lambda *_: None),
    "waits for a peer that cannot move": (AllTerms, 94, evaluation, "_staying", lambda *_: set()),
    "deletes a broken affinity rule": (AllTerms, 117, together, "_still_wanted", lambda *_: ()),
    "judges a running VM by its names": (AllTerms, 1, Attachments, "of", lambda *_, **__: None),
    "lets CAPV clone a lost VM again": (AllTerms, 147, MachineState, "may_be_held_again", HOLDS_ONLY_WHAT_EXISTS),
    "lets two Machines decide for one VM": (AllTerms, 10, reader, "_in_conflict", lambda machines, _: machines),
    "keeps quiet about a denial": (AllTerms, 8, admission, "note", lambda *_: None),
    "forgets where a lost VM was": (with_the_fleet_of(129), 6, observation, "StoredDecision", without_last_seen_host),
    "fights an administrator's rule": (AllTerms, 122, wanted, "without_conflicts", lambda wanted, _: (wanted, {})),
    "yields with nowhere to go": (with_the_fleet_of(5), 6, maintenance, "find_departures", evacuate_anywhere),
    "boots where DRS has put a peer": (
        with_the_fleet_of(1722),
        45,
        *OVERLOOKS_A_TAKEN_HOST,
        RuleEdits,
        "_keeps_its_rules",
        keeps_rules_only_for_drs,
    ),
    "leaves a VM caught between its rules": (
        AllTerms,
        1102,
        *OVERLOOKS_A_TAKEN_HOST,
        CapvHolds,
        "status",
        SEES_NO_FAILED_POWER_ON,
    ),
}


@pytest.mark.parametrize("fault", SABOTAGE)
def test_the_simulation_catches_a_controller_that(fault, monkeypatch):
    simulation, first, *patches = SABOTAGE[fault]
    for start in range(0, len(patches), 3):
        monkeypatch.setattr(*patches[start : start + 3])

    caught = next((seed for seed in range(first, first + 300) if fails(simulation(seed))), None)

    assert caught is not None
    monkeypatch.undo()
    simulation(caught).run()  # so it was the planted fault that was caught


def fails(simulation):
    try:
        simulation.run()
    except AssertionError:
        return True
    return False
