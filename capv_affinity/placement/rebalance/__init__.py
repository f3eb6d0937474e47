"""Restores the spreads and preferences of running VMs where `rebalance` asks for it.

`turns` decides whether and when a Machine is disrupted, `moves` decides which one and where it goes, and `drs` rules
out the moves that an automated DRS would be free to undo.
"""

from collections.abc import Mapping
from dataclasses import replace

from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.remediation import Remediation, RemediationContext
from capv_affinity.policy.disruption import Repair


def with_rebalancing(
    context: RemediationContext, repairs: Mapping[str, Remediation], maintenance: Mapping[str, Remediation]
) -> dict[str, Remediation]:
    """Return all remediations, by Machine key. Those of maintenance go first, and then those of repair."""
    planned = {**repairs, **maintenance}
    remediations = dict(planned)
    partitions: dict[int, list[MachineState]] = {}
    for state in context.states:
        if state.machine.effective_policy.disruption.rebalance is not Repair.NONE and context.is_certain(state):
            partitions.setdefault(id(context.peers_of(state)), []).append(state)
    if not partitions:
        return remediations
    from capv_affinity.placement.rebalance.turns import Turns  # Most runs of `plan` need not wait for this import.

    for asking in partitions.values():
        for state, ours in Turns(context, asking, planned).remediations():
            key = state.machine.key
            if (theirs := planned.get(key)) is None:
                remediations[key] = ours
            elif ours.is_being_rebalanced and key not in maintenance:
                remediations[key] = replace(ours, note=theirs.note)
            else:
                remediations[key] = replace(theirs, rebalancing=ours.rebalancing)
    return remediations
