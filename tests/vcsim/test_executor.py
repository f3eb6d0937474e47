"""Rule edits as the controller hands them out: many at once, and on facts that may be stale."""

from queue import SimpleQueue
from threading import Semaphore
from types import SimpleNamespace

import pytest

from capv_affinity.controller.executor import Executor
from capv_affinity.controller.fence import Fence
from capv_affinity.controller.poller import Poller
from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.model.actions import EditRules
from capv_affinity.model.sessions import SessionId
from capv_affinity.reconcile.attempts import Cause
from capv_affinity.rules.model import Change
from capv_affinity.vsphere.connection import Endpoint

EDIT = "ReconfigureComputeResource_Task"
NAME = "capv-affinity-prod-workers-0123abcd-0"


@pytest.fixture
def dc(site):
    hosts = [{"name": f"esx-{vm}", "vms": [{"name": vm, "cpus": 2, "memory": "1Gi"}]} for vm in "abcd"]
    return site({"name": "c1", "drs": "fullyAutomated", "hosts": hosts})


@pytest.fixture
def edit(dc, vcsim):
    """Hands out changes together, in turn to two sessions that write the server differently, and awaits their ends."""
    pollers = {
        SessionId(server, 0): Poller(
            Endpoint(server, dc.user, vcsim.password, vcsim.thumbprint),
            Fence(lambda: True),
            3600,
            lambda: None,
            Semaphore(),
        )
        for server in (vcsim.server, f"https://{vcsim.server}/sdk")
    }
    errors = SimpleQueue()
    executor = Executor(
        None, None, None, SimpleNamespace(pollers=pollers), None, lambda _, error, __: errors.put(error)
    )

    def run(*changes):
        for session, change in zip(pollers, changes, strict=False):
            executor.submit(EditRules(session, dc.cluster()._moId, ("default", "prod"), (change,), {}))
        ends = [errors.get(timeout=60) for _ in changes]
        assert all(error is None or error.cause is Cause.CONFLICT for error in ends), ends

    yield run
    executor.close(grace=0)
    for poller in pollers.values():
        poller.close()


def apart(dc, vms):
    return Rule(NAME, RuleType.ANTI_AFFINITY, frozenset(dc.vm(vm)._moId for vm in vms))


def test_of_two_edits_at_once_the_second_sees_the_first_and_does_not_overwrite_it(dc, edit):
    edit(Change(None, apart(dc, "ab")))
    dc.vcsim.inject(EDIT, hold=0.5, user=dc.user, times=1)

    edit(Change(apart(dc, "ab"), apart(dc, "abc")), Change(apart(dc, "ab"), apart(dc, "abd")))

    assert dc.vcsim.calls(dc.user).methods[EDIT] == 2
    assert len(dc.members()[NAME]) == 3


def test_a_rule_whose_member_has_vanished_is_read_again_and_edited_in_place(dc, edit):
    known = apart(dc, "abc")
    edit(Change(None, known))
    key, stale = dc.rules()[NAME].key, Change(known, apart(dc, "abcd"))
    dc.wait(dc.vm("c").PowerOffVM_Task())
    dc.wait(dc.vm("c").Destroy_Task())

    edit(stale)
    assert dc.members() == {NAME: ["a", "b"]}
    edit(Change(apart(dc, "ab"), apart(dc, "abd")))

    assert (dc.members(), dc.rules()[NAME].key) == ({NAME: ["a", "b", "d"]}, key)
