"""The chart's values for evacuation."""

import pytest

from sandboxlib import SandboxError
from tests.install.rendering import arguments_of, rendered

ALLOWED = {"evacuation": {"allowShutdown": True, "settleSeconds": 5}}


def test_shutdown_is_allowed_only_on_request_and_never_to_an_observer():
    options = arguments_of(ALLOWED)

    assert (options.allow_shutdown, options.evacuation_settle_time) == (True, 5)
    assert not arguments_of({}).allow_shutdown
    assert not arguments_of(ALLOWED | {"observe": True}).allow_shutdown


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 1}, "at least 2 replicas"),
        ({"tolerations": [{"operator": "Exists"}]}, "tolerations"),
        ({"tolerations": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}, "tolerations"),
    ],
)
def test_shutdown_needs_a_replica_that_can_go_on_from_another_node(values, cause):
    with pytest.raises(SandboxError, match=f"evacuation.allowShutdown needs {cause}"):
        rendered(ALLOWED | values)
