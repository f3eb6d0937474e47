"""Undoes the evacuations in a namespace that has opted out. Its Machines are no longer evaluated."""

from collections.abc import Hashable, Mapping

from capv_affinity.model.actions import Action, Answer, InFlight, NodeCall
from capv_affinity.model.evacuation import Automation
from capv_affinity.model.nodes import NodeTask


def undo(automation: Automation, answers: Mapping[Hashable, Answer], in_flight: InFlight) -> Action:
    """Return the next action. The record goes last, so that a later leader still finds the cordon."""
    if write := automation.unpause():
        return write
    if automation.node and automation.may_have_cordoned:
        call = NodeCall(automation.node, NodeTask.UNCORDON)
        answer = answers.get(call.key)
        if answer is None or answer.action != call or call.key in in_flight:
            return call
    return automation.store("its namespace has opted out", None)
