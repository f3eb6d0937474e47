"""Undoes the selected Machines' evacuations, for the `release` command. It needs no vCenter and no controller.

The order makes it safe beside a running controller, and safe to interrupt:

1. Each record becomes Uncordoning, and the Machine loses our other annotations. A controller then neither pauses nor
   drains, and the record still tells a later run that the Node may be cordoned.
2. Our pauses are lifted.
3. Each Node is uncordoned, and only then is its record removed.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, Ref, is_deleting, owner_of, referent
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.workload.connection import Connection, call
from capv_affinity.kube.workload.nodes import read_node, report_of, uncordon
from capv_affinity.model.actions import Write
from capv_affinity.model.evacuation import Step
from capv_affinity.model.nodes import NodeRef
from capv_affinity.providers.capv import capv_names, release_job
from capv_affinity.providers.capv.automation import CapvAutomation, has_our_pause, record_of, unpause
from capv_affinity.providers.capv.kubeconfigs import kubeconfig_for
from capv_affinity.providers.capv.release import Selection
from capv_affinity.providers.capv.release_job import Report

_KINDS = (names.MACHINE, capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM)
_AT_ONCE = 32


class EvacuationRelease:
    def __init__(self, client: Client, selection: Selection, report: Report, *, dry_run: bool) -> None:
        self._client, self._selection, self._report, self._dry_run = client, selection, report, dry_run

    def run(self) -> bool:
        """Return whether there was an evacuation to undo."""
        objects = self._read()
        evacuating = [machine for machine in objects.all(names.MACHINE) if record_of(machine)]
        called_off = [machine for machine in evacuating if self._call_off(machine)]
        if called_off and not self._dry_run:
            time.sleep(release_job.SETTLE)  # lets a pause or a cordon arrive that a controller has already sent
            objects = self._read()
        self._lift_pauses(objects)
        cordoned = [machine for machine in called_off if _may_be_cordoned(machine)]
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            attempts = [threads.submit(self._uncordon, machine) for machine in cordoned]
        for machine, attempt in zip(cordoned, attempts, strict=True):
            self._finish(machine, attempt.result)
        return bool(evacuating)

    def _call_off(self, machine: Json) -> bool:
        ref, record = Ref.to(machine), record_of(machine)
        if not self._change(ref, _calling_off):
            return False
        if record and record.step in (Step.SHUTTING_DOWN, Step.STARTING) and not is_deleting(machine):
            self._report.warnings.append(
                f"{ref} was shut down for the maintenance of {record.host or 'its host'}. If its VM is still off, "
                "a MachineHealthCheck may now replace it, and its local data would be lost"
            )
        return True

    def _lift_pauses(self, objects: Objects) -> None:
        """Leave the pause of a Machine that has a live record, since a controller may be shutting its guest down."""
        under_way = {
            referent(machine, "spec", "infrastructureRef")
            for machine in objects.all(names.MACHINE)
            if record_of(machine) and not _is_called_off(machine) and not self._dry_run
        }
        for vm in filter(has_our_pause, objects.all(capv_names.VSPHERE_VM)):
            if owner_of(vm, capv_names.VSPHERE_MACHINE) not in under_way:
                self._change(Ref.to(vm), lambda current: unpause(current) if has_our_pause(current) else None)

    def _uncordon(self, machine: Json) -> NodeRef | None:
        """Return the Node if it had our cordon. Raises KubeError."""
        node = CapvAutomation(machine, None).node
        if node is None:
            raise KubeError("the Machine's status names no Node")
        current = self._client.get(Ref.to(machine))
        if current and record_of(current) and not _is_called_off(current) and not self._dry_run:
            return None  # a running controller has begun again, and the cordon is now its own
        kubeconfig = kubeconfig_for(self._client, node.namespace, node.cluster)
        return node if call(kubeconfig, partial(self._lift_cordon, node.name)) else None

    async def _lift_cordon(self, name: str, connection: Connection) -> bool:
        is_ours = report_of(await read_node(connection, name)).has_our_cordon
        if is_ours and not self._dry_run:
            await uncordon(connection, name)
        return is_ours

    def _finish(self, machine: Json, uncordoned: Callable[[], NodeRef | None]) -> None:
        ref = Ref.to(machine)
        try:
            if node := uncordoned():
                self._report.changes.append(f"{_describe(node)}: uncordon it")
        except KubeError as error:
            node = CapvAutomation(machine, None).node
            self._report.failures.append(
                f"{_describe(node) if node else ref}: cannot uncordon it: {error}. "
                f"{ref} keeps the annotation {names.EVACUATION}, so that another run can finish"
            )
        else:
            self._change(ref, _forgetting, is_reported=False)

    def _change(self, ref: Ref, write_for: Callable[[Json], Write | None], *, is_reported: bool = True) -> bool:
        """Patch the object as it is now, and try again after a conflict. Return False if that failed."""
        for _ in range(release_job.ROUNDS):
            current = self._client.get(ref)
            if current is None or (write := write_for(current)) is None:
                return True
            try:
                if not self._dry_run:
                    self._client.patch(ref, write.body)
            except KubeError as error:
                if error.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    continue
                self._report.failures.append(f"{ref}: cannot {write.why}: {error}")
                return False
            if is_reported:
                self._report.changes.append(f"{ref}: {write.why}")
            return True
        self._report.failures.append(f"{ref}: cannot undo its evacuation: something keeps changing it")
        return False

    def _read(self) -> Objects:
        lists = (self._client.list(kind, self._selection.namespace)[0] for kind in _KINDS)
        return self._selection.narrow(Objects.of(obj for items in lists for obj in items))


def _calling_off(machine: Json) -> Write | None:
    if (record := record_of(machine)) is None:
        return None
    remaining = record.at(Step.UNCORDONING, time.time()) if _may_be_cordoned(machine) else None
    return CapvAutomation(machine, None).store("call its evacuation off", remaining)


def _forgetting(machine: Json) -> Write | None:
    why = "remove the record of its evacuation"
    return CapvAutomation(machine, None).store(why, None) if _is_called_off(machine) else None


def _is_called_off(machine: Json) -> bool:
    record = record_of(machine)
    return record is not None and record.step is Step.UNCORDONING


def _may_be_cordoned(machine: Json) -> bool:
    """The Node of a Machine that is being deleted stays cordoned, because Cluster API is draining it."""
    return CapvAutomation(machine, None).may_have_cordoned and not is_deleting(machine)


def _describe(node: NodeRef) -> str:
    return f"Node {node.name} of the Cluster {node.namespace}/{node.cluster}"
