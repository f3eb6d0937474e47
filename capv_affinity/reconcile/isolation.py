"""Keeps an exception in one Cluster from stopping the others.

A step reads all Machines together, and solves those of one vCenter together, so an exception does not show which
Cluster caused it. When a step raises, we therefore run it on parts of the inputs, bisecting until we find that Cluster.
Its Machines are left out of the step, so their holds and rules stay as they are, and their VMs count as load. Their
Placements report the error. This works for any exception, wherever it is raised.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from capv_affinity.api.objects import Handle, Json, Objects, is_deleting, namespace_of
from capv_affinity.model.actions import Action, InFlight
from capv_affinity.policy.declarations import Declarations, has_opted_out, owner_kinds
from capv_affinity.reconcile import machine_condition
from capv_affinity.reconcile.inputs import Inputs
from capv_affinity.reconcile.record import record_error
from capv_affinity.reconcile.step import Outcome, due_actions, step
from capv_affinity.reconcile.summary import Summary

RETRY = 30.0
"""Seconds after which a Cluster is tried again, even if nothing has changed."""
_SEARCHES_BEFORE_TRYING_EACH = 3
"""After this many bisections, each part is tried alone. A bug that hits many Clusters would take one for each."""


class Part(NamedTuple):
    """The Machines of one Cluster or, if `cluster` is None, all other objects of a namespace."""

    namespace: str
    cluster: str | None = None

    def __str__(self) -> str:
        return f"namespace {self.namespace}" if self.cluster is None else f"Cluster {self.namespace}/{self.cluster}"


Errors = dict[Part, Exception]


def isolated_step(
    inputs: Inputs,
    in_flight: InFlight,
    now: float,
    resting: Collection[Summary] = (),
    suspects: Collection[Part] = (),
) -> tuple[Outcome, Errors]:
    """Run a step without the parts that raise. `suspects` raised last time, and are tried first to avoid a search."""

    def error_with(parts: Set[Part]) -> Exception | None:
        try:
            step(_with_only(inputs, parts), in_flight, now)
        except Exception as error:
            return error
        return None

    def errors_of_each(parts: Iterable[Part]) -> Errors:
        return {part: error for part in parts if (error := error_with({Part(part.namespace), part}))}

    errors, searches = errors_of_each(suspects), 0
    while True:
        left_out = _with_peers(errors, inputs)
        parts = _parts_apart_from(left_out, inputs) if left_out else None
        try:
            outcome = step(inputs if parts is None else _with_only(inputs, set(parts)), in_flight, now, resting)
        except Exception as error:
            parts, searches = parts or _parts_apart_from(left_out, inputs), searches + 1
            errors |= _first_to_raise(parts, error_with, error)
            if searches == _SEARCHES_BEFORE_TRYING_EACH:
                errors |= errors_of_each(parts)
        else:
            return _with_reports(outcome, left_out, inputs, in_flight, now) if left_out else outcome, errors


def _first_to_raise(parts: list[Part], error_with: Callable[[Set[Part]], Exception | None], error: Exception) -> Errors:
    @cache
    def error_of_first(count: int) -> Exception | None:
        return error_with(set(parts[:count]))

    count = bisect_left(range(len(parts) + 1), True, key=lambda count: error_of_first(count) is not None)
    if not 0 < count <= len(parts):  # The exception is not caused by any tenant's objects.
        raise error
    return {parts[count - 1]: error_of_first(count) or error}


def _parts_apart_from(left_out: Collection[Part], inputs: Inputs) -> list[Part]:
    """Return the remaining parts. Namespaces come first, so a Cluster is always tried with its namespace's objects."""
    namespaces = {namespace for found in inputs.objects.known.values() for namespace, _ in found if namespace}
    clusters = {_part_of(machine, inputs) for machine in inputs.objects.all(inputs.provider.machine_kind)}
    parts = (*map(Part, sorted(namespaces)), *sorted(clusters))
    return [part for part in parts if part not in left_out and Part(part.namespace) not in left_out]


def _part_of(machine: Json, inputs: Inputs) -> Part:
    return Part(inputs.provider.home or namespace_of(machine), inputs.provider.cluster_name(machine))


def _with_only(inputs: Inputs, parts: Set[Part]) -> Inputs:
    namespaces = {"", *(part.namespace for part in parts if part.cluster is None)}
    known = {
        kind: {
            key: obj
            for key, obj in found.items()
            if key[0] in namespaces and (kind != inputs.provider.machine_kind or _part_of(obj, inputs) in parts)
        }
        for kind, found in inputs.objects.known.items()
    }
    return replace(inputs, objects=Objects(known, inputs.objects.unknown))


def _with_peers(errors: Errors, inputs: Inputs) -> dict[Part, str]:
    """Return the parts to leave out, and why. If a term spans a namespace, all its Clusters are left out together."""
    left_out: dict[Part, str] = {}
    objects = inputs.objects
    for part, error in errors.items():
        message = f"capv-affinity failed while handling {part}: {type(error).__name__}: {error}"
        machines = [obj for obj in objects.all(inputs.provider.machine_kind) if namespace_of(obj) == part.namespace]
        if part.cluster is not None and _may_span_clusters(machines, objects):
            left_out |= {other: message for obj in machines if (other := _part_of(obj, inputs)) not in errors}
        left_out[part] = message
    return left_out


def _may_span_clusters(machines: list[Json], objects: Objects) -> bool:
    """Return whether a term spans Clusters. An unreadable declaration, like an invalid one, binds no other Machine."""
    with suppress(Exception):
        declarations = Declarations(objects)
        for machine in machines:
            with suppress(Exception):
                if any(layer.spans_clusters for layer in declarations.of(machine).layers):
                    return True
    return False


def _with_reports(
    outcome: Outcome, left_out: Mapping[Part, str], inputs: Inputs, in_flight: InFlight, now: float
) -> Outcome:
    reports: list[Action] = []
    for machine in inputs.objects.all(inputs.provider.machine_kind):
        part = _part_of(machine, inputs)
        if message := left_out.get(part) or left_out.get(Part(part.namespace)):
            with suppress(Exception):  # These objects have already caused an exception, and may again.
                outcome.kinds.update(owner_kinds(machine))
                reports += _report(machine, message, inputs, now)
    actions, retry_at = due_actions(reports, inputs, set(in_flight), now)
    outcome.actions += actions
    outcome.left_out = set(left_out)
    outcome.wake_at = min(filter(None, (outcome.wake_at, retry_at, now + RETRY)))
    return outcome


def _report(machine: Json, message: str, inputs: Inputs, now: float) -> Iterator[Action]:
    handle, objects, provider = Handle.of(machine), inputs.objects, inputs.provider
    if is_deleting(machine) or has_opted_out(objects, handle.ref.namespace):
        return
    placement = objects.get(*(ref := provider.placement_of(handle.ref)))
    if provider.may_report_error(machine, objects, has_placement=placement is not None):
        if write := record_error(ref, handle, provider.cluster_name(machine), placement, message, now):
            yield write
        elif provider.may_write_status and not inputs.options.observing:
            yield from machine_condition.report(machine, machine_condition.trouble_of(placement), now)
