"""People, DRS and HA change things behind our back."""

import pytest

from tests.e2e.support.builders import HOST_KEY, apart, machine_set, policy

pytestmark = pytest.mark.overlap


@pytest.mark.overlap(slow=True)
def test_a_rule_comes_back_when_deleted_disabled_or_edited_and_follows_drs_off_and_on(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("web", 3, apart(HOST_KEY)))
    vms = list(site.booted(3))
    rule = site.one_rule_over(*vms)

    site.rule_editor.delete(rule.name)
    assert site.one_rule_over(*vms) == rule

    site.rule_editor.disable(rule.name)
    assert site.one_rule_over(*vms) == rule

    site.rule_editor.set_members(rule.name, *vms[:2])
    assert site.one_rule_over(*vms) == rule

    site.admin.set_drs("c1", "disabled")
    site.eventually("the rule to go", lambda: not site.vcenter.rules())

    site.admin.set_drs("c1", "manual")
    assert site.one_rule_over(*vms) == rule
    assert site.live_moves() == []


def test_a_vm_that_is_moved_onto_a_peer_is_reported_on_both_and_left_for_drs_to_correct(new_site):
    site = new_site.with_cluster()
    site.apply(policy("web", apart(HOST_KEY)), machine_set("web", 2))
    one, other = site.booted(2)
    site.judged("True", one, other)

    site.admin.force(one, site.hosts()[other])

    site.judged("False", one, other, reason="Violated", timeout=30)
    site.eventually("the policy to count", lambda: site.get("PlacementPolicy", "web")["status"]["violating"] == 2)

    site.admin.run_drs("c1")

    site.judged("True", one, other)
    assert len(set(site.hosts().values())) == 2
    assert site.live_moves() == []


def test_a_bad_edit_of_a_declaration_freezes_the_rule(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    site.running(2)
    vms = site.hosts()
    rule = site.one_rule_over(*vms)
    writes = site.admin.writes()

    site.apply(machine_set("web", 2, apart("hostnme")))
    site.judged("Unknown", *vms, reason="InvalidDeclaration")
    site.apply(machine_set("web", 2, apart(HOST_KEY)))
    site.judged("True", *vms)

    assert site.vcenter.rules() == [rule]
    assert site.admin.writes() == writes
