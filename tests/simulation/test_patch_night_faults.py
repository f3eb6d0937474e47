"""The promises of a patch night can fail: with any one of these guards taken out, some seed does."""

from types import SimpleNamespace
from typing import NamedTuple

import pytest

from capv_affinity.api import names
from capv_affinity.kube.workload import nodes
from capv_affinity.kube.workload.drain import Drain
from capv_affinity.placement.evacuation import gates, shutdown, ways
from capv_affinity.placement.evacuation.turns import Turns
from capv_affinity.providers.capv import automation, reader
from capv_affinity.providers.capv.automation import CapvAutomation
from capv_affinity.providers.capv.provider import CapvProvider
from tests.simulation.patch_night import controller
from tests.simulation.patch_night.night import PatchNight
from tests.simulation.patch_night.search import nights, plans


class Fault(NamedTuple):
    symptom: str
    """Some words of the promise that has to catch it."""
    is_promising: object
    first: int
    """The search begins at a seed that is known to show the fault, which only saves time."""
    patches: list


def returning(value):
    return lambda *_: value


async def uncordon_anyway(connection, name):
    return await nodes._set_cordon(connection, name, None, returning(True))


async def evict_nothing(*_):
    return [], []


def shuts_down(night):
    return any(pool.ways == ["Shutdown"] for pool in night.pools)


def has_a_control_plane_of(replicas):
    return lambda night: any(p.is_control_plane and p.replicas == replicas and p.ways for p in night.pools)


def loses_a_member(night):
    return has_a_control_plane_of(3)(night) and plans("freeze_peer")(night)


WITHOUT_SKIP_REMEDIATION = SimpleNamespace(**vars(names) | {"SKIP_REMEDIATION": "unread"})
FAULTS = {
    "has no quorum gate": Fault("goes down while", loses_a_member, 107, [(gates, "quorum_waits_for", returning(""))]),
    "shuts down a lone member": Fault(
        "takes the quorum",
        has_a_control_plane_of(1),
        11,
        [(gates, "quorum_waits_for", returning("")), (ways._Chooser, "_why_quorum_is_too_small", returning(""))],
    ),
    "takes no turns between hosts": Fault(
        "does not wait for",
        lambda night: shuts_down(night) and night.administrator.at_once > 1,
        22,
        [(Turns, "why_not_yet", returning("")), (Turns, "host_of", lambda _, state: state.host)],
    ),
    "does not pause CAPV": Fault(
        "CAPV would power",
        shuts_down,
        0,
        [(CapvAutomation, "pause", returning(None)), (CapvProvider, "is_paused_for_shutdown", returning(True))],
    ),
    "never unpauses CAPV": Fault("is not back", shuts_down, 0, [(CapvAutomation, "unpause", returning(None))]),
    "leaves the health check on": Fault(
        "a health check replaces", shuts_down, 7, [(automation, "names", WITHOUT_SKIP_REMEDIATION)]
    ),
    "lifts a foreign cordon": Fault(
        "somebody's cordon", plans("cordon"), 2, [(controller, "uncordon", uncordon_anyway)]
    ),
    "trusts a stale Ready": Fault(
        "before it has booted again", plans("cancel", "ShuttingDown"), 218, [(shutdown, "GUEST_PATIENCE", 0)]
    ),
    "does not wait for Pods": Fault(
        "is shut down under", plans("block_drain"), 16, [(Drain, "_evict_all", evict_nothing)]
    ),
    "ignores do-not-disrupt": Fault(
        "not to be disrupted", plans("forbid_disruption"), 15, [(reader, "is_not_to_be_disrupted", returning(False))]
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_patch_night_catches_a_controller_that(name, monkeypatch):
    fault = FAULTS[name]
    for patch in fault.patches:
        monkeypatch.setattr(*patch)

    failures = ((night.seed, failure_of(night)) for night in nights(fault.is_promising, fault.first))
    caught = next((seed for seed, failure in failures if fault.symptom in failure), None)

    assert caught is not None
    monkeypatch.undo()
    PatchNight(caught).run()  # so it was the planted fault that was caught


def failure_of(night):
    try:
        night.run()
    except AssertionError as error:
        return str(error)
    return ""
