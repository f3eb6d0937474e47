"""`check` against an apiserver that has our CRDs and nothing else."""

import copy

import pytest

from capv_affinity.api import crds
from capv_affinity.cli.commands.check.kubernetes import differs
from tests.plan.support import run

pytestmark = pytest.mark.usefixtures("client")


def crd_finding():
    result = run("check", "--only=kubernetes", "-o", "json")
    (found,) = (each for each in result.json["checks"] if each["check"] == "CRDs")
    return result.code, found


def test_the_crds_that_are_missing_are_named():
    code, found = crd_finding()

    assert (code, found["status"]) == (1, "failed")
    assert {"Machine.cluster.x-k8s.io", "VSphereVM.infrastructure.cluster.x-k8s.io"} <= set(found["objects"])
    assert not any(kind.endswith("capv-affinity.io") for kind in found["objects"])


def test_a_crd_of_another_release_is_told_from_ours(client):
    ours = crds.definitions()[0]
    assert not differs(client, ours)

    other = copy.deepcopy(ours)
    del other["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["surge"]

    assert differs(client, other)
