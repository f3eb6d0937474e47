"""`plan` and `snapshot` against a vCenter."""

from pathlib import Path

import pytest
import yaml

from sandboxlib.inventory import read_inventory
from tests.builders import REQUIRED, apart
from tests.plan.support import host, machine, run, save, template, workers


@pytest.fixture
def dc(site, tmp_path, monkeypatch):
    racked = [host(f"esx-{n}", tags={"rack": rack}) for n, rack in enumerate(("01", "01", "no", "b"), 1)]
    racked[0]["vms"] = [{"name": "db", "cpus": 8, "memory": "60Gi"}]
    racked[3]["state"] = "maintenance"
    local = [host(f"esx-{n}", datastores=[f"local-{n}"]) for n in (5, 6)]
    dc = site(
        {"name": "c1", "drs": "fullyAutomated", "resourcePools": ["k8s"], "hosts": racked},
        {"name": "c2", "hosts": local},
        datastores=[{"name": "local-6", "free": "500Gi"}],
    )
    monkeypatch.chdir(tmp_path)
    vcsim = dc.vcsim
    settings = {"SERVER": vcsim.server, "USERNAME": dc.user, "PASSWORD": vcsim.password}
    for name, value in (settings | {"TLS_THUMBPRINT": vcsim.thumbprint}).items():
        monkeypatch.setenv(f"VSPHERE_{name}", value)
    return dc


def manifests(dc):
    network = {"devices": [{"networkName": "VM Network"}]}
    racks = {"vmAntiAffinity": {REQUIRED: {"topologyKey": "tag.vmware.io/rack"}}, "capacity": {"memoryOvercommit": 1}}
    web = workers("web", 2, apart())
    return [
        template(datacenter=dc.name, resourcePool="c1/Resources/k8s", memoryMiB=8192, network=network),
        template("local", datacenter=dc.name, resourcePool=f"/{dc.name}/host/c2/Resources", datastore="local-5"),
        web,
        machine("old", owner=web),
        workers("racks", 3, racks),
        workers("edge", 2, apart() | {"datastores": ["local-*"]}, uses="local"),
    ]


def test_a_snapshot_plans_as_the_vcenter_does_and_neither_writes(dc):
    old = dc.clone("old", host="esx-3")
    dc.power_on(old)
    dc.add_rule("not beside the database", [old, dc.vm("db")])
    arguments = "plan", "-f", save("in.yaml", manifests(dc)), "-o", "json", "--drain", f"{dc.name}/host/c1/esx-3"
    live = run(*arguments)
    assert (live.hosts["old"], live.rows["old"]["existing"]) == ("esx-3", True)
    assert [live.hosts[f"racks-{n}"] for n in range(3)] in (["esx-2", "esx-3", None], ["esx-3", "esx-2", None])
    assert {row["datastore"] for row in live.rows.values()} == {None, "local-6"}
    assert "not beside the database" in live.json["drain"][0]["reason"]

    for output in ("yaml", "json"):
        snapshot = run("snapshot", "--datacenter", dc.name, "-o", output)
        assert run(*arguments, "--inventory", save("snapshot", snapshot.out)) == live
    calls = dc.vcsim.calls(dc.user)
    assert (calls.writes, calls.sessions) == (0, 0)


def test_the_sandbox_can_be_built_from_a_snapshot(dc):
    snapshot = run("snapshot", "--datacenter", dc.name).out
    copy = f"{dc.name}-copy"
    dc.vcsim.apply(read_inventory(Path(save("site.yaml", snapshot.replace(dc.name, copy)))))
    save("in.yaml", manifests(dc))
    original = run("plan", "-f", "in.yaml", "-o", "json")
    save("in.yaml", Path("in.yaml").read_text().replace(dc.name, copy))
    assert run("plan", "-f", "in.yaml", "-o", "json") == original


def test_a_snapshot_keeps_text_as_text(dc):
    (c1, _) = yaml.safe_load(run("snapshot", "--datacenter", dc.name).out)["computeClusters"]
    assert [(each["tags"]["rack"], each["state"], each["memory"]) for each in c1["hosts"][1:]] == [
        ("01", "connected", "64Gi"),
        ("no", "connected", "64Gi"),
        ("b", "maintenance", "64Gi"),
    ]
    assert "rack" not in run("snapshot", "--datacenter", dc.name, "--no-tags").out


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("PASSWORD", "wrong-secret", "was refused"),
        ("TLS_THUMBPRINT", "", "give --thumbprint or VSPHERE_TLS_THUMBPRINT"),
        ("TLS_THUMBPRINT", "00" * 32, "not the one given"),
    ],
)
def test_a_vcenter_that_cannot_be_used_is_named(dc, monkeypatch, variable, value, cause):
    monkeypatch.setenv(f"VSPHERE_{variable}", value)
    for result in (run("snapshot"), run("plan", "-f", save("in.yaml", workers()))):
        assert result.refusal.startswith(f"vCenter {dc.vcsim.server}: ")
        assert cause in result.refusal
        assert "wrong-secret" not in result.refusal


def test_a_certificate_authority_may_stand_in_for_the_thumbprint(dc, monkeypatch):
    monkeypatch.delenv("VSPHERE_TLS_THUMBPRINT")
    arguments = "snapshot", "--datacenter", dc.name
    assert run(*arguments, "--vcenter-ca-file", save("ca.pem", dc.vcsim.certificate)).code == 0
    monkeypatch.setenv("GOVC_TLS_CA_CERTS", "gone.pem")
    assert "gone.pem" in run(*arguments).refusal


def test_an_unknown_datacenter_is_refused(dc):
    assert run("snapshot", "--datacenter", "nowhere").refusal == "datacenter 'nowhere' was not found"
