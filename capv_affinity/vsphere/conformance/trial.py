"""Runs the probes, each in an empty scratch folder."""

from enum import StrEnum
from typing import NamedTuple

from capv_affinity.vsphere.conformance import read_probes, rule_probes, vm_probes
from capv_affinity.vsphere.conformance.probe import Probe, RefutedError
from capv_affinity.vsphere.conformance.scratch import Scratch, SetupError, SkippedError
from capv_affinity.vsphere.errors import RefusedError, VCenterError

PROBES: dict[str, Probe] = {
    probe.__name__.replace("_", "-"): probe
    for probe in (
        vm_probes.clone_without_host,
        vm_probes.stopped_move,
        vm_probes.running_move,
        vm_probes.boot_in_place,
        vm_probes.guest_shutdown,
        vm_probes.linked_clone_to_host,
        vm_probes.linked_clone_to_datastore,
        vm_probes.volume_stays,
        rule_probes.rule_round_trip,
        rule_probes.rule_edit,
        rule_probes.vm_host_rule,
        rule_probes.destroyed_member,
        rule_probes.conflicting_rule,
        rule_probes.boot_keeps_rules,
        read_probes.prompt_updates,
        read_probes.visible_task,
        read_probes.task_list,
        read_probes.maintenance_task,
        read_probes.ended_session,
        read_probes.bulk_tags,
        read_probes.storage_policies,
        read_probes.privilege_query,
    )
}


class Verdict(StrEnum):
    HOLDS = "holds"
    REFUTED = "refuted"
    SKIPPED = "skipped"
    UNSETTLED = "unsettled"
    """The probe failed for another reason, such as a missing privilege."""


class Outcome(NamedTuple):
    probe: str
    assumption: str
    verdict: Verdict
    detail: str


class LeftBehindError(Exception):
    """Cleanup failed. The arguments list what could not be removed."""


def try_one(scratch: Scratch, name: str) -> Outcome:
    """Run one probe. Always clean up afterwards, unless the process is told to exit at once."""
    try:
        scratch.check_stop()
        verdict, detail = _judge(PROBES[name], scratch)
    except (Exception, KeyboardInterrupt):
        _clean_up(scratch)
        raise
    _clean_up(scratch)
    return Outcome(name, PROBES[name].__doc__ or "", verdict, detail)


def _clean_up(scratch: Scratch) -> None:
    if left := scratch.sweep(scratch.prefix):
        raise LeftBehindError(*left)


def _judge(probe: Probe, scratch: Scratch) -> tuple[Verdict, str]:
    try:
        probe(scratch)
    except SkippedError as reason:
        return Verdict.SKIPPED, str(reason)
    except (RefutedError, RefusedError) as error:
        return Verdict.REFUTED, str(error)
    except (SetupError, VCenterError) as error:
        return Verdict.UNSETTLED, str(error)
    return Verdict.HOLDS, ""
