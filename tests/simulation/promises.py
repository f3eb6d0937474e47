"""The first seven promises of `capv_affinity.reconcile`, as assertions on a running simulation."""

import re
from dataclasses import replace
from itertools import combinations

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Ref, condition_of, dig, is_deleting
from capv_affinity.inventory.model import RULE_PREFIX, Drs, RuleType
from capv_affinity.model.actions import EditRules, Move, Verb, Write
from capv_affinity.model.holds import Stage
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.plan.fleet import Fleet
from capv_affinity.plan.planner import make_plan
from capv_affinity.providers.capv import capv_names, holds
from capv_affinity.providers.capv.location import read_zones
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.providers.capv.reader import read_machines
from capv_affinity.reconcile.inputs import required_kinds
from capv_affinity.reconcile.isolation import isolated_step
from capv_affinity.reconcile.observation import Observer
from tests.simulation.process import SESSION


def step(snapshot, in_flight, now):
    return isolated_step(snapshot, in_flight, now)[0]


def first_boot_is_right(sim, name):
    """1"""
    pool, vcenter = sim.pool_of[name], sim.vcenter
    assert pool.key != "typo", f"{name} booted with an invalid declaration"
    as_created = next(obj for _, obj in sim.api.log[capv_names.VSPHERE_VM] if obj["metadata"]["name"] == name)
    assert not pool.key or holds.boot_is_held(as_created), f"{name} was never held"
    for other in sim.pool_of:
        if other != name and other in vcenter.vms and vcenter.vms[other].powered_on:
            # A Machine that declares nothing is bound only by those that were there before it.
            keys = {pool.keeps_from(sim.pool_of[other])}
            if other in sim.elders[name] or pool.key:
                keys.add(sim.pool_of[other].keeps_from(pool))
            assert "host" not in keys or vcenter.vms[name].host != vcenter.vms[other].host, (name, other)
            assert "cluster" not in keys or vcenter.cluster_of(name) != vcenter.cluster_of(other), (name, other)


def skipping_clusters_changes_no_outcome(snapshot, in_flight, now, outcome):
    assert step(snapshot, in_flight, now) == outcome


def after_step(sim, snapshot, outcome):
    for action in outcome.actions:
        _is_within_our_remit(sim, action)
        _rests_on_what_is_known(sim, snapshot, action)


def in_other_snapshots(snapshot, in_flight, now, outcome):
    """The two promises that take a second step to check."""
    if isinstance(reading := snapshot.readings[SESSION], Reading) and _may_decide(outcome):
        _drs_changes_no_decision(snapshot, in_flight, now, reading, outcome)
    _status_is_disposable(snapshot, in_flight, now, outcome)
    if isinstance(reading, Reading) and outcome.accesses and not in_flight and not snapshot.failures:
        plan_agrees(snapshot, now, reading)


def plan_agrees(snapshot, now, reading):
    """On the same objects, `plan` gives the hosts that the controller stores next, and the rules that it writes."""
    outcome, errors = isolated_step(replace(snapshot, windows={}, deadlines={}), {}, now)
    if errors:
        return
    actions, machines, inventory = outcome.actions, read_machines(snapshot.objects), reading.inventory
    states = Observer(snapshot.objects, now).observe_all(machines, inventory)
    # `plan` takes a lost VM for a new one, and also guesses the hosts of the Machines that we do not place.
    if any(m.vm is None if m.stage is Stage.RELEASED else not m.machine.is_managed for m in states):
        return
    if any(not isinstance(snapshot.session_of(machine), SessionId) for machine in machines):
        return
    report = make_plan(
        Fleet(snapshot.objects, machines, read_zones(snapshot.objects), set(), [], [], set(), list), inventory, now
    )

    writes = (each for each in actions if isinstance(each, Write) and each.ref.kind == names.PLACEMENT)
    stored = {each.ref.name: each.body["spec"].get("hostID") for each in writes if "spec" in each.body}
    planned = {row.machine.name: row.host and row.host.id for row in report.rows}
    for state in states:
        if state.stage is not Stage.RELEASED and state.machine.name in stored and not state.machine.obstacle:
            assert planned[state.machine.name] == stored[state.machine.name], "plan chooses another host"
    if all(state.stage is Stage.RELEASED for state in states):
        changes = [change for each in actions if isinstance(each, EditRules) for change in each.changes]
        assert {row.rule for row in report.rules if row.change != "keep"} == {c.new or c.old for c in changes}


