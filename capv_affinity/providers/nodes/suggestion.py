"""Suggests the policies that would keep the members of each quorum on different hosts."""

from collections.abc import Sequence

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, labels_of
from capv_affinity.api.terms import REQUIRED
from capv_affinity.providers.nodes import node_names
from capv_affinity.reports.audit import Audit, Suggestion
from capv_affinity.reports.pools import Pool
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME

_ROLES = {"etcd": ("etcd",), "controlPlane": ("control-plane", "master", "controlplane")}


def suggest_policies(audit: Audit, objects: Objects) -> Suggestion | None:
    policies = [policy for pool in audit.quorums for policy in _policies_for(pool, audit, objects)]
    if not policies:
        return None
    text = (
        "No policy keeps this quorum's VMs apart. This one needs the controller (the chart's nodes.enabled). "
        "It migrates running VMs, one at a time, until each has its own host, and keeps a DRS rule where DRS is on. "
        "Leave out repair to move the VMs yourself."
    )
    if any("maintenance" in policy["spec"] for policy in policies):
        text += " There is no spare host, so two VMs may share one while another is in maintenance."
    return Suggestion(text, policies)


def _policies_for(pool: Pool, audit: Audit, objects: Objects) -> list[Json]:
    machines = [member.machine for member in pool.members if not member.is_outsider]
    is_declared = any(term.key == HOSTNAME for each in machines for term in each.effective_policy.reported.apart)
    is_too_small = len(pool.members) < 3 or len(machines) < 2
    if is_too_small or is_declared or any(each.remark or each.obstacle for each in machines):
        return []
    spare_hosts = _spare_hosts(pool, audit)
    if spare_hosts < 0:
        return []
    labels = _role_labels(machines[0].quorum, [labels_of(objects.get(*each.handle.ref)) for each in machines])
    term: Json = {"topologyKey": HOSTNAME}
    if len({machine.identity.pool for machine in machines}) > 1:  # By default, a term's peers are one pool.
        if len(labels) > 1:
            return []
        term["labelSelector"] = _selector(*labels[0])
    spec = {"vmAntiAffinity": {REQUIRED: [term]}, "repair": "Migrate"} | (
        {} if spare_hosts else {"maintenance": "Yield"}
    )
    return [
        {
            "apiVersion": names.API_VERSION,
            "kind": names.GLOBAL_POLICY.name,
            "metadata": {"name": f"{label.removeprefix(node_names.ROLE_PREFIX)}-apart"},
            "spec": {"machineSelector": _selector(label, values), **spec},
        }
        for label, values in labels
    ]


def _spare_hosts(pool: Pool, audit: Audit) -> int:
    """Return the fewest hosts that any compute cluster has beyond one for each of its members."""
    homes = [domain for member in pool.members if (domain := member.domain(CLUSTERNAME))]
    hosts = [host.domains[CLUSTERNAME] for host in audit.hosts]
    return min((hosts.count(home) - homes.count(home) for home in homes), default=-1)


def _role_labels(quorum: str, members: Sequence[dict[str, str]]) -> list[tuple[str, list[str]]]:
    """Return a label that all members have, or else each that some have, with its values."""
    found = []
    for label in (node_names.ROLE_PREFIX + role for role in _ROLES[quorum]):
        values = [labels[label] for labels in members if labels.get(label, "false") != "false"]
        if len(values) == len(members):
            return [(label, sorted(set(values)))]
        if values:
            found.append((label, sorted(set(values))))
    return found


def _selector(label: str, values: list[str]) -> Json:
    if len(values) == 1:
        return {"matchLabels": {label: values[0]}}
    return {"matchExpressions": [{"key": label, "operator": "In", "values": values}]}
