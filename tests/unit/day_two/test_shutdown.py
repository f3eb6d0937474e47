"""`evacuation: [Shutdown]`: each step, and each way of being interrupted."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import annotations_of
from capv_affinity.inventory.model import HostState, Volumes
from capv_affinity.model.actions import NodeCall, ShutDown
from capv_affinity.model.evacuation import Step
from capv_affinity.providers.capv import capv_names
from tests.builders import host
from tests.unit.day_two.night import Night, shuts_down

HOME = {"a": "h1", "b": "h2", "c": "h3"}
VM = capv_names.VSPHERE_VM


def test_a_host_is_emptied_and_its_vm_comes_back_with_nothing_left_behind():
    night = Night()

    night.enter("h1")

    assert (night.off(), night.in_maintenance()) == (["a"], ["h1"])
    assert night.traces() == {("a", key) for key in (names.EVACUATION, names.SKIP_REMEDIATION, names.PAUSED, "cordon")}
    assert night.status("a")["message"].startswith("The VM is shut down for the maintenance of h1")
    night.leave("h1")
    night.wait(60)
    assert (night.hosts(), night.traces(), night.decide()) == (HOME, set(), [])


def test_an_uneventful_night_gives_no_warning():
    night = Night()

    night.enter("h1 h2")
    for each in ("h1", "h2"):
        night.leave(each)
        night.wait(60)

    assert (night.nodes["b"].boots, night.warnings()) == (2, {})


def test_a_controller_that_restarts_after_every_action_gets_through():
    night = Night()
    carry_out = night._carry_out

    def and_restart(action):
        carry_out(action)
        if not isinstance(action, NodeCall) and action.purpose != "read vCenter":
            night.restart()

    night._carry_out = and_restart
    night.enter("h1")
    assert night.in_maintenance() == ["h1"]
    night.leave("h1")
    night.wait(90)

    assert (night.hosts(), night.traces()) == (HOME, set())


def test_a_budget_delays_the_shutdown_and_is_named():
    night = Night()
    night.nodes["a"].protected.add("Pod db")

    night.enter("h1")
    night.wait(3600)

    assert (night.off(), night.note("a")) == ([], "DrainBlocked: The drain for the maintenance of h1 waits for Pod db")
    night.nodes["a"].protected.clear()
    night.wait(5)
    assert night.off() == ["a"]


def test_a_workload_cluster_that_does_not_answer_blocks_the_drain():
    night = Night()
    night.silent.add("prod")

    night.enter("h1")

    assert night.off() == []
    assert night.note("a").startswith("DrainBlocked")
    assert night.note("a").endswith("cannot drain the Node a: no answer")


def test_health_checks_resume_when_a_drain_is_called_off_even_if_the_node_cannot_be_reached():
    night = Night()
    night.silent.add("prod")
    night.enter("h1")

    night.leave("h1")

    assert night.traces() == {("a", names.EVACUATION)}


def test_a_guest_that_does_not_stop_is_asked_again_and_reported():
    night = Night()
    night.hanging.add("a")

    night.enter("h1")
    night.run_for(310, every=10)

    assert night.note("a").startswith("GuestNotStopping")
    assert sum(isinstance(action, ShutDown) for action in night.actions) == 6


def test_a_maintenance_that_is_cancelled_during_the_drain_is_undone_at_once():
    night = Night()
    night.nodes["a"].protected.add("db")
    night.enter("h1")

    night.leave("h1")

    assert (night.hosts(), night.traces(), night.nodes["a"].boots) == (HOME, set(), 1)


def test_a_guest_that_stops_only_after_the_cancellation_holds_up_the_next_member():
    night = Night()
    night.hanging.add("a")
    night.enter("h1")
    night.leave("h1")

    night.enter("h2")
    night.wait(200)
    assert night.step_of("b") is None
    night.stop("a")
    night.wait(5)
    night.wait(60)

    assert (night.off(), night.nodes["a"].boots) == (["b"], 2)


def test_a_guest_that_never_stops_is_handed_back_after_a_cancellation():
    night = Night()
    night.hanging.add("a")
    night.enter("h1")

    night.leave("h1")
    assert night.note("a").endswith("if the guest never stopped")
    night.wait(300)
    night.wait(60)

    assert (night.hosts(), night.traces()) == (HOME, set())


def test_a_ready_node_with_its_old_boot_id_is_not_trusted_just_after_an_outage_of_its_cluster():
    night = Night()
    night.enter("h1")
    night.silent.add("prod")
    night.leave("h1")
    night.nodes["a"].boots = 1  # Nothing has updated the Node since the shutdown.
    night.wait(600)

    night.silent.clear()
    night.wait(60)

    assert (night.step_of("a"), night.nodes["a"].cordon) == (Step.STARTING, "us")
    night.nodes["a"].boots = 2
    night.wait(5)
    assert night.nodes["a"].cordon == ""


def test_a_reboot_between_the_drain_and_the_shutdown_is_not_taken_for_the_return():
    night = Night()
    night.hanging.add("a")
    night.enter("h1")
    night.nodes["a"].boots += 1
    night.stop("a")
    night.wait(5)

    night.vcenter.set_state("h1", HostState.CONNECTED)
    night.settle(until=lambda: night.step_of("a") is Step.STARTING)

    assert '"bootID": "boot-2"' in annotations_of(night.get(names.MACHINE, "a"))[names.EVACUATION]


def test_a_vm_boots_though_its_workload_cluster_does_not_answer():
    night = Night()
    night.enter("h1")
    night.silent.add("prod")

    night.leave("h1")

    assert night.hosts() == HOME


def test_what_others_have_set_stays():
    night = Night()
    night.nodes["a"].cordon = "a person"
    night.annotate("a", names.SKIP_REMEDIATION, "")

    night.enter("h1")
    night.leave("h1")
    night.wait(60)

    assert (night.nodes["a"].boots, night.traces()) == (2, {("a", "cordon"), ("a", names.SKIP_REMEDIATION)})


def test_a_vm_that_somebody_else_has_paused_is_not_shut_down():
    night = Night()
    night.annotate("a", names.PAUSED, "", VM)

    night.enter("h1")

    assert night.off() == []
    assert "waits for somebody else's pause of its VSphereVM" in night.note("a")


def test_the_node_stays_cordoned_and_unchecked_until_it_is_ready():
    night = Night()
    night.enter("h1")
    night.broken.add("a")

    night.leave("h1")
    night.wait(600)

    assert night.traces() == {("a", key) for key in (names.EVACUATION, names.SKIP_REMEDIATION, "cordon")}
    assert night.note("a") == "NotBackFromMaintenance: Waiting for the Node to be Ready after the maintenance of h1"


def test_a_host_that_reboots_or_never_returns_keeps_its_vm_off_and_costs_no_writes():
    night = Night()
    night.enter("h1")

    night.set_host("h1", HostState.DISCONNECTED)
    night.wait(86_400)

    assert (night.off(), night.step_of("a"), night.decide()) == (["a"], Step.SHUTTING_DOWN, [])


def test_a_machine_that_is_deleted_halfway_is_unpaused_even_without_vcenter():
    night = Night()
    night.enter("h1")
    night.vcenter.is_up = False

    night.remove("a")

    assert names.PAUSED not in annotations_of(night.get(VM, "a"))
    night.vcenter.is_up = True
    night.settle()
    assert night.get(names.MACHINE, "a") is None


@pytest.mark.parametrize("value", [None, "", "{", "[]", '{"step": "Dancing"}'])
def test_a_record_that_is_removed_or_damaged_loses_nothing(value):
    night = Night()
    night.enter("h1")

    night.annotate("a", names.EVACUATION, value)
    night.wait(5)
    assert ("a", names.SKIP_REMEDIATION) in night.traces()
    night.leave("h1")
    night.wait(60)

    assert (night.hosts(), night.traces()) == (HOME, set())


def test_a_vm_comes_back_though_the_field_is_removed_while_it_is_off():
    night = Night()
    night.enter("h1")

    night.patch(night.kind, "pool", {"metadata": {"annotations": {names.DECLARATION: None}}})
    night.settle()
    assert night.note("a").startswith("Evacuating: The VM is shut down")
    night.leave("h1")
    night.wait(60)

    assert (night.hosts(), night.traces()) == (HOME, set())


def test_opting_the_namespace_out_undoes_everything():
    night = Night()
    night.enter("h1")

    night.patch(names.NAMESPACE, "default", {"metadata": {"labels": {names.IGNORE: ""}}})
    night.settle(capv=False)

    assert night.traces() == set()


def test_do_not_disrupt_blocks_the_evacuation_and_calls_a_drain_off():
    night = Night()
    night.nodes["a"].protected.add("db")
    night.enter("h1")

    night.annotate("a", names.DO_NOT_DISRUPT, "true")
    night.nodes["a"].protected.clear()
    night.wait(5)

    assert (night.off(), night.traces()) == ([], set())
    assert night.note("a") == (
        "BlocksMaintenance: h1 cannot enter maintenance: the VM cannot be evacuated. "
        "It has the annotation capv-affinity.io/do-not-disrupt"
    )


def test_a_vm_that_drs_moved_away_while_it_was_off_boots_on_its_own_host():
    night = Night()
    night.enter("h1")

    night.put("a", "h2")
    night.wait(600)
    assert night.off() == ["a"]
    night.leave("h1")

    assert night.hosts() == HOME


def test_a_vm_on_a_local_disk_may_boot_beside_a_peer_that_drs_has_put_on_its_host():
    site = [host(f"h{n}", datastores=frozenset({"shared", f"local-h{n}"})) for n in range(1, 4)]
    night = Night(site=site, drs="fullyAutomated", datastores=["local-*"])
    night.vcenter.change_vm("a", datastores=frozenset({"local-h1"}), volumes=Volumes())
    night.enter("h1")

    night.vcenter.put("b", "h1")
    night.vcenter.set_state("h1", HostState.CONNECTED)
    night.settle(capv=False)

    assert night.rules() == [["a", "c"], ["b", "c"]]


def test_without_the_flag_nothing_is_drained_and_the_placement_names_it():
    night = Night()
    night.restart(allows_shutdown=False)

    night.enter("h1")

    assert night.traces() == set()
    assert "Shutdown is not possible: the controller runs without --allow-shutdown" in night.note("a")


def test_workers_go_together_and_before_the_member():
    night = Night()
    night.add_workers({"w1": "h1", "w2": "h1"}, shuts_down())
    night.nodes["w2"].protected.add("db")

    night.enter("h1")

    assert (night.off(), night.step_of("w2"), night.step_of("a")) == (["w1"], Step.DRAINING, None)
    assert night.note("a").endswith("waits for w2 to leave first")
    night.nodes["w2"].protected.clear()
    night.wait(5)
    assert night.in_maintenance() == ["h1"]
