"""Warns of placements that are valid now but will cause trouble later. `plan` and a policy's status show these."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from capv_affinity.api.findings import Code, Finding
from capv_affinity.inventory.model import Drs, Inventory
from capv_affinity.model.machine import Machine
from capv_affinity.placement.departures import PASSTHROUGH
from capv_affinity.placement.fragile_quorums import fragile_quorums
from capv_affinity.placement.free_room import FreeRoom
from capv_affinity.placement.quorum import why_too_small
from capv_affinity.placement.scheduling import Schedule
from capv_affinity.placement.spares import SpareFinder, Spares
from capv_affinity.policy.disruption import CONTRADICTION, REBALANCE_CONTRADICTION, Repair, Way
from capv_affinity.policy.windows import NO_OVERLAP
from capv_affinity.scheduler.constraints import Peers, Term, TermIndex
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import CLUSTERNAME, DATACENTER, HOSTNAME, TAG_PREFIX
from capv_affinity.terminal.words import some_of


class PoolWarning(NamedTuple):
    finding: Finding
    machines: Sequence[Machine]


def warnings_for(inventory: Inventory, machines: Sequence[Machine], schedule: Schedule) -> list[PoolWarning]:
    crowded = overcommitted(inventory, schedule.memory)
    machines_by_host: dict[str, list[Machine]] = defaultdict(list)
    for machine in machines if crowded else ():
        machines_by_host[schedule.hosts.get(machine.key, "")].append(machine)
    of_hosts = (
        PoolWarning(Finding(Code.MEMORY_OVERCOMMITTED, text, f"host {host.name}", host.path), machines_by_host[host.id])
        for text, host in ((crowded[id], inventory.hosts[id]) for id in sorted(crowded, key=crowded.__getitem__))
    )
    room = FreeRoom(inventory, schedule)
    return [
        *(
            PoolWarning(finding, pool)
            for spares, pool in pool_spares(inventory, machines, schedule)
            for finding in spares.findings(room)
        ),
        *pool_warnings(inventory, machines, schedule),
        *(warning for warning in of_hosts if warning.machines),
    ]


def pool_spares(
    inventory: Inventory, machines: Sequence[Machine], schedule: Schedule
) -> Iterator[tuple[Spares, Sequence[Machine]]]:
    """Yield each pool whose next upgrade may lack a spare domain or room, with the facts that decide it."""
    pools = _pools(machines)
    policies = {machine.effective_policy for machine in machines}
    terms = TermIndex(term for policy in policies for term in policy.reported.apart)
    about = {policy: terms.about(policy.identity) for policy in policies}
    peers: dict[Term, list[Machine]] = defaultdict(list)
    for machine in machines:
        if machine.key in schedule.hosts and not machine.is_deleting:
            for term in about[machine.effective_policy]:
                peers[term].append(machine)
    finder = SpareFinder(inventory, schedule, peers)
    for pool in pools:
        if spares := finder.of(pool_name(pool[0]), pool):
            yield spares, pool


def _pools(machines: Sequence[Machine]) -> list[list[Machine]]:
    pools: dict[Peers, list[Machine]] = defaultdict(list)
    for machine in machines:
        if not machine.is_deleting:
            pools[machine.identity.own_pool].append(machine)
    return [pools[key] for key in sorted(pools)]


def pool_warnings(
    inventory: Inventory, machines: Sequence[Machine], schedule: Schedule, outsiders: Collection[Machine] = ()
) -> list[PoolWarning]:
    """Return the warnings that do not depend on the load of any host. `outsiders` are no vSphere VMs."""

    @cache
    def domains_of(compute_cluster: str, key: str) -> set[str | None]:
        hosts = (host for host in inventory.hosts.values() if host.compute_cluster == compute_cluster)
        return {schedule.labels[host.id].get(key) for host in hosts}

    warnings = []
    for pool in _pools(machines):
        placed = [machine for machine in pool if machine.key in schedule.hosts]
        findings = [*_unmet_min_member(pool[0]), *_impossible_evacuation(pool[0], machines)]
        findings += _contradictions(pool[0])
        if placed:
            findings += _rule_limits(inventory, placed, schedule, domains_of)
            findings += _unbound_by_drs(inventory, placed, schedule)
            findings += _missing_node_labels(inventory, placed, schedule)
        warnings += [PoolWarning(finding, pool) for finding in findings]
    for members, key, text in fragile_quorums(inventory, machines, schedule, outsiders):
        owners = " and ".join(sorted({pool_name(member) for member in members}))
        warnings.append(PoolWarning(Finding.about(owners, Code.FRAGILE_QUORUM, text, key), members))
    return warnings


def _contradictions(machine: Machine) -> Iterator[Finding]:
    disruption = machine.effective_policy.disruption
    if disruption.repair is Repair.CONTRADICTED:
        yield _about(machine, Code.REPAIR_CONTRADICTED, CONTRADICTION)
    if disruption.rebalance is Repair.CONTRADICTED:
        yield _about(machine, Code.REBALANCE_CONTRADICTED, REBALANCE_CONTRADICTION)
    if disruption.windows.never_overlap:
        yield _about(machine, Code.WINDOWS_NEVER_OVERLAP, f"{NO_OVERLAP}, so repair and rebalance do nothing")


def _missing_node_labels(inventory: Inventory, pool: list[Machine], schedule: Schedule) -> Iterator[Finding]:
    untagged: dict[str, set[str]] = defaultdict(set)
    for machine in pool:
        for key in machine.declared.node_label_keys:
            host = inventory.hosts[schedule.hosts[machine.key]]
            if inventory.has_tags and key.startswith(TAG_PREFIX) and key not in schedule.labels[host.id]:
                untagged[key].add(host.name)
    for key, hosts in sorted(untagged.items()):
        text = f"nodeLabels gives no label for {key} on {some_of([*hosts], 4)}: a host needs exactly one such tag"
        yield _about(pool[0], Code.NODE_LABEL_MISSING, text, key)


def _about(machine: Machine, code: Code, text: str, detail: str = "") -> Finding:
    return Finding.about(pool_name(machine), code, text, detail)


def pool_name(machine: Machine) -> str:
    if owners := machine.declared.owners:
        return str(owners[-1])
    if machine.has_named_pool:
        return f"pool {machine.identity.pool}"
    return f"the ownerless Machines of Cluster {machine.identity.namespace}/{machine.identity.cluster}"


def _rule_limits(
    inventory: Inventory, pool: list[Machine], schedule: Schedule, domains_of: Callable[[str, str], set[str | None]]
) -> Iterator[Finding]:
    clusters = {inventory.hosts[schedule.hosts[machine.key]].compute_cluster for machine in pool}
    if all(inventory.compute_clusters[id].drs is Drs.DISABLED for id in clusters):
        return
    constraints = pool[0].effective_policy.enforced
    for key in sorted({term.key for term in constraints.required_terms() if term.key.startswith(TAG_PREFIX)}):
        if not all(len(domains_of(compute_cluster, key)) == 1 for compute_cluster in clusters):  # or it needs no rule
            text = f"a mandatory rule ties each VM to its {domain_noun(key)} ({key}), so HA cannot restart it outside"
            yield _about(pool[0], Code.RULE_RESTRICTS_HA, text, key)
    if len(pool) > 1 and any(spread.required and spread.term.key == HOSTNAME for spread in constraints.spreads):
        text = "DRS rules can only approximate a spread over hosts, so DRS may shift it after the first boot"
        yield _about(pool[0], Code.SPREAD_APPROXIMATED, text)


def _unbound_by_drs(inventory: Inventory, pool: list[Machine], schedule: Schedule) -> Iterator[Finding]:
    """Warn if required terms have no rules. An automated DRS chooses a host at each power-on, and obeys only rules."""
    placing, enforced = pool[0].constraints, pool[0].effective_policy.enforced
    if placing is enforced:
        return
    keys = {term.key for term in set(placing.required_terms()) - set(enforced.required_terms())}
    keys.update(*(terms.keys() for terms in set(placing.host_terms) - set(enforced.host_terms)))
    clusters = (inventory.compute_cluster_of(schedule.hosts[machine.key]) for machine in pool)
    automated = sorted({cluster.name for cluster in clusters if cluster.drs.picks_at_power_on})
    if automated and keys - {CLUSTERNAME, DATACENTER}:  # DRS does not leave its compute cluster
        yield _about(
            pool[0],
            Code.DRS_MAY_OVERRIDE,
            f"mode: PlaceOnly writes no rules, and DRS is automated in {some_of(automated, 4)}. "
            "DRS may boot a VM on a host other than the chosen one, against a required term",
        )


def _impossible_evacuation(machine: Machine, machines: Sequence[Machine]) -> Iterator[Finding]:
    ways = machine.effective_policy.disruption.evacuation
    if ways is None:
        return
    causes = {Way.MIGRATE: PASSTHROUGH} if machine.hardware.pci_devices else {}
    if machine.quorum and (too_small := why_too_small(machine, sum(map(machine.is_in_quorum_of, machines)))):
        causes |= dict.fromkeys((Way.SHUTDOWN, Way.REPLACE), too_small)
    if causes.keys() >= set(ways):
        why = "; ".join(dict.fromkeys(causes[way] for way in ways)) or "its declarations have no way in common"
        yield _about(machine, Code.EVACUATION_IMPOSSIBLE, f"only DRS or a person can evacuate its VMs: {why}")


def _unmet_min_member(machine: Machine) -> Iterator[Finding]:
    asked = max((layer.group.min_member for layer in machine.declared.layers if layer.group), default=1)
    if asked > 1 and machine.declared.is_made_one_by_one:
        yield _about(
            machine,
            Code.MIN_MEMBER_UNREACHABLE,
            f"group.minMember {asked} cannot be met, because its Machines are created one at a time. "
            "The first goes where there is room for all replicas",
        )


def overcommitted(inventory: Inventory, memory: Mapping[str, int]) -> dict[str, str]:
    """Return a warning for each host that has less memory than is in use. Both maps are keyed by host id."""
    hosts = ((inventory.hosts[id], used) for id, used in memory.items())
    return {
        host.id: f"host {host.name}: memory is overcommitted, at {used * 100 // host.memory_mib}% "
        "(capacity.memoryOvercommit sets a ceiling)"
        for host, used in hosts
        if used > host.memory_mib > 0
    }
