"""Judges a plan by trying everything: every order of its VMs, and every other assignment."""

from dataclasses import replace

from tests.oracles import reference
from tests.oracles.reference import Seat


def seats_in(scenario, output):
    """Where a plan puts the new VMs."""
    hosts, rows = {host.name: host for host in scenario.hosts}, {row["machine"]: row for row in output["placements"]}
    placed = ((vm, rows[vm.name]) for vm in scenario.vms if not vm.host and rows[vm.name]["host"])
    return [Seat(vm, hosts[row["host"]], row["datastore"]) for vm, row in placed]


def is_valid(scenario, seats):
    """Whether there is an order in which each passes its filters, and no group is left short."""
    before, dead_ends = reference.running(scenario), set()

    def can_finish(done):
        if len(done) == len(seats):
            return True
        if done not in dead_ends:
            dead_ends.add(done)
            state = [*before, *(seats[index] for index in done)]
            left = (index for index in range(len(seats)) if index not in done)
            return any(reference.passes(scenario, seats[i], state) and can_finish(done | {i}) for i in left)
        return False

    return (
        all(reference.suits(vm, host) and store in reference.datastore_choices(vm, host) for vm, host, store in seats)
        and reference.groups_are_whole([*before, *seats])
        and can_finish(frozenset())
    )


def best(scenario):
    """The names of as many new VMs as fit together; of equally many, control planes first, and then the oldest."""
    queue = sorted((vm for vm in scenario.vms if not vm.host), key=lambda vm: not vm.control_plane)
    blanks = [replace(vm, name="") for vm in queue]
    twin = [max((i for i in range(at) if blanks[i] == blank), default=None) for at, blank in enumerate(blanks)]
    options = [
        [
            Seat(vm, host, datastore)
            for host in scenario.hosts
            if reference.suits(vm, host)
            for datastore in reference.datastore_choices(vm, host)
        ]
        for vm in queue
    ]
    kind = [blanks.index(blank) for blank in blanks]
    seen, found = set(), []

    def visit(chosen, state):
        """Of VMs that differ only by name, the first is always placed first."""
        if reference.groups_are_whole(state):
            found.append(sorted(chosen))
        for at in range(len(queue)):
            if at not in chosen and (twin[at] is None or twin[at] in chosen):
                for option, seat in enumerate(options[at]):
                    after = chosen | {at: option}
                    key = tuple(sorted((kind[i], choice) for i, choice in after.items()))
                    if key not in seen and reference.passes(scenario, seat, state):
                        seen.add(key)
                        visit(after, [*state, seat])

    visit({}, reference.running(scenario))
    return {queue[at].name for at in min(found, key=lambda chosen: (-len(chosen), chosen))}
