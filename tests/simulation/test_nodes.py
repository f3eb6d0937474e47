"""SIMULATION_RUNS and SIMULATION_FIRST choose other seeds, as in test_promises.py."""

import os

import pytest

from capv_affinity.providers.nodes import provider
from capv_affinity.providers.nodes.search import Search
from capv_affinity.rules import wanted
from tests.simulation.nodes import Nodes
from tests.simulation.test_planted_faults import fails
from tests.simulation.test_promises import FIRST

SEEDS = range(FIRST, FIRST + int(os.environ.get("SIMULATION_RUNS", "8")))
MATCHES = Search._matches

# Each begins at a seed that is known to show the fault, which only saves time.
SABOTAGE = {
    "takes the last of several VMs": (1, Search, "_matches", lambda *arguments: MATCHES(*arguments)[-1:]),
    "ignores a management cluster": (4, provider, "governed_elsewhere", lambda *_: None),
    "takes another provider's rule for its own": (4, wanted, "is_written_by", lambda rule, _: rule.has_our_prefix),
    "sleeps through a change in vCenter": (0, provider.NodeProvider, "searches_vcenters", False),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_for_nodes_that_come_and_go(seed):
    Nodes(seed).run()


@pytest.mark.parametrize("fault", SABOTAGE)
def test_the_simulation_catches_a_controller_that(fault, monkeypatch):
    first, *patch = SABOTAGE[fault]
    monkeypatch.setattr(*patch)

    caught = next((seed for seed in range(first, first + 300) if fails(Nodes(seed))), None)

    assert caught is not None
    monkeypatch.undo()
    Nodes(caught).run()
