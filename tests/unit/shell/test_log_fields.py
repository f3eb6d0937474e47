"""The log names an action and its object in plain text."""

import pytest

from capv_affinity.api.objects import Ref
from capv_affinity.controller.log_fields import fields_of
from capv_affinity.model.actions import EditRules, NodeCall, Reread, ShutDown, Verb, Write
from capv_affinity.model.nodes import NodeRef, NodeTask
from capv_affinity.model.sessions import SessionId
from capv_affinity.providers.capv.capv_names import VSPHERE_VM

VM, SESSION = Ref(VSPHERE_VM, "team", "a"), SessionId("vc")


@pytest.mark.parametrize(
    ("action", "purpose", "subject"),
    [
        (Write("pause", Verb.PATCH, VM, {}), "pause", "VSphereVM team/a"),
        (ShutDown(SESSION, VM, "vm-1", "host-1"), "shut the guest down", "VSphereVM team/a"),
        (NodeCall(NodeRef("team", "prod", "a"), NodeTask.DRAIN), "drain the Node a", "Cluster team/prod"),
        (EditRules(SESSION, "c1", ("team", "prod"), (), {}), "write the DRS rules", "Cluster team/prod"),
        (Reread(SESSION), "read vCenter", "vCenter vc"),
    ],
)
def test_an_action_is_logged_in_words(action, purpose, subject):
    assert fields_of(action) == {"action": purpose, "object": subject}
