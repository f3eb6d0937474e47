"""The rules for every term but required anti-affinity on the host key. Each is read as kind: VMs [on hosts]."""

from dataclasses import replace

import pytest

from tests.scenario import Host
from tests.unit.scheduling.words import (
    DB,
    RACK,
    Plan,
    apart,
    group,
    hosts,
    on,
    racks,
    rather_apart,
    rather_on,
    rather_together,
    spread,
    together,
    vms,
)

SEVEN = "a@h1 b@h2 c@h3 d@h1 e@h2 f@h3 g@h1"
WORDS = {"antiAffinity": "apart", "affinity": "together", "vmHost": "run"}


def read(rule):
    where = f" on {' '.join(rule['hosts'])}" if "hosts" in rule else ""
    return f"{'must' if rule['required'] else 'should'} {WORDS[rule['type']]}: {' '.join(rule['members'])}{where}"


def rules(site, machines, existing=()):
    return Plan(site, machines, drs="fullyAutomated", rules=existing).output["rules"]


CASES = {
    "VMs that match each other and share a host are one rule": (
        hosts(2),
        vms("a@h1 b@h1 c@h1 d@h2", together()),
        ["must together: a b c"],
    ),
    "a follower is tied to one anchor, and not to every match": (
        hosts(2),
        vms("db1@h1 db2@h1", labels=DB) + vms("web@h1", together("host", DB)),
        ["must together: db1 web"],
    ),
    "a group on one host is tied": (hosts(2), vms("a@h1 b@h1", group(1, ["host"])), ["must together: a b"]),
    "preferred anti-affinity is layers, without single VMs": (
        hosts(4),
        vms(SEVEN, rather_apart()),
        ["should apart: a b c", "should apart: d e f"],
    ),
    "so is a host spread": (hosts(4), vms(SEVEN, spread()), ["should apart: a b c", "should apart: d e f"]),
    "a layer is split so that a host is spare": (
        hosts(4),
        vms("a@h1 b@h2 c@h3 d@h4", rather_apart()),
        ["should apart: a c", "should apart: b d"],
    ),
    "a host in maintenance is the spare": (
        [*hosts(2), Host("h3", state="maintenance")],
        vms("a@h1 b@h2", rather_apart()),
        ["should apart: a b"],
    ),
    "a host that hostAffinity rules out is not": (
        racks("aab"),
        vms("a@h1 b@h2", rather_apart(), on("rack In a")),
        ["must run: a b on h1 h2"],
    ),
    "two hosts get no layer": (hosts(2), vms("a@h1 b@h2", rather_apart()), []),
    "layers come from each VM's heaviest term": (
        hosts(4),
        [
            vm
            for pool, text in (("x", "a@h1 b@h2"), ("y", "c@h3"))
            for vm in vms(text, rather_apart(weight=10), rather_apart("host", {}, weight=20), pool=pool)
        ],
        ["should apart: a b c"],
    ),
    "preferred affinity needs none": (hosts(3), vms("a@h1 b@h1", rather_together()), []),
    "required hostAffinity is mandatory": (racks("aab"), vms("a@h1", on("rack In a")), ["must run: a on h1 h2"]),
    "preferred hostAffinity is not": (racks("aab"), vms("a@h1", rather_on("rack In a")), ["should run: a on h1 h2"]),
    "a VM that breaks its hostAffinity is left out": (
        racks("aab"),
        vms("a@h1 b@h3", on("rack In a")),
        ["must run: a on h1 h2"],
    ),
    "a required tag key ties each VM to its domain": (
        racks("aab"),
        vms("a@h1 b@h3", apart(RACK)),
        ["must run: a on h1 h2", "must run: b on h3"],
    ),
    "a preferred one does so softly": (racks("aab"), vms("a@h1", rather_apart(RACK)), ["should run: a on h1 h2"]),
    "a VM that is only avoided is tied too": (
        racks("ab"),
        vms("a@h1", apart(RACK)) + vms("b@h2"),
        ["must run: a on h1", "must run: b on h2"],
    ),
    "if it is in no domain, it is kept out of them": (
        racks("a--"),
        vms("a@h1", apart(RACK)) + vms("b@h2"),
        ["must run: a on h1", "must run: b on h2 h3"],
    ),
    "the cluster and datacenter keys need none": (hosts(2), vms("a@h1", apart("cluster"), spread("datacenter")), []),
}


@pytest.mark.parametrize(("site", "machines", "expected"), CASES.values(), ids=CASES)
def test_the_rules(site, machines, expected):
    assert sorted(map(read, rules(site, machines))) == expected


def test_a_host_group_follows_the_labels_and_keeps_its_name():
    machines = vms("a@h1", on("rack In a"))
    (before,) = rules(racks("aab"), machines)

    assert rules(racks("aba"), machines, [before]) == [before | {"hosts": ["h1", "h3"], "change": "edit"}]


def test_a_retag_moves_the_host_and_its_vms_to_the_other_domain_together():
    machines = vms("a@h1 b@h2 c@h3", spread(RACK))

    after = rules(racks("abb"), machines, rules(racks("aab"), machines))

    assert sorted(map(read, after)) == ["must run: a on h1", "must run: b c on h2 h3"]


def test_a_follower_keeps_its_anchor_when_another_arrives():
    machines = vms("db2@h1", labels=DB) + vms("web@h1", together("host", DB))
    before = rules(hosts(2), machines)

    after = rules(hosts(2), [replace(machines[0], name="db1"), *machines], before)

    assert [read(rule) for rule in after] == ["must together: db2 web"]
