"""Which vCenter is asked, and with what."""

import argparse

import pytest

from capv_affinity.cli.options import add_vcenter_options
from capv_affinity.cli.vcenter import named_servers
from tests.plan.support import run, save, workers

GOVC = {"GOVC_URL": "https://A.test:443/sdk", "GOVC_USERNAME": "g", "GOVC_PASSWORD": "gp", "GOVC_INSECURE": "1"}
CLUSTERCTL = {"VSPHERE_SERVER": "b.test", "VSPHERE_USERNAME": "v", "VSPHERE_PASSWORD": "vp"}
A, B = ("a.test", "g", "gp", "", True), ("b.test", "v", "vp", "", False)


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        ("", GOVC | CLUSTERCTL, [A, B]),
        ("", {"GOVC_URL": "me%40site:p%2Fw@a.test"}, [("a.test", "me@site", "p/w", "", False)]),
        ("--server b.test --thumbprint T", GOVC | CLUSTERCTL, [("b.test", "v", "vp", "T", False), A]),
        ("--server c.test", GOVC, [("c.test", "", "", "", False), A]),
        ("--username me", GOVC | CLUSTERCTL, [("a.test", "me", "gp", "", True), B]),
        ("--server c.test", GOVC | {"GOVC_URL": ""}, [("c.test", "g", "gp", "", True)]),
        ("--insecure-skip-vcenter-verification", CLUSTERCTL, [("b.test", "v", "vp", "", True)]),
        ("--username me --password secret", {}, []),
    ],
)
def test_settings_hold_for_the_server_that_they_name(flags, variables, expected):
    parser = argparse.ArgumentParser()
    add_vcenter_options(parser)
    assert [each[:5] for each in named_servers(parser.parse_args(flags.split()), variables)] == expected


def test_what_is_missing_is_named():
    assert "no vCenter is given" in run("plan", "-f", save("in.yaml", workers())).refusal
    assert "no credentials for 127.0.0.1:1: set GOVC_USERNAME" in run("snapshot", "--server", "127.0.0.1:1").refusal
