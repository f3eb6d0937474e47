"""The order in which the controller meets Machines that are created together.

It decides for those that it steers while the others have no VM yet, so these never take a host from one. CAPV then
puts the others where it likes. Once they run they count as peers, which may free a Machine that has to be with
one.
"""

from collections.abc import Sequence
from dataclasses import replace

from capv_affinity.api.objects import Objects
from capv_affinity.inventory.model import Inventory
from capv_affinity.translate.site import Entry, Schedule, schedule


def schedule_in_rounds(
    inventory: Inventory, objects: Objects, placed: Sequence[Entry], pending: Sequence[Entry]
) -> Schedule:
    steered = [entry for entry in pending if entry.machine.steered]
    others = [entry for entry in pending if not entry.machine.steered]
    if not steered or not others:
        return schedule(inventory, objects, placed, pending)

    result = schedule(inventory, objects, placed, steered)
    result = _add(result, schedule(inventory, objects, [*placed, *decided(steered, result)], others), others)
    followers = [e for e in steered if e.machine.key in result.obstacles and e.machine.constraints.together]
    if not followers:
        return result
    # A decision to move disks is made again, on the same host, so that the space stays taken.
    moving = {key for key, decision in result.decisions.items() if decision.datastore}
    settled = [entry for entry in decided(pending, result) if entry.machine.key not in moving]
    again = [entry for entry in decided(pending, result) if entry.machine.key in moving]
    return _add(result, schedule(inventory, objects, [*placed, *settled], [*again, *followers]), [*again, *followers])


def decided(entries: Sequence[Entry], result: Schedule) -> list[Entry]:
    return [
        entry._replace(host=result.hosts[key], shares_with=result.shares.get(key, ""))
        for entry in entries
        if (key := entry.machine.key) in result.hosts
    ]


def _add(earlier: Schedule, later: Schedule, entries: Sequence[Entry]) -> Schedule:
    """`later` speaks for `entries` only: a likely host is no ground to call another Machine's choice a violation."""
    keys = {entry.machine.key for entry in entries}
    return replace(
        later,
        decisions={key: value for key, value in earlier.decisions.items() if key not in keys} | later.decisions,
        obstacles={key: value for key, value in earlier.obstacles.items() if key not in keys} | later.obstacles,
        shares=earlier.shares | {key: value for key, value in later.shares.items() if key in keys},
        violations=earlier.violations,
        given_up=earlier.given_up | {key: value for key, value in later.given_up.items() if key in keys},
        eligible=earlier.eligible | {key: value for key, value in later.eligible.items() if key in keys},
    )
