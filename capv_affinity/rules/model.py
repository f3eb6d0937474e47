"""The input and output types of the DRS rule computation."""

from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules.naming import Author
from capv_affinity.scheduler.constraints import Constraints, Identity


@dataclass(frozen=True, eq=False)
class RuleMember:
    """A Machine's VM that has been placed on its host, and so can be a member of DRS rules."""

    vm: str
    host: str
    running: bool
    """Also true for a powered-off VM if DRS is certain to choose its host at power-on."""
    name: str
    """The Machine's name. Members are sorted by it because, unlike the VM's id, it is known before the VM exists."""
    identity: Identity
    constraints: Constraints
    endpoint: str
    """The Cluster's control plane endpoint. It tells apart same-named Clusters of different management clusters."""
    eligible: frozenset[str] = frozenset()
    """The hosts that the VM could use if there were no other VMs and no maintenance."""
    has_failure_domain: bool = False
    leaving: bool = False
    shares_with: str = ""
    """The name of the outgoing Machine that this VM may share a host with."""
    bound_for: str = ""
    """The host that the VM is about to be migrated to. Our rules must not block that migration."""
    home: str = ""
    """For a VM that was moved off the hosts of its VM-host rules, the host among them where it belongs."""
    mark: str = ""

    @property
    def author(self) -> Author:
        return Author(self.endpoint, self.mark)


class Wanted(NamedTuple):
    stem: str
    """The rule's name without its ordinal."""
    rule: Rule


class Change(NamedTuple):
    """A change to one rule. An addition has no `old`, a removal has no `new`, and an edit keeps the name."""

    old: Rule | None
    new: Rule | None

    @property
    def name(self) -> str:
        return next(rule.name for rule in (self.old, self.new) if rule)

    @property
    def repinned_vms(self) -> frozenset[str]:
        """The VMs whose allowed hosts are changed by this change to a VM-host rule."""
        old, new = (rule if rule and rule.type is RuleType.VM_HOST and rule.enabled else None for rule in self)
        if old and new and (old.hosts, old.mandatory) == (new.hosts, new.mandatory):
            return old.vms ^ new.vms
        return frozenset().union(*(rule.vms for rule in (old, new) if rule))

    @property
    def vms(self) -> frozenset[str]:
        return frozenset().union(*(rule.vms for rule in (self.old, self.new) if rule))
