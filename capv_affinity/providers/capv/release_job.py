"""Carries out a release against the apiserver. If one write is rejected, the other Machines are still released."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, Ref, name_of, namespace_of, uid_of
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.lease import seems_held
from capv_affinity.model.actions import Verb, Write, delete
from capv_affinity.providers.capv import capv_names, holds, may_move, release
from capv_affinity.providers.capv.release import Selection
from capv_affinity.reconcile import machine_condition

WEBHOOKS = names.Kind("admissionregistration.k8s.io", "MutatingWebhookConfiguration")

ROUNDS = 30
SETTLINGS = 10
SETTLE = 1.0
"""Seconds to wait for the apiserver to stop calling the webhook, and for a stale CAPV reconcile to recreate a claim."""


class NothingThereError(Exception):
    """The selection names something that does not exist."""


@dataclass(frozen=True)
class Report:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Release:
    def __init__(self, client: Client, selection: Selection, *, dry_run: bool) -> None:
        self._client, self._selection, self._dry_run = client, selection, dry_run
        self._changed: set[Ref] = set()
        self._given_up: set[Ref] = set()
        self.report = Report()

    def check_selection(self) -> None:
        """Raise NothingThereError if a selected name does not exist. Call this first, so a typo changes nothing."""
        selection = self._selection
        where = f"in the namespace {selection.namespace}" if selection.namespace else "in any namespace"
        if selection.machines:
            found = set(map(name_of, self._read().all(names.MACHINE)))
            if missing := sorted(set(selection.machines) - found):
                of = f" of the Cluster {selection.cluster}" if selection.cluster else ""
                raise NothingThereError(f"there is no Machine {', '.join(missing)}{of} {where}")
        elif selection.cluster:
            clusters, _ = self._client.list(names.CLUSTER, selection.namespace)
            if selection.cluster not in map(name_of, clusters) and not self._read().known:
                raise NothingThereError(f"there is no Cluster {selection.cluster} {where}")
        elif selection.namespace and not self._namespace():
            raise NothingThereError(f"there is no namespace {selection.namespace}")

    def remove_webhook(self) -> None:
        self._repeat(lambda: (delete("remove the webhook", obj) for obj in self._webhooks()), self.report.failures)

    def opt_out(self) -> None:
        self._repeat(
            lambda: (write for obj in self._namespace() for write in release.opt_out(obj)), self.report.failures
        )

    def exempt(self) -> None:
        """Exempt the Machines from the webhook. Failure only warns: a tenant may lack the permission, and the exemption
        is not needed while the webhook is up."""
        if not (uids := set(map(uid_of, release.awaiting_clone(self._read())))):
            return

        def writes() -> Iterator[Write]:
            everywhere = release.awaiting_clone(self._list("", capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM))
            earlier = set(map(uid_of, filter(release.was_released, everywhere)))
            for configuration in self._webhooks():
                yield from release.exempt(configuration, uids | earlier)

        causes: list[str] = []
        try:
            self._repeat(writes, causes)
        except KubeError as error:
            causes.append(str(error))
        self.report.warnings.extend(f"CAPV can clone only while the webhook is up: {cause}" for cause in causes)

    def lift_holds(self) -> None:
        def writes() -> Iterator[Write]:
            objects = self._read()
            yield from release.let_go(objects)
            if self._dry_run:  # A dry run has only one round, so list the claims now.
                yield from (delete("its VM is no longer held", claim) for claim in holds.our_claims(objects))

        self._repeat(writes, self.report.failures)
        for _ in range(SETTLINGS if self._changed and not self._dry_run else 0):
            time.sleep(SETTLE)
            if not self._repeat(writes, self.report.failures):
                return

    def clear_conditions(self) -> None:
        """Remove our condition from each Machine, but only once, because a running controller restores it while it is
        true. Failure only warns, as the condition holds nothing."""

        def writes() -> Iterator[Write]:
            objects = self._selection.narrow(self._list(self._selection.namespace, names.MACHINE))
            for machine in objects.all(names.MACHINE):
                if Ref.to(machine) not in self._changed:
                    yield from machine_condition.clear(machine)

        self._repeat(writes, self.report.warnings)

    def retract_moves(self) -> None:
        """Remove the annotation that makes `run --nodes` in a workload cluster stand back, also only once."""
        self._changed.clear()

        def writes() -> Iterator[Write]:
            objects = self._selection.narrow(self._list(self._selection.namespace, names.MACHINE))
            for machine in objects.all(names.MACHINE):
                if Ref.to(machine) not in self._changed:
                    yield from may_move.retract(machine)

        self._repeat(writes, self.report.warnings)

    def running_controller(self) -> str | None:
        """Return the namespace of a controller that is leading now. This is only a hint, so errors give None."""
        try:
            leases, _ = self._client.list(names.LEASE)
        except KubeError:
            return None
        ours = (lease for lease in leases if name_of(lease) == names.LEASE_NAME)
        return next(map(namespace_of, filter(seems_held, ours)), None)

    def _repeat(self, writes: Callable[[], Iterable[Write]], failures: list[str]) -> bool:
        """Send writes until none is left, as one may lose a race or lead to another. Return whether any was due."""
        for count in range(ROUNDS + 1):
            due = [write for write in writes() if write.ref not in self._given_up]
            for write in due:
                if refusal := self._send(write) if count < ROUNDS else "something keeps changing it":
                    self._given_up.add(write.ref)
                    failures.append(f"{write.ref}: cannot {_describe(write)}: {refusal}")
            if not due or self._dry_run:
                return bool(count or due)
        return True

    def _send(self, write: Write) -> str | None:
        """Send one write. Return the error message only if a retry would fail in the same way."""
        try:
            if write.verb is Verb.DELETE and not self._dry_run:
                self._client.delete(write.ref, write.body["metadata"])
            elif not self._dry_run:
                self._client.patch(write.ref, write.body, "status" if write.verb is Verb.PATCH_STATUS else "")
        except KubeError as error:
            if error.status is None:
                raise
            return None if error.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND) else str(error)
        if write.ref not in self._changed:
            self._changed.add(write.ref)
            self.report.changes.append(f"{write.ref}: {_describe(write)}")
        return None

    def _read(self) -> Objects:
        return self._selection.narrow(self._list(self._selection.namespace, *release.KINDS))

    def _list(self, namespace: str, *kinds: names.Kind) -> Objects:
        return Objects.of(obj for kind in kinds for obj in self._client.list(kind, namespace)[0])

    def _namespace(self) -> list[Json]:
        return list(filter(None, [self._client.get(Ref(names.NAMESPACE, "", self._selection.namespace))]))

    def _webhooks(self) -> list[Json]:
        return list(filter(release.is_our_webhook, self._client.list(WEBHOOKS)[0]))


def _describe(write: Write) -> str:
    return "delete the claim" if write.ref.kind == capv_names.ADDRESS_CLAIM else write.why
