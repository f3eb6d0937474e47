"""Bulk reads through the PropertyCollector. Reading attribute by attribute would be forty times slower."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyVmomi import vim, vmodl

from capv_affinity.vsphere.errors import from_fault
from capv_affinity.vsphere.session import Session

PAGE_SIZE = 1000

_Collector = vmodl.query.PropertyCollector
Wanted = Mapping[Any, Sequence[str]]
"""Property paths, by managed object type."""


class Row(NamedTuple):
    object: Any
    values: dict[str, Any]
    """Unset properties are absent."""
    complete: bool
    """False when vCenter withheld a property. Absence then says nothing."""

    @property
    def id(self) -> str:
        return str(self.object._moId)

    def ids(self, path: str) -> frozenset[str]:
        return ids(self.values.get(path))

    def id_at(self, path: str) -> str:
        reference = self.values.get(path)
        return str(reference._moId) if reference else ""


def ids(references: Iterable[Any] | None) -> frozenset[str]:
    return frozenset(str(reference._moId) for reference in references or ())


def collect_everything(session: Session, wanted: Wanted, then: str | None = None) -> list[Row]:
    """Read the whole inventory, or with `then`, what that property of each of its objects leads to."""

    def request() -> list[Row]:
        onward = [_Collector.TraversalSpec(type=vim.ManagedEntity, path=then)] if then else []
        contents = _Collector.TraversalSpec(type=vim.view.ContainerView, path="view", skip=bool(then), selectSet=onward)
        # A view ends with its login, and one that was kept would then be reported as missing.
        view = session.content.viewManager.CreateContainerView(session.content.rootFolder, [], True)
        try:
            return _retrieve(session, [_Collector.ObjectSpec(obj=view, skip=True, selectSet=[contents])], wanted)
        finally:
            view.Destroy()

    return session.read(request)


def collect(session: Session, objects: Iterable[Any], wanted: Wanted) -> dict[str, Row]:
    specs = [_Collector.ObjectSpec(obj=obj) for obj in objects]
    return {row.id: row for row in session.read(lambda: _retrieve(session, specs, wanted))} if specs else {}


def _retrieve(session: Session, objects: list[Any], wanted: Wanted) -> list[Row]:
    properties = [_Collector.PropertySpec(type=kind, pathSet=list(paths)) for kind, paths in wanted.items()]
    collector = session.content.propertyCollector
    page = collector.RetrievePropertiesEx(
        [_Collector.FilterSpec(objectSet=objects, propSet=properties)], _Collector.RetrieveOptions(maxObjects=PAGE_SIZE)
    )
    rows = []
    while page:
        for found in page.objects:
            for missing in found.missingSet:
                # An ended session raises nothing here. It would look like an inventory without properties.
                if isinstance(missing.fault, vim.fault.NotAuthenticated):
                    raise from_fault(missing.fault)
            rows.append(Row(found.obj, {value.name: value.val for value in found.propSet}, not found.missingSet))
        page = collector.ContinueRetrievePropertiesEx(page.token) if page.token else None
    return rows
