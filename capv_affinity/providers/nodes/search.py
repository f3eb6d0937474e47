"""Searches every vCenter for the VM of each Node. It never chooses between VMs that fit equally well.

A vCenter that cannot be read may have the VM, or a second one that fits. So while one is unreadable, no Node counts as
missing, and a VM in another vCenter is accepted only if the Node's Placement shows that it was found there before. If
nothing is going to be changed, a VM with the Node's UUID is accepted too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import Unknown
from capv_affinity.inventory.model import Inventory, Vm
from capv_affinity.model.sessions import Access
from capv_affinity.providers.nodes.clues import Clue, Clues, index_of
from capv_affinity.terminal.words import some_of


class Wanted(NamedTuple):
    clues: Clues
    is_ready: bool
    last_server: str
    """The vCenter in which the Node's VM was found before, if its Placement says."""


class Match(NamedTuple):
    access: Access
    vm: Vm

    def __str__(self) -> str:
        return f"{self.access.server}{self.vm.path}"


class Result(NamedTuple):
    """A Node's VM is its only match if there is no problem."""

    matches: Sequence[Match] = ()
    clue: Clue | None = None
    problem: Condition | None = None
    not_a_vm: str = ""
    """Why the Node is taken for something else than a vSphere VM, if it is."""


class Search:
    def __init__(self, inventories: Mapping[Access, Inventory], unread: Sequence[Unknown], *, observing: bool) -> None:
        self._indexes = {access: index_of(inventory) for access, inventory in inventories.items()}
        self._observing = observing
        # A first reading that is under way ends soon, so wait for it, whatever else has failed.
        self._unread = max(unread, key=lambda each: each.pending, default=None)

    def for_all(self, nodes: Sequence[Wanted]) -> list[Result]:
        results = [self._for_one(node) for node in nodes]
        claims = defaultdict(list)
        for position, result in enumerate(results):
            if result.matches and not result.problem:
                claims[result.matches[0].access, result.matches[0].vm.id].append(position)
        for rivals in (rivals for rivals in claims.values() if len(rivals) > 1):
            who = some_of([nodes[position].clues.name for position in rivals], 4)
            message = f"the Nodes {who} all lead to the VM {results[rivals[0]].matches[0]}; delete any that is stale"
            by_uuid = [position for position in rivals if not is_name(results[position].clue)]
            for position in rivals:
                if by_uuid != [position]:
                    results[position] = results[position]._replace(problem=Condition(Reason.VM_AMBIGUOUS, message))
        return results

    def _for_one(self, node: Wanted) -> Result:
        clues, unread = node.clues, self._unread
        if clues.names_another_cloud:
            return Result(not_a_vm=f"its providerID is of {clues.scheme}")
        if unread and unread.pending:
            return Result(problem=Condition.unknown(Reason.VCENTER_UNAVAILABLE, unread))
        for clue in clues.in_order():
            if matches := self._matches(clue, node):
                return Result(matches, clue, self._doubt_about(matches, clue, node))
        if unread:
            return Result(problem=Condition.unknown(Reason.VCENTER_UNAVAILABLE, unread))
        if not clues.says_vsphere and not node.last_server and (clues.system_uuid or clues.provider_id):
            return Result(not_a_vm="no VM fits it, and neither its providerID nor its systemUUID is vSphere's")
        servers = some_of([access.server for access in self._indexes], 4)
        tried = " or ".join(map(str, clues.in_order())) or f"providerID {clues.provider_id[:253]}"
        message = f"no VM in vCenter {servers} fits the Node's {tried}; if its VM was destroyed, delete the stale Node"
        return Result(problem=Condition(Reason.VM_NOT_FOUND, message))

    def _matches(self, clue: Clue, node: Wanted) -> list[Match]:
        matches = [Match(access, vm) for access, index in self._indexes.items() for vm in index.matching(clue)]
        if is_name(clue) and node.is_ready and not node.last_server and not any(m.vm.powered_on for m in matches):
            return []  # The Node runs, so it is something else with the same name.
        return matches

    def _doubt_about(self, matches: Sequence[Match], clue: Clue, node: Wanted) -> Condition | None:
        if len(matches) > 1:
            message = f"the Node's {clue} fits several VMs: {some_of(list(map(str, matches)), 4)}"
            return Condition(Reason.VM_AMBIGUOUS, message)
        is_known = matches[0].access.server == node.last_server or (self._observing and not is_name(clue))
        if self._unread is None or is_known:
            return None
        message = f"the Node's {clue} fits {matches[0]}, but another vCenter cannot be searched: {self._unread.reason}"
        return Condition(Reason.VCENTER_UNAVAILABLE, message)


def is_name(clue: Clue | None) -> bool:
    return clue is not None and clue.field == "name"
