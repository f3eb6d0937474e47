"""`audit` and `explain` agree with vCenter, and with the controller."""

from tests.e2e.support.builders import HOST_KEY, apart, machine, machine_set
from tests.plan.support import run


def test_audit_and_explain_say_what_vcenter_has(site, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(site.sandbox.folder.kubeconfig))
    together = {"vmAffinity": apart(HOST_KEY)["vmAntiAffinity"]}
    site.apply(machine_set("web", 4, apart(HOST_KEY)))
    for name in ("cp-1", "cp-2"):
        site.apply(*machine(name, site.template(), together, control_plane=True))
    hosts = {name: host.name for name, host in site.booted(5).items()}
    waiting, reason = site.waiting("0/3 hosts available")

    audit = run("audit", "-n", site.name, "-o", "json")

    control_plane, web = audit.json["pools"]
    assert {each["machine"]: each["host"] for pool in (control_plane, web) for each in pool["machines"]} == hosts
    assert (audit.code, control_plane["quorum"]["lostWithHosts"], web["sharedHosts"]) == (1, [hosts["cp-1"]], [])
    assert [(each["machine"], each["reason"]) for each in audit.json["problems"]] == [(waiting, reason)]

    refused = run("explain", waiting, "-n", site.name, "-o", "json")
    assert (refused.code, refused.json["reason"]) == (1, reason)
    assert [each["verdict"] for each in refused.json["hosts"][:3]] == ["refused"] * 3

    name = web["machines"][0]["machine"]
    running = run("explain", name, "-n", site.name, "-o", "json")
    assert (running.code, running.json["host"]) == (0, hosts[name])
    assert [each["host"] for each in running.json["hosts"] if each["verdict"] == "fits"] == [hosts[name]]
    assert running.json["rules"] == [rule.name for rule in site.vcenter.rules() if name in rule.vms]
