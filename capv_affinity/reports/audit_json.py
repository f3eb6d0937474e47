"""The structure of an audit in `-o json` and `-o yaml`."""

from capv_affinity.api.objects import Json
from capv_affinity.model.machine import Machine
from capv_affinity.placement.headroom import Headroom
from capv_affinity.placement.quorum import State
from capv_affinity.reports.audit import Audit
from capv_affinity.reports.failures import DownMachine, Failure, Survivor
from capv_affinity.reports.pools import Pool, PoolMember, owner_name
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME


def to_json(audit: Audit) -> Json:
    return {
        "pools": [_pool(pool) for pool in audit.pools],
        "downHosts": [host.domain._asdict() for host in audit.down_hosts],
        "downMachines": [
            _machine(member.machine) | _location(member) | {"reason": member.cause} for member in audit.down_members
        ],
        "failures": [_failure(failure) for failure in audit.failures],
        "headroom": [_headroom(each) for each in audit.headroom],
        "problems": [_machine(machine) | {"reason": text} for machine, text in audit.problems],
        "warnings": audit.warnings,
        **({"suggestedPolicies": audit.suggestion.objects} if audit.suggestion else {}),
    }


def _machine(machine: Machine) -> Json:
    return {"namespace": machine.identity.namespace, "clusterName": machine.identity.cluster, "machine": machine.name}


def _location(member: PoolMember) -> Json:
    host = member.host
    return {
        "server": host and host.domain.server,
        "computeCluster": host and host.domains[CLUSTERNAME].name,
        "host": host and host.domain.name,
    }


def _pool_name(pool: Pool) -> Json:
    return {"namespace": pool.namespace, "clusterName": pool.cluster, "pool": pool.name, "role": pool.role}


def _pool(pool: Pool) -> Json:
    def shared(key: str) -> list[Json]:
        groups = pool.shared(key).items()
        return [
            domain._asdict() | {"machines": [member.machine.name for member in members]} for domain, members in groups
        ]

    return _pool_name(pool) | {
        "quorum": _quorum(pool) if pool.needed else None,
        "sharedHosts": shared(HOSTNAME),
        "sharedComputeClusters": shared(CLUSTERNAME),
        "machines": [
            {
                "machine": member.machine.name,
                "state": member.state.value,
                **_location(member),
                "hostIsLikely": member.is_guess,
            }
            for member in pool.members
        ],
    }


def _quorum(pool: Pool) -> Json:
    return {
        "members": len(pool.members),
        "up": pool.count(State.UP),
        "unknown": pool.count(State.UNKNOWN),
        "needed": pool.needed,
        "lostWithHosts": [domain.name for domain in pool.fatal(HOSTNAME)],
        "lostWithComputeClusters": [domain.name for domain in pool.fatal(CLUSTERNAME)],
    }


def _failure(failure: Failure) -> Json:
    return {
        "key": failure.key,
        "domain": failure.domain.name,
        "server": failure.domain.server,
        "hosts": [host.domain.name for host in failure.hosts],
        "quorumsLost": [_pool_name(pool) | {"restoredByHA": restored} for pool, restored in failure.quorums_lost],
        "machines": [_down_machine(each) for each in failure.machines],
        "survivorsMemoryPercent": failure.memory_percent,
        "overcommitted": [_survivor(each) for each in failure.overcommitted],
    }


def _down_machine(down: DownMachine) -> Json:
    return _machine(down.member.machine) | {
        "restartsOn": down.restarts_on and down.restarts_on.domain.name,
        "reason": down.reason or None,
        "dependsOnOrder": down.depends_on_order,
    }


def _survivor(survivor: Survivor) -> Json:
    return {
        "host": survivor.host.domain.name,
        "memoryMiB": survivor.host.memory_mib,
        "usedMemoryMiB": survivor.used_memory_mib,
        "memoryPercent": survivor.memory_percent,
        "cpus": survivor.host.cpus,
        "usedCpus": survivor.used_cpus,
    }


def _headroom(headroom: Headroom) -> Json:
    identity = headroom.machine.identity
    return {
        "namespace": identity.namespace,
        "clusterName": identity.cluster,
        "pool": owner_name(headroom.machine),
        "more": headroom.more,
        "moreWithOneHostDown": headroom.more_with_one_host_down,
        "limitedBy": headroom.limited_by,
        "worstHost": headroom.worst_host and headroom.worst_host.name,
        "exact": headroom.is_exact,
    }
