"""What a reading shows, and when."""

from pyVmomi import vim

from capv_affinity.inventory.model import Rule, RuleType, Vm
from capv_affinity.reports.privileges import Privilege
from capv_affinity.vsphere.conformance.probe import expect
from capv_affinity.vsphere.conformance.scratch import PATIENCE, Scratch
from capv_affinity.vsphere.follower import Follower
from capv_affinity.vsphere.moves import cold_move
from capv_affinity.vsphere.privileges import lacking_on
from capv_affinity.vsphere.tasks import ENTER_MAINTENANCE, await_task


def prompt_updates(scratch: Scratch) -> None:
    """A poll for changes shows every write that ended before it: a new VM, a move, a rule, a destroyed VM."""
    source, target = scratch.two_hosts()
    follower = Follower(scratch.session)
    follower.read()
    a, b = scratch.vm("a", source), scratch.vm("b", source)
    expect(b._moId in follower.read().vms, "a new VM was not shown")

    cold_move(scratch.session, a._moId, source, target, scratch.place.pool)
    moved = follower.read().vms[a._moId]
    expect(moved.host == target, "a move was not shown")
    expect(not moved.busy, "the VM was still shown as busy after its move")

    rule = Rule(scratch.prefix + "apart", RuleType.ANTI_AFFINITY, frozenset({a._moId, b._moId}))
    scratch.write(rule)
    expect(rule in follower.read().compute_clusters[scratch.place.compute_cluster].rules, "a rule was not shown")

    scratch.do(b.Destroy_Task)
    expect(b._moId not in follower.read().vms, "a destroyed VM was still shown")


def visible_task(scratch: Scratch) -> None:
    """A move is among its VM's recent tasks as soon as the call that starts it returns."""
    source, target = scratch.two_hosts()
    vm = scratch.vm("a", source)
    session = scratch.session
    spec = vim.vm.RelocateSpec(
        host=session.object(vim.HostSystem, target), pool=session.object(vim.ResourcePool, scratch.place.pool)
    )
    task = session.call(lambda: vm.RelocateVM_Task(spec))
    try:
        listed = scratch.look(vm, "recentTask").ids("recentTask")
    finally:
        await_task(session, task, PATIENCE)
    expect(task._moId in listed, "it was not listed")


def maintenance_task(scratch: Scratch) -> None:
    """The task that takes a host into maintenance has the id by which we know it."""
    description = scratch.look(scratch.session.content.taskManager, "description").values["description"]
    expect(any(method.key == ENTER_MAINTENANCE for method in description.methodInfo), f"none is {ENTER_MAINTENANCE}")


def ended_session(scratch: Scratch) -> None:
    """A session that has ended says so, and never looks like a vCenter in which nothing changes."""
    session = scratch.session
    follower = Follower(session)
    follower.read()
    vm = scratch.vm("a")
    session.call(lambda: session.content.sessionManager.Logout())
    expect(vm._moId in follower.read().vms, "a poll after the session's end missed a new VM")
    session.call(lambda: session.content.sessionManager.Logout())
    expect(scratch.look(vm, "name").values, "a read after the session's end came back empty")


def bulk_tags(scratch: Scratch) -> None:
    """The REST API lists the tags of many objects in one request, for the same user."""
    scratch.session.tags.read(dict.fromkeys(scratch.place.hosts, "HostSystem"))


def privilege_query(scratch: Scratch) -> None:
    """vCenter tells a session which privileges it holds, as `check` asks it."""
    source, target = scratch.two_hosts()
    vm = scratch.vm("a", source)
    cold_move(scratch.session, vm._moId, source, target, scratch.place.pool)
    denied = lacking_on(scratch.session, Privilege.COLD_MIGRATE, [Vm(id=vm._moId, path="", host=target)])
    expect(not denied, f"it denies {Privilege.COLD_MIGRATE}, which has just been used")
