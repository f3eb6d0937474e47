"""Asks vCenter where a login lacks a privilege."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pyVmomi import vim

from capv_affinity.inventory import model
from capv_affinity.vsphere.collector import PAGE_SIZE
from capv_affinity.vsphere.session import Session

_KINDS = {
    model.Folder: vim.Folder,
    model.Vm: vim.VirtualMachine,
    model.Pool: vim.ResourcePool,
    model.ComputeCluster: vim.ClusterComputeResource,
    model.Datastore: vim.Datastore,
}


def lacking_on(session: Session, privilege: str, entities: Iterable[model.Entity]) -> list[model.Entity]:
    def ask(page: Sequence[model.Entity]) -> Any:
        objects = [session.object(_KINDS[type(entity)], entity.id) for entity in page]
        return session.content.authorizationManager.HasPrivilegeOnEntities(objects, session.key, [privilege])

    asked = list(entities)
    granted = {
        answer.entity._moId
        for start in range(0, len(asked), PAGE_SIZE)
        for answer in session.read(partial(ask, asked[start : start + PAGE_SIZE]))
        if any(each.isGranted for each in answer.privAvailability)
    }
    return [entity for entity in asked if entity.id not in granted]
