"""What `validate` judges, and what it leaves to `plan`."""

from tests.builders import apart, policy
from tests.plan.support import plan, template, validate, workers


def test_validate_checks_what_makes_no_machine_yet():
    manifests = [workers(replicas=0, declares={"podAffinity": {}}), policy("idle", apart("rack"), a="b")]
    problems = validate(manifests, "-o", "json").json["problems"]
    assert [(each["file"], each["kind"], each["name"]) for each in problems] == [
        ("in.yaml", "MachineDeployment", "md"),
        ("in.yaml", "PlacementPolicy", "idle"),
    ]
    assert problems[1]["field"] == "spec.vmAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey"
    assert plan(manifests).code == 1


def test_validate_finds_declarations_that_cannot_hold_together():
    result = validate([workers(declares={"group": {"minMember": 2}}), policy("p", {"group": {"minMember": 3}})])
    assert result.code == 1
    assert "two declarations give different groups" in result.out


def test_validate_does_not_pass_an_empty_export_in_silence():
    assert validate(b"").out.startswith("warning: the input has no object")


def test_validate_does_not_ask_whether_machines_fit():
    assert validate([workers(replicas=10**9, declares=apart()), template()]).out == "No problems\n"
