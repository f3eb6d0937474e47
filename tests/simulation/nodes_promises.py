"""The promises for Nodes. They are judged from the model vCenter and apiserver, not by the provider's own search."""

from itertools import combinations

from capv_affinity.api import names
from capv_affinity.api.objects import annotations_of, condition_of, labels_of
from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.model.actions import EditRules, Move, Verb, Write
from capv_affinity.model.sessions import Reading
from tests.simulation.process import SESSION
from tests.simulation.promises import skipping_clusters_changes_no_outcome
from tests.unit.nodes.cluster import REPAIR_LOG

HOST_LABEL = f"{names.NODE_LABEL_PREFIX}host"


def after_step(sim, inputs, in_flight, outcome, *, was_partial):
    if was_partial:
        skipping_clusters_changes_no_outcome(inputs, in_flight, sim.now, outcome)
    reading = inputs.readings[SESSION]
    for action in outcome.actions:
        if isinstance(action, Write):
            _writes_only_its_own(action)
        elif isinstance(action, Move | EditRules):
            assert (action.session, type(reading)) == (SESSION, Reading)
            (_moves_as_asked if isinstance(action, Move) else _edits_only_its_own)(sim, action, inputs)


def _writes_only_its_own(write):
    if write.ref.kind == names.NODE or write.ref == REPAIR_LOG:
        assert (write.verb, [*write.body]) == (Verb.PATCH, ["metadata"])
        assert write.ref.name != "metal"
    else:
        assert write.ref.kind == names.PLACEMENT or write.verb is Verb.PATCH_STATUS


def _edits_only_its_own(sim, edit, inputs):
    ours = {
        rule.name for rule in inputs.readings[SESSION].inventory.compute_clusters["c1"].rules if _is_ours(sim, rule)
    }
    for old, new in edit.changes:
        assert old is None or old.name in ours
        assert new is None or (_is_ours(sim, new) and new.vms <= sim.pool_of.keys())
        assert new is None or not _sees_the_rival(sim, inputs), "a rule was written beside the management cluster's"


def _moves_as_asked(sim, move, inputs):
    pool, vms = sim.pool_of[move.vm], inputs.readings[SESSION].inventory.vms
    node = inputs.objects.get(names.NODE, "", move.vm)
    is_returning = pool.asks("maintenance", "Yield") and names.YIELDED in annotations_of(node)
    peers = [vm for vm in vms.values() if vm.id != move.vm and sim.pool_of.get(vm.id) is pool]
    peers = [vm for vm in peers if inputs.objects.get(names.NODE, "", vm.id)]
    assert move.live
    is_draining = inputs.readings[SESSION].inventory.hosts[move.source].state is HostState.ENTERING_MAINTENANCE
    is_evacuated = is_draining and pool.asks("evacuation", ["Migrate"])
    is_fixed = pool.asks("repair" if pool.is_required else "rebalance", "Migrate")
    assert is_returning or is_evacuated or is_fixed, f"{move.vm} was to be moved unasked"
    assert names.DO_NOT_DISRUPT not in annotations_of(node)
    assert "copy" not in vms or vms["copy"].bios_uuid != vms[move.vm].bios_uuid, f"{move.vm} is only a guess"
    assert not _sees_the_rival(sim, inputs), f"{move.vm} is the management cluster's to move"
    if pool.is_required and not (is_evacuated and is_returning):
        assert not any(vm.host == move.host and _has_been_found(sim, vm.id) for vm in peers)


def _has_been_found(sim, name):
    return name != sim.copied and sim.second_is_up


def _is_ours(sim, rule):
    return rule.name.startswith("capv-affinity-_nodes-") and rule.name not in sim.foreign_rules


def _sees_the_rival(sim, inputs):
    rival = sim.rival_in(inputs.readings[SESSION].inventory.compute_clusters["c1"].rules)
    return rival is not None and any(inputs.objects.get(names.NODE, "", vm) for vm in rival.vms - {sim.copied})


def _found(sim):
    return [name for name in sim.alive() if name in sim.vcenter.vms and name != sim.copied]


def _beside(sim, name):
    vms, pool = sim.vcenter.vms, sim.pool_of[name]
    peers = (other for other in _found(sim) if other != name and sim.pool_of[other] is pool and pool.is_required)
    return [other for other in peers if vms[other].host == vms[name].host]


def at_rest(sim):
    vms, rules, found = sim.vcenter.vms, sim.vcenter.clusters["c1"].rules, _found(sim)
    rival = sim.rival_in(rules)
    stands_back = rival is not None and not rival.vms.isdisjoint(found)
    assert {ref.name for ref in sim.api.objects if ref.kind == names.PLACEMENT} == set(sim.alive())
    assert all(rule in rules for rule, _ in sim.foreign_rules.values())
    for name in sim.alive():
        status, compliant = sim.placement(name)["status"], condition_of(sim.placement(name), "Compliant")
        if name not in found:
            assert compliant["reason"] == ("VMAmbiguous" if name in vms else "VMNotFound")
            continue
        assert status["host"] == vms[name].host
        if stands_back or rival is None or sim.copied is None:
            assert (compliant["reason"] == "GovernedElsewhere") == stands_back
        if len(found) == len(sim.alive()):  # A VM that is not found still counts on its last host.
            assert compliant["status"] == str(not _beside(sim, name))
        expected = vms[name].host if sim.pool_of[name].asks("nodeLabels", ["host"]) else None
        assert labels_of(sim.machine(name)).get(HOST_LABEL) == expected
    if stands_back and sim.copied is None:
        assert not [rule for rule in rules if _is_ours(sim, rule) and not rule.vms.isdisjoint(found)]


def ends_well(sim):
    """Once every Node is Ready and has exactly one VM, and no other controller is left."""
    vms, cluster, found = sim.vcenter.vms, sim.vcenter.clusters["c1"], _found(sim)
    ours = [rule for rule in cluster.rules if _is_ours(sim, rule) and not rule.vms.isdisjoint(found)]
    assert all(rule.enabled and not rule.is_void and rule.vms <= set(found) for rule in ours)
    parted = {pair for rule in ours if rule.mandatory for pair in combinations(sorted(rule.vms), 2)}
    enforced = [name for name in found if sim.pool_of[name].is_required and sim.pool_of[name].asks("mode", "Enforce")]
    wanted = {(a, b) for a, b in combinations(sorted(enforced), 2) if sim.pool_of[a] is sim.pool_of[b]}
    yielded = {name for name in found if names.YIELDED in annotations_of(sim.machine(name))}
    if cluster.drs is Drs.DISABLED:
        assert not ours
    else:
        assert {(a, b) for a, b in wanted if vms[a].host != vms[b].host and not {a, b} & yielded} <= parted <= wanted
    for name in enforced:
        pool = sim.pool_of[name]
        has_a_host = len({vms[other].host for other in found if sim.pool_of[other] is pool}) < len(sim.vcenter.hosts)
        if has_a_host and names.DO_NOT_DISRUPT not in annotations_of(sim.machine(name)):
            assert name not in yielded, f"{name} never came back"
            gave_up = "repair has stopped" in sim.placement(name)["status"].get("message", "")
            assert not (_beside(sim, name) and pool.asks("repair", "Migrate")) or gave_up, f"{name} ends beside a peer"
    for name in sim.alive():
        sim.report(name, "True")
    assert not sim.round(), "a heartbeat caused an action"
