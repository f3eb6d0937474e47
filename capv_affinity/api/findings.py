"""Findings are the warnings of `plan` and `validate`. Each has a code, which pipelines pass to `--allow`.

To add one, add a member with a docstring to `Code`, run `hack/generate`, and add an input that produces it to
`tests/plan/test_finding_codes.py`. A released code never changes.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from capv_affinity.api.objects import Json


class Code(StrEnum):
    """The docstring of each member is its entry in docs/reference.md."""

    # Declarations
    INVALID_DECLARATION = "invalid-declaration"
    """A declaration is invalid. The exit code is 1 even if this code is allowed."""
    MISPLACED_DECLARATION = "misplaced-declaration"
    """A declaration is written where it reaches no Machine."""
    INEFFECTIVE_FIELD = "ineffective-field"
    """A field does nothing under the `mode` of its declaration, or `plan` finds `disruptionWindows` with no `repair` or
    `rebalance` to limit."""
    UNQUOTED_TEXT = "unquoted-text"
    """A policy has a number or a boolean where the apiserver needs text. A plain `plan` does not report it."""
    POLICY_SELECTS_NOTHING = "policy-selects-nothing"
    """A policy selects no Machine of the input."""
    TERM_MATCHES_NOTHING = "term-matches-nothing"
    """A `vmAntiAffinity` term or a spread matches no Machine of the input."""
    UNKNOWN_HOST = "unknown-host"
    """`hostAffinity` names a host that the inventory does not have."""
    MIN_MEMBER_UNREACHABLE = "min-member-unreachable"
    """`group.minMember` is above 1 for an owner that creates one Machine at a time."""
    REPAIR_CONTRADICTED = "repair-contradicted"
    """One declaration of a pool says `repair: Migrate`, and another says `repair: Replace`."""
    REBALANCE_CONTRADICTED = "rebalance-contradicted"
    """One declaration of a pool says `rebalance: Migrate`, and another says `rebalance: Replace`."""
    WINDOWS_NEVER_OVERLAP = "windows-never-overlap"
    """The `disruptionWindows` of a pool's declarations are never open together, so nothing is repaired or moved."""
    EVACUATION_IMPOSSIBLE = "evacuation-impossible"
    """No way in a pool's `evacuation` can work, whatever the hosts. Its VMs will block their hosts' maintenance."""

    # The input
    EMPTY_INPUT = "empty-input"
    """The input has nothing to plan or to validate."""
    NOT_VSPHERE = "not-vsphere"
    """Machines of another infrastructure provider are left out."""
    TEMPLATE_MISSING = "template-missing"
    """A VSphereMachineTemplate is not in the input, so a size and a location are assumed; or it does not exist."""
    CLASS_WITHOUT_NAMESPACE = "class-without-namespace"
    """A ClusterClass names no namespace, and has to be applied in the Cluster's."""
    PATCHES_NOT_EVALUATED = "patches-not-evaluated"
    """A ClusterClass has an external patch, whose effect is not in the plan."""
    PATCH_FAILED = "patch-failed"
    """A patch of a ClusterClass cannot be evaluated, so the pool's new Machines are not placed."""
    PATCH_SELECTS_NOTHING = "patch-selects-nothing"
    """A definition in a ClusterClass's patch selects no template of the class, or names an unknown worker class."""
    PATCH_FIELD_MISSPELT = "patch-field-misspelt"
    """A patch of a ClusterClass has a field whose name is nearly that of one that `plan` reads."""
    INVALID_VARIABLE = "invalid-variable"
    """A Cluster's variable is missing, undefined or of the wrong type, which Cluster API refuses."""
    GENERATED_NAME_SELECTED = "generated-name-selected"
    """A selector lists a pool's name, which Cluster API will generate with a random ending."""
    NAMESPACE_OPTED_OUT = "namespace-opted-out"
    """A namespace has opted out, so its declarations have no effect."""
    CLUSTER_PAUSED = "cluster-paused"
    """A Cluster is paused, so nothing of the plan happens yet."""
    SEVERAL_VCENTERS = "several-vcenters"
    """The Machines name several vCenters, and are planned on one inventory."""
    AMBIGUOUS_RESOURCE_POOL = "ambiguous-resource-pool"
    """`resourcePool` fits several compute clusters, which CAPV refuses."""
    AMBIGUOUS_VM = "ambiguous-vm"
    """A VM's name does not identify one Machine."""
    VM_NOT_FOUND = "vm-not-found"
    """A provisioned Machine has no VM in the inventory, and is planned as new."""
    CHOSEN_HOST_NOT_FOUND = "chosen-host-not-found"
    """The host in a Placement is not in the inventory, so one is chosen again."""

    # A change to what runs
    CHANGE_REFUSED = "change-refused"
    """A file edits a VSphereMachineTemplate, which CAPV refuses. The exit code is 1 even if this code is allowed."""
    DECLARATION_KEPT = "declaration-kept"
    """A file lacks a declaration that its object has, but `kubectl apply` would not remove it."""
    PLACEMENT_REMOVED = "placement-removed"
    """A change takes every declaration away from a pool, or leaves it only observed."""
    KIND_UNREADABLE = "kind-unreadable"
    """You may not list a kind that `plan --live` reads, so the plan may be incomplete."""

    # The placement
    FRAGILE_QUORUM = "fragile-quorum"
    """The failure of one host, compute cluster, zone or rack ends a quorum."""
    QUORUM_MEMBER_DOWN = "quorum-member-down"
    """The VM of a quorum's member is powered off, or its host is down."""
    QUORUM_NOT_PLACED = "quorum-not-placed"
    """Nothing places the new Machines of a control plane or an etcd cluster, so they may share a host."""
    MEMORY_OVERCOMMITTED = "memory-overcommitted"
    """The VMs on a host have more memory than the host."""
    DATASTORE_TOO_SMALL = "datastore-too-small"
    """New VMs with `cloneMode: fullClone` may need more space than their datastore has free."""
    DRAIN_OVERLOADS_HOST = "drain-overloads-host"
    """After `--drain`, a host passes a `capacity` ceiling, or its memory is overcommitted."""
    VIOLATION_EXPECTED = "violation-expected"
    """Under `mode: Observe`, new Machines are likely to violate a term."""
    REPAIR_EXPECTED = "repair-expected"
    """`repair` will move running VMs, or have Machines replaced."""
    REBALANCE_EXPECTED = "rebalance-expected"
    """`rebalance` will move running VMs, or have Machines replaced."""
    NODE_LABEL_MISSING = "node-label-missing"
    """A host does not have exactly one tag for a key of `nodeLabels`."""
    BLOCKS_MAINTENANCE = "blocks-maintenance"
    """A VM keeps its host from entering maintenance mode."""
    YIELDED = "yielded"
    """A VM violates a term while a host is in maintenance."""

    # Autoscaling
    CANNOT_SCALE_FROM_ZERO = "cannot-scale-from-zero"
    """An autoscaled pool has no Machines, and its first one could not be placed."""
    AUTOSCALER_MAXIMUM_UNREACHABLE = "autoscaler-maximum-unreachable"
    """There is no room for as many Machines as the autoscaler may ask for, even if no other pool grows."""

    # Upgrades
    STRATEGY_REFUSED = "strategy-refused"
    """Cluster API refuses a rollout strategy, such as `maxSurge: 0` without a `maxUnavailable` above 0."""
    NO_SPARE_DOMAIN = "no-spare-domain"
    """A `vmAntiAffinity` term leaves no spare host or other domain for an upgrade, maintenance or HA."""
    TOO_FEW_DOMAINS_TO_UPGRADE = "too-few-domains-to-upgrade"
    """An upgrade adds all new Machines first, and there are too few hosts or other domains for that."""
    NO_ROOM_TO_UPGRADE = "no-room-to-upgrade"
    """A ceiling, a reservation, a device or disk space leaves no room for the Machine that an upgrade adds first."""

    # DRS rules
    RULE_RESTRICTS_HA = "rule-restricts-ha"
    """A mandatory rule keeps HA from restarting a VM outside its rack or other tagged domain."""
    SPREAD_APPROXIMATED = "spread-approximated"
    """DRS rules only approximate a required spread over hosts."""
    STRICTER_THAN_DECLARED = "stricter-than-declared"
    """The hosts are split between the two sides of a `vmAntiAffinity`, because it would take too many rules."""
    DRS_MAY_OVERRIDE = "drs-may-override"
    """Under `mode: PlaceOnly`, an automated DRS may boot a VM against a required term."""


class Finding(NamedTuple):
    """One warning. Its message is complete: it names the subject too."""

    code: Code
    message: str
    subject: str = ""
    """The object, pool or host that it is about, such as `MachineDeployment default/workers`."""
    detail: str = ""
    """Tells apart the findings of one code about one subject, as a topology key does. It must hold no count."""

    @classmethod
    def about(cls, subject: object, code: Code, text: str, detail: str = "") -> "Finding":
        """Return a finding whose message is `subject: text`."""
        return cls(code, f"{subject}: {text}", str(subject), detail)

    @property
    def identity(self) -> tuple[Code, str, str]:
        """Is equal for the same finding in two plans, even if a count in its message has changed."""
        return self.code, self.subject, self.detail

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"

    def to_json(self) -> Json:
        return {"code": self.code.value, "message": self.message, "subject": self.subject or None}


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings sorted by message, with each message once."""
    return list({each.message: each for each in sorted(findings, key=lambda each: (each.message, each))}.values())