def _may_decide(outcome):
    return not all(summary.is_at_rest for summary in outcome.summaries.values())


def _drs_changes_no_decision(snapshot, in_flight, now, reading, outcome):
    """2"""
    flipped = {
        id: replace(cluster, drs=Drs.MANUAL if cluster.drs is Drs.DISABLED else Drs.DISABLED)
        for id, cluster in reading.inventory.compute_clusters.items()
    }
    other = replace(reading, inventory=replace(reading.inventory, compute_clusters=flipped))

    def decisions(actions):
        return [
            a.body["spec"]
            for a in actions
            if isinstance(a, Write) and a.ref.kind == names.PLACEMENT and "spec" in a.body
        ]

    assert decisions(step(replace(snapshot, readings={SESSION: other}), in_flight, now).actions) == decisions(
        outcome.actions
    )


def no_new_constraint_is_broken(vcenter, before, after):
    """3"""

    def pairs(rules, type):
        live = (rule for rule in rules if rule.enabled and rule.type is type)
        return {pair for rule in live for pair in combinations(sorted(rule.vms), 2)}

    def outside(rules):
        pins = (rule for rule in rules if rule.enabled and rule.type is RuleType.VM_HOST)
        return {(rule.name, vm) for rule in pins for vm in rule.vms if vcenter.vms[vm].host not in rule.hosts}

    if before == after:
        return
    for a, b in pairs(after, RuleType.ANTI_AFFINITY) - pairs(before, RuleType.ANTI_AFFINITY):
        assert vcenter.vms[a].host != vcenter.vms[b].host, f"a new rule parts {a} and {b}, which share a host"
    for a, b in pairs(after, RuleType.AFFINITY) - pairs(before, RuleType.AFFINITY):
        assert vcenter.vms[a].host == vcenter.vms[b].host, f"a new rule joins {a} and {b}, which are apart"
    assert outside(after) <= outside(before), "a VM is newly pinned to hosts that it is not on"


def _is_within_our_remit(sim, action):
    """4, and the first half of 6"""
    if isinstance(action, Move) and action.live:
        conduct = sim.pool_of[action.vm].conduct
        yielding = any(pool.conduct.get("maintenance") == "Yield" for pool in sim.pools)
        assert "Migrate" in (conduct.get("repair"), conduct.get("rebalance")) or yielding, (
            "a running VM was to be moved unasked"
        )
    elif isinstance(action, Move):
        vm = sim.vcenter.vms.get(action.vm)
        assert vm is None or not vm.powered_on, "a running VM was to be moved"
    elif isinstance(action, EditRules):
        assert all(change.name.startswith(RULE_PREFIX) for change in action.changes)
        assert not {change.name for change in action.changes} & sim.foreign_rules.keys()
    elif isinstance(action, Write):
        assert action.verb is not Verb.DELETE or action.ref.kind in (names.PLACEMENT, capv_names.ADDRESS_CLAIM)
        assert not dig(action.body, "metadata", "finalizers"), "we add no finalizer"


def _rests_on_what_is_known(sim, snapshot, action):
    """5: while a source is unknown, nothing that depends on it is released, decided or removed."""
    if not all(kind in snapshot.objects.known for kind in required_kinds(CAPV)):
        assert action.ref.kind == capv_names.VSPHERE_MACHINE
        assert is_deleting(snapshot.objects.get(*action.ref))
    elif not isinstance(snapshot.readings[SESSION], Reading):
        assert isinstance(action, Write)
        if action.ref.kind == capv_names.VSPHERE_VM or dig(action.body, "spec", "hostID"):
            pool = sim.pool_of[action.ref.name]
            assert pool.key is None or pool.mode == "Observe" or _gives_up_preferences(pool, action)


