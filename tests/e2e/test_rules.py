"""DRS rules follow the Machines."""

from tests.e2e.support.builders import HOST_KEY, apart, machine_set


def rule_over(site, count):
    def find():
        rules, machines = site.vcenter.rules(), site.names("Machine")
        return rules[0] if len(machines) == count and [rule.vms for rule in rules] == [machines] else None

    return site.eventually(f"one rule over {count} Machines", find)


def test_a_rule_grows_shrinks_and_goes_with_its_pool(site):
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    first = rule_over(site, 2)

    site.scale("MachineSet", "web", 3)
    assert rule_over(site, 3).name == first.name
    assert len(set(site.booted(3).values())) == 3

    site.scale("MachineSet", "web", 2)
    assert rule_over(site, 2).name == first.name

    site.delete("MachineSet", "web")
    site.eventually("the VMs and the rule to go", lambda: not site.vcenter.vms() and not site.vcenter.rules())
    site.eventually("the Placements to go", lambda: not site.items("Placement"))


def test_no_rule_and_no_claim_outlives_the_cluster(site):
    site.apply(machine_set("web", 3, apart(HOST_KEY)))
    site.booted(3)
    rule_over(site, 3)

    site.delete("Cluster", "prod")

    site.eventually("the Cluster to go", lambda: not site.items("Cluster"))
    site.eventually("the rule and the claims to go", lambda: not site.vcenter.rules() + site.items("IPAddressClaim"))
    assert site.vcenter.vms() == {}
