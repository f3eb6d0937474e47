"""What a site looks like, for the message of a test that waited in vain."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sandboxlib import SandboxError

if TYPE_CHECKING:
    from tests.e2e.support.site import Site

# The condition that says most about why an object of each kind is not done. None stands for all of them.
TELLING = {"Placement": None, "Machine": "Ready", "VSphereVM": "Ready", "KubeadmControlPlane": "ScalingUp"}


def describe(site: "Site") -> str:
    lines = [f"In {site.name}, with {', '.join(site.sandbox.running())} running:"]
    for kind in TELLING:
        try:
            lines += _objects(site, kind)
        except SandboxError as error:
            lines.append(f"  {kind}: {error}")
    boots = site.vcenter.first_boots()
    lines += [f"  VM {name} on {host}, first boot on {boots.get(name)}" for name, host in site.vcenter.vms().items()]
    lines += [f"  {rule}" for rule in site.vcenter.rules()]
    return "\n".join([*lines, site.sandbox.processes["controller"].tail(30)])


def _objects(site: "Site", kind: str) -> Iterator[str]:
    for obj in site.items(kind):
        status = obj.get("status", {})
        deleting = " (deleting)" if "deletionTimestamp" in obj["metadata"] else ""
        yield f"  {kind} {obj['metadata']['name']}{deleting} {status.get('phase', '')}"
        for each in status.get("conditions", []):
            if TELLING[kind] in (None, each["type"]):
                message = " ".join(each.get("message", "").split())
                yield f"    {each['type']}={each['status']} {each.get('reason', '')} {message}"
