"""Shutting a guest down for its host's maintenance, through the executor."""

from queue import SimpleQueue
from threading import Semaphore
from types import SimpleNamespace

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Ref
from capv_affinity.controller.executor import Executor
from capv_affinity.controller.fence import Fence
from capv_affinity.controller.poller import Poller
from capv_affinity.model.actions import Move, ShutDown
from capv_affinity.model.sessions import SessionId
from capv_affinity.providers.capv.capv_names import VSPHERE_VM
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.reconcile.attempts import Cause
from capv_affinity.vsphere.connection import Endpoint
from sandboxlib.admin import PowerChange
from sandboxlib.waiting import wait_for


@pytest.fixture
def dc(site):
    dc = site()
    dc.power_on(dc.clone("a", host="esx-1"))
    dc.admin.enter_maintenance("esx-1")
    dc.pause, dc.is_leader = names.FOR_EVACUATION, True
    return dc


def shut_down(dc):
    return carry_out(dc, ShutDown)


def carry_out(dc, kind, *more):
    """Return the error of an action on the VM that is on esx-1."""
    vcsim, errors = dc.vcsim, SimpleQueue()
    endpoint, session = Endpoint(vcsim.server, dc.user, vcsim.password, vcsim.thumbprint), SessionId(vcsim.server)
    poller = Poller(endpoint, Fence(lambda: dc.is_leader), 3600, lambda: None, Semaphore())
    client = SimpleNamespace(get=lambda _: {"metadata": {"annotations": {names.PAUSED: dc.pause}}})
    vcenters = SimpleNamespace(pollers={session: poller})
    executor = Executor(client, CAPV, None, vcenters, None, lambda _, error, __: errors.put(error))
    try:
        executor.submit(kind(session, Ref(VSPHERE_VM, "default", "a"), dc.vm("a")._moId, dc.host("esx-1")._moId, *more))
        return errors.get(timeout=60)
    finally:
        executor.close(grace=0)
        poller.close()


def test_the_guest_shuts_down_and_its_host_enters_maintenance(dc):
    assert shut_down(dc) is None

    wait_for("the maintenance", lambda: dc.host("esx-1").runtime.inMaintenanceMode, interval=0.05)
    assert dc.admin.power_changes(dc.user) == [PowerChange("a", "esx-1", "guestShutdown", dc.user)]


@pytest.mark.parametrize(("pause", "host"), [(names.FOR_EVACUATION, "esx-2"), ("somebody else's", "esx-1")])
def test_a_vm_that_is_off_is_moved_only_under_our_pause(dc, pause, host):
    dc.admin.cancel_maintenance("esx-1")
    dc.wait(dc.vm("a").PowerOff())
    dc.pause = pause

    carry_out(dc, Move, dc.host("esx-2")._moId, "")

    assert dc.vm("a").runtime.host == dc.host(host)


def start_a_task(dc):
    dc.vcsim.inject("PowerOffVM_Task", hold=60)
    dc.vm("a").PowerOff()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda dc: dc.admin.cancel_maintenance("esx-1"), "no longer entering maintenance"),
        (lambda dc: dc.admin.force("a", "esx-2"), "moved or powered off"),
        (lambda dc: dc.wait(dc.vm("a").PowerOff()), "moved or powered off"),
        (start_a_task, "a task is running"),
        (lambda dc: setattr(dc, "pause", "somebody else's"), "no longer paused"),
        (lambda dc: setattr(dc, "is_leader", False), "not sent"),
    ],
)
def test_nothing_is_sent_once_a_precondition_is_gone(dc, change, cause):
    change(dc)

    error = shut_down(dc)

    assert error.cause is Cause.CONFLICT
    assert cause in error.message
    assert dc.admin.writes(dc.user) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda dc: dc.admin.set_guest("a", "withoutTools"), "VMware Tools is not running in the guest"),
        (
            lambda dc: dc.vcsim.withhold(dc.user, ["VirtualMachine.Interact.PowerOff"]),
            "the privilege VirtualMachine.Interact.PowerOff is missing on VirtualMachine a",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_the_vm_is_not_powered_off(dc, change, cause):
    change(dc)

    error = shut_down(dc)

    assert error.cause is Cause.OTHER
    assert cause in error.message
    assert dc.vm("a").runtime.powerState == "poweredOn"
