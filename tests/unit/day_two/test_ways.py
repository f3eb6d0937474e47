"""Which way of `evacuation` a VM takes, and the ways Migrate and Replace."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import annotations_of
from capv_affinity.inventory.model import Drs, Volumes
from capv_affinity.policy.disruption import DisruptionPolicy
from tests.builders import apart, host, together
from tests.unit.day_two.night import Night

HOME = {"a": "h1", "b": "h2", "c": "h3"}


@pytest.mark.parametrize(
    ("layers", "ways"),
    [
        ([{}], None),
        ([{"evacuation": ["Shutdown", "Migrate"]}, {}], ["Shutdown", "Migrate"]),
        (
            [{"evacuation": ["Replace", "Shutdown", "Migrate"]}, {"evacuation": ["Migrate", "Replace"]}],
            ["Replace", "Migrate"],
        ),
        ([{"evacuation": ["Shutdown"]}, {"evacuation": []}], []),
        ([{"evacuation": ["Shutdown"], "mode": "PlaceOnly"}], None),
        ([{"evacuation": ["Migrate"], "mode": "PlaceOnly"}, {"evacuation": ["Shutdown", "Migrate"]}], ["Migrate"]),
    ],
)
def test_layers_intersect(layers, ways):
    merged = DisruptionPolicy.of([*map(Declaration.parse, layers)]).evacuation

    assert (merged if merged is None else [way.value for way in merged]) == ways


@pytest.mark.parametrize(
    ("value", "problem"),
    [(["Migrate", "Migrate"], "lists Migrate more than once"), (["ShutDown"], "Shutdown"), ("Migrate", "list")],
)
def test_a_bad_list_is_refused(value, problem):
    with pytest.raises(InvalidError, match=problem):
        Declaration.parse({"evacuation": value})


@pytest.mark.parametrize("drs", ["disabled", "manual", "partiallyAutomated"])
def test_migrate_goes_to_a_valid_host_whatever_the_drs_mode(drs):
    night = Night(site=4, drs=drs, evacuation=["Migrate", "Shutdown"])

    night.enter("h1")

    assert (night.migrations(), night.in_maintenance(), night.traces()) == ([("a", "h4")], ["h1"], set())


@pytest.mark.parametrize("more", [{"site": 4}, {"maintenance": "Yield"}])
def test_a_vm_that_drs_will_move_is_left_to_it(more):
    night = Night(drs="fullyAutomated", evacuation=["Migrate", "Shutdown"], **more)

    night.enter("h1")

    assert (night.hosts(), night.step_of("a")) == (HOME, None)


def test_a_vm_that_drs_cannot_move_is_shut_down():
    night = Night(drs="fullyAutomated", evacuation=["Migrate", "Shutdown"])

    night.enter("h1")

    assert (night.off(), night.rules()) == (["a"], [["a", "b", "c"]])


def test_under_hold_no_term_gives_way_and_the_placement_says_what_would_help():
    night = Night(evacuation=["Migrate"])

    night.enter("h1")

    assert night.migrations() == []
    assert "Migrate is not possible: no other host is valid" in night.note("a")
    assert "maintenance: Yield would let it go to h2" in night.note("a")


@pytest.mark.parametrize("drs", ["disabled", "manual"])
def test_with_yield_three_hosts_are_patched_one_at_a_time_and_the_pool_ends_spread(drs):
    night = Night(drs=drs, evacuation=["Migrate"], maintenance="Yield")
    night.enter("h1 h2")

    assert night.in_maintenance() == ["h1"]
    assert night.note("b").endswith("waits for its Cluster to finish with h1")
    night.leave("h1")
    assert night.in_maintenance() == ["h2"]
    night.leave("h2")
    night.enter("h3")
    assert night.in_maintenance() == ["h3"]
    night.leave("h3")

    assert (sorted(night.hosts().values()), night.traces()) == (["h1", "h2", "h3"], set())


def test_a_shutdown_does_not_yield():
    night = Night(maintenance="Yield")

    night.enter("h1")

    assert (night.off(), night.annotated(names.YIELDED)) == (["a"], [])


def test_do_not_disrupt_keeps_a_vm_in_its_rules_so_that_drs_leaves_it():
    night = Night(drs="fullyAutomated", maintenance="Yield", evacuation=None)
    night.annotate("a", names.DO_NOT_DISRUPT, "true")

    night.enter("h1")

    assert night.rules() == [["a", "b", "c"]]
    assert night.note("a").endswith("it has capv-affinity.io/do-not-disrupt")


@pytest.mark.parametrize(("datastores", "hosts"), [(None, {"b": "h2", "c": "h3"}), (["local-*"], HOME | {"a": "h4"})])
def test_a_local_disk_migrates_only_if_datastores_allows(datastores, hosts):
    site = [host(f"h{n}", datastores=frozenset({"shared", f"local-h{n}"})) for n in range(1, 5)]
    night = Night(site=site, evacuation=["Migrate", "Shutdown"], datastores=datastores)
    night.vcenter.change_vm("a", datastores=frozenset({"local-h1"}), volumes=Volumes())

    night.enter("h1")

    assert night.hosts() == hosts


def test_a_drs_override_rules_out_migrate():
    night = Night(site=4, drs="fullyAutomated", evacuation=["Migrate", "Shutdown"])
    night.override("a", Drs.DISABLED)

    night.enter("h1")

    assert night.off() == ["a"]


def test_once_every_host_has_refused_the_migration_the_next_way_is_used():
    night = Night(site=5, evacuation=["Migrate", "Shutdown"])
    night.vcenter.refusing["Move"] |= {"h4", "h5"}

    night.enter("h1")
    night.wait(10)

    assert (sorted(night.vcenter.refused), night.off()) == ([("a", "h4"), ("a", "h5")], ["a"])


def test_a_refused_migration_with_no_other_way_is_reported_and_tried_again():
    night = Night(site=4, evacuation=["Migrate"])
    night.vcenter.refusing["Move"].add("h4")

    night.enter("h1")
    assert night.note("a").startswith("BlocksMaintenance: h1 cannot enter maintenance: cannot move the VM to h4")
    night.vcenter.refusing["Move"].clear()
    night.wait(120)

    assert night.in_maintenance() == ["h1"]


@pytest.mark.parametrize("drs", ["disabled", "manual"])
def test_vms_that_must_share_a_host_arrive_together(drs):
    night = Night(kind="MachineDeployment", drs=drs, terms=together(), evacuation=["Migrate"])

    night.enter("h1")

    assert (night.in_maintenance(), len(set(night.hosts().values()))) == (["h1"], 1)


def replacing(**more):
    night = Night(**({"kind": "MachineDeployment", "site": 5, "evacuation": ["Replace"]} | more))
    night.add_health_check()
    return night


def test_a_machine_that_its_health_check_skips_takes_the_next_way():
    night = replacing(evacuation=["Replace", "Shutdown"])
    night.annotate("a", names.SKIP_REMEDIATION, "")

    night.enter("h1")

    assert (night.annotated(names.REMEDIATE), night.off()) == ([], ["a"])


def test_replace_marks_one_machine_and_the_next_when_the_replacement_is_ready():
    night = replacing()

    night.enter("h1 h2")
    assert night.annotated(names.REMEDIATE) == ["a"]
    assert annotations_of(night.get(names.MACHINE, "a"))[names.REMEDIATE] == names.FOR_EVACUATION
    night.remove("a")
    assert night.annotated(names.REMEDIATE) == []
    night.join("new")

    assert night.annotated(names.REMEDIATE) == ["b"]


def test_a_cancelled_maintenance_withdraws_the_mark():
    night = replacing()
    night.enter("h1")

    night.leave("h1")

    assert night.traces() == set()


def test_a_mark_that_nothing_acts_on_is_reported():
    night = replacing()
    night.enter("h1")

    night.wait(600)

    assert night.note("a").endswith("its MachineHealthCheck has not acted")


def test_replace_needs_a_valid_host():
    night = replacing(site=3, terms=apart(), evacuation=["Replace", "Shutdown"])

    night.enter("h1")

    assert (night.annotated(names.REMEDIATE), night.off()) == ([], ["a"])


def test_replace_needs_a_health_check():
    night = Night(kind="MachineDeployment", site=4, evacuation=["Replace"])

    night.enter("h1")

    assert night.traces() == set()
    assert night.note("a").endswith("Replace is not possible: no MachineHealthCheck covers it")
