"""Users depend on reasons, so each has a situation here that puts it on a Placement or an Event."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.conditions import Reason
from capv_affinity.api.objects import dig
from capv_affinity.inventory.model import HostState, Rule, RuleType
from capv_affinity.model.actions import EditRules, Write
from capv_affinity.providers.capv import capv_names
from capv_affinity.reconcile import step
from capv_affinity.reconcile.attempts import Cause, Error
from tests.builders import apart, in_racks, machine, obj, prefers_apart
from tests.unit.day_two.night import Night
from tests.unit.day_two.pool import KUBEADM, Pool, contradict, emptied
from tests.unit.nodes.cluster import NodeCluster, node, uuid_of


def adding(declares, **fields):
    return lambda pool, _: pool.add_machines("x", declares, **fields)


def no_cluster(pool, _):
    pool.add_machines("x", apart(), cluster="absent")
    pool.now += 600


def the_owner_is_unreadable(pool, _):
    owner = pool.add(obj(KUBEADM, "OtherControlPlane", "other"))
    pool.unreadable[names.Kind.of(KUBEADM, "OtherControlPlane")] = "forbidden"
    pool.add_machines("x", owner=owner)


def vcenter_is_down(pool, _):
    pool.vcenter.is_up = False


def two_machines_name_one_vm(pool, _):
    impostor = machine("a")[0]
    impostor["metadata"]["name"] = "x"
    pool.add(impostor)


def no_network_device(pool, _):
    pool.add_machines("x", apart(), network={"devices": []})
    pool.run_for(11)


def a_group_stays_incomplete(pool, _):
    pool.add_machines("x", {"group": {"minMember": 2, "scheduleTimeoutSeconds": 5}})
    pool.run_for(6)


def a_peer_has_never_been_seen(pool, _):
    pool.vcenter.destroy("a")
    pool.delete(names.PLACEMENT, "a")
    pool.join("x")


def a_peer_is_on_its_way_back(pool, _):
    pool.join("c")
    emptied(pool).join("x")
    pool.vcenter.set_state("h1", HostState.CONNECTED)


def a_vm_is_deleted(pool, _):
    pool.vcenter.destroy("a")


def the_clone_fails(pool, _):
    pool.add_machines("x", apart())
    pool.settle(until=lambda: pool.get(capv_names.VSPHERE_VM, "x"))
    condition = {"type": "VirtualMachineProvisioned", "reason": "NotProvisioned", "message": "the disk is full"}
    pool.patch(capv_names.VSPHERE_VM, "x", {"status": {"conditions": [condition]}})
    pool.settle(capv=False)


def refusing(operation):
    def refuse(pool, _):
        pool.vcenter.refusing[operation].add("h2")
        pool.remove("b")
        pool.join("x")

    return refuse


def failing(pool, is_chosen):
    pool.add_machines("x", owner=pool.owner)
    pool.settle(until=lambda: any(map(is_chosen, pool.decide())))
    for action in filter(is_chosen, pool.decide()):
        pool.end(action, Error("it was refused", Cause.OTHER))


def a_rule_is_refused(pool, _):
    failing(pool, lambda action: isinstance(action, EditRules))


def a_write_is_refused(pool, _):
    failing(pool, lambda action: isinstance(action, Write) and action.ref.kind == capv_names.VSPHERE_MACHINE)


def a_bug(pool, monkeypatch):
    pool.expects_errors = True
    monkeypatch.setattr(step, "advance", lambda *_: 1 / 0)
    pool.add_machines("x", owner=pool.owner)


def our_login_fails(pool, _):
    pool.login_error = "the password has expired"
    pool.add_machines("x", prefers_apart())
    pool.run_for(120)


def ha_restarts_a_vm_beside_its_peer(pool, _):
    pool.put("a", "h2")


def a_host_is_patched(maintenance):
    def patch(pool, _):
        pool.join("c")
        pool.declare(apart() | {"maintenance": maintenance})
        pool.set_host("h1", HostState.ENTERING_MAINTENANCE)

    return patch


def at_night(happen):
    def situation(pool, _):
        night = Night()
        happen(night)
        pool.actions += night.actions

    return situation


def a_budget_refuses(night):
    night.nodes["a"].protected.add("db")
    night.enter("h1")


def a_guest_hangs(night):
    night.hanging.add("a")
    night.enter("h1")
    night.wait(300)


def a_node_stays_down(night):
    night.enter("h1")
    night.broken.add("a")
    night.leave("h1")
    night.wait(600)


def an_administrator_contradicts_our_rule(pool, _):
    contradict(pool, Rule("licence", RuleType.AFFINITY, frozenset("ab")))


def a_host_fails(pool, _):
    pool.set_host("h1", HostState.DISCONNECTED)


def a_vm_is_powered_off(pool, _):
    pool.vcenter.change_vm("a", powered_on=False)
    pool.settle(capv=False)


def a_vm_joins_its_peer_under(declaration):
    def join(pool, _):
        pool.declare(declaration)
        pool.put("a", "h2")

    return join


SITUATIONS = {
    Reason.INVALID_DECLARATION: adding(apart("hostnme")),
    Reason.OBJECT_MISSING: no_cluster,
    Reason.KUBERNETES_UNREADABLE: the_owner_is_unreadable,
    Reason.VCENTER_UNAVAILABLE: vcenter_is_down,
    Reason.INVALID_LOCATION: adding(apart(), resourcePool="absent/Resources"),
    Reason.INVALID_HARDWARE: adding(apart(), numCPUs="many"),
    Reason.INFRASTRUCTURE_CONFLICT: two_machines_name_one_vm,
    Reason.ADMISSION_DENIED: no_network_device,
    Reason.UNSCHEDULABLE: adding(in_racks("absent")),
    Reason.GROUP_TIMED_OUT: a_group_stays_incomplete,
    Reason.PEER_NOT_LOCATED: a_peer_has_never_been_seen,
    Reason.PEER_MOVING: a_peer_is_on_its_way_back,
    Reason.VM_NOT_FOUND: a_vm_is_deleted,
    Reason.CLONE_FAILED: the_clone_fails,
    Reason.MOVE_FAILED: refusing("Move"),
    Reason.POWER_ON_FAILED: refusing("PowerOn"),
    Reason.RULES_FAILED: a_rule_is_refused,
    Reason.WRITE_FAILED: a_write_is_refused,
    Reason.INTERNAL_ERROR: a_bug,
    Reason.PREFERENCES_GIVEN_UP: our_login_fails,
    Reason.VIOLATED: ha_restarts_a_vm_beside_its_peer,
    Reason.YIELDED: a_host_is_patched("Yield"),
    Reason.BLOCKS_MAINTENANCE: a_host_is_patched("Hold"),
    Reason.EVACUATING: at_night(lambda night: night.enter("h1")),
    Reason.EVACUATION_WAITING: at_night(lambda night: night.enter("h1 h2")),
    Reason.DRAIN_BLOCKED: at_night(a_budget_refuses),
    Reason.GUEST_NOT_STOPPING: at_night(a_guest_hangs),
    Reason.NOT_BACK_FROM_MAINTENANCE: at_night(a_node_stays_down),
    Reason.RULE_CONFLICT: an_administrator_contradicts_our_rule,
    Reason.HOST_DOWN: a_host_fails,
    Reason.POWERED_OFF: a_vm_is_powered_off,
    Reason.SKEWED: a_vm_joins_its_peer_under({"topologySpreadConstraints": [{"topologyKey": "host"}]}),
    Reason.PREFERENCE_NOT_MET: a_vm_joins_its_peer_under(prefers_apart()),
}
OF_NODES = {
    Reason.VM_AMBIGUOUS: node("x", system_uuid=uuid_of("a")),
    Reason.GOVERNED_ELSEWHERE: node("x", annotations={names.MAY_MOVE: "true"}),
}


def reasons_written(pool):
    writes = [action for action in pool.actions if isinstance(action, Write)]
    conditions = (each for write in writes for each in dig(write.body, "status", "conditions") or ())
    return {each["reason"] for each in (*conditions, *pool.api.list(names.EVENT)[0])}


@pytest.mark.parametrize("reason", OF_NODES)
def test_each_reason_that_only_nodes_get_has_a_node_that_produces_it(reason):
    cluster = NodeCluster(apart(), a="h1")
    assert reason not in reasons_written(cluster)

    cluster.add(OF_NODES[reason])
    cluster.settle()

    assert reason in reasons_written(cluster)


@pytest.mark.parametrize("reason", [reason for reason in Reason if reason not in OF_NODES])
def test_each_reason_has_a_situation_that_produces_it(reason, monkeypatch):
    pool = Pool("a b", site=2 if reason in (Reason.MOVE_FAILED, Reason.POWER_ON_FAILED) else 3, maintenance="Yield")
    assert reason not in reasons_written(pool)

    SITUATIONS[reason](pool, monkeypatch)
    pool.settle()

    assert reason in reasons_written(pool)