def _gives_up_preferences(pool, write):
    """8 allows a release without vCenter, if the pool requires nothing."""
    requires = re.search("required|DoNotSchedule|capacity|computeClusters", str(pool.declaration))
    return not requires and any(event["reason"] == "PreferencesGivenUp" for event in write.events)


def _status_is_disposable(snapshot, in_flight, now, outcome):
    """7. The crashes see to memory."""
    if not snapshot.objects.known.get(names.PLACEMENT):
        return
    bare = {key: obj | {"status": {}} for key, obj in snapshot.objects.known[names.PLACEMENT].items()}
    objects = Objects({**snapshot.objects.known, names.PLACEMENT: bare}, snapshot.objects.unknown)

    def deeds(actions):
        return [a for a in actions if not (isinstance(a, Write) and a.verb is Verb.PATCH_STATUS)]

    assert deeds(step(replace(snapshot, objects=objects), in_flight, now).actions) == deeds(outcome.actions)


def at_rest(sim):
    """5 and 6, once all has settled: nothing is left over, and nothing waits silently or needlessly."""
    api, vcenter = sim.api, sim.vcenter
    assert not any(is_deleting(obj) for obj in api.objects.values()), "a deletion hangs"
    events, _ = api.list(names.EVENT)
    for name, pool in sim.pool_of.items():
        if api.get(Ref(names.MACHINE, "default", name)) is None:
            continue
        placement = api.get(Ref(names.PLACEMENT, "default", name))
        if name in vcenter.vms and vcenter.vms[name].powered_on:
            assert api.get(Ref(capv_names.ADDRESS_CLAIM, "default", name)) is None
            assert not holds.clone_is_held(api.get(Ref(capv_names.VSPHERE_MACHINE, "default", name)))
            assert not pool.key or placement["status"]["host"] == vcenter.vms[name].host
            continue
        scheduled = condition_of(placement, "Scheduled")
        assert scheduled.get("reason") == ("InvalidDeclaration" if pool.key == "typo" else "Unschedulable"), name
        assert any(e["involvedObject"]["name"] == name and e["message"] == scheduled["message"] for e in events)
        assert pool.key == "typo" or not _has_a_free_host(sim, name), f"{name} waits, though a host is free"
    for cluster in vcenter.clusters.values():
        _rules_part_the_pairs_to_part(sim, cluster)


def _keys_between(sim, a, b):
    return {sim.pool_of[a].keeps_from(sim.pool_of[b]), sim.pool_of[b].keeps_from(sim.pool_of[a])}


def _has_a_free_host(sim, name):
    vcenter, pool = sim.vcenter, sim.pool_of[name]
    domain = dig(sim.api.get(Ref(names.MACHINE, "default", name)), "spec", "failureDomain")
    domain = domain if pool.key != "cluster" else None  # our own choice, which we may revise
    clusters = [domain] if domain else vcenter.clusters if pool.key == "cluster" else [pool.home]
    released = {host for cluster in clusters for host in vcenter.usable(cluster)}
    for other in sim.pool_of:
        if other in vcenter.vms and vcenter.vms[other].powered_on:
            keys = _keys_between(sim, name, other)
            released -= {vcenter.vms[other].host} if "host" in keys else set()
            released -= set(vcenter.usable(vcenter.cluster_of(other).id)) if "cluster" in keys else set()
    return bool(released)


def _rules_part_the_pairs_to_part(sim, cluster):
    vms = sim.vcenter.vms
    assert all(rule in cluster.rules for rule, where in sim.foreign_rules.values() if where == cluster.id)
    ours = [rule for rule in cluster.rules if rule.name not in sim.foreign_rules]
    assert all(rule.enabled and rule.mandatory and not rule.is_void for rule in ours)
    here = sorted(v for v in sim.pool_of if v in vms and vms[v].powered_on and sim.vcenter.cluster_of(v) == cluster)
    wanted = {(a, b) for a, b in combinations(here, 2) if "host" in _keys_between(sim, a, b)}
    parted = {pair for rule in ours for pair in combinations(sorted(rule.vms), 2)}
    if cluster.drs is Drs.DISABLED:
        assert not ours
    else:
        assert {(a, b) for a, b in wanted if vms[a].host != vms[b].host} <= parted <= wanted
