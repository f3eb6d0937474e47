"""What can be wrong with a Machine, as its Placement, its Events and the reports say it."""

from dataclasses import dataclass
from enum import StrEnum

from capv_affinity.api.objects import Ref, Unknown


class Reason(StrEnum):
    """Why something is wrong. These appear on conditions and Events, so users may depend on them."""

    INVALID_DECLARATION = "InvalidDeclaration"
    OBJECT_MISSING = "ObjectMissing"
    KUBERNETES_UNREADABLE = "KubernetesUnreadable"
    VCENTER_UNAVAILABLE = "VCenterUnavailable"
    INVALID_LOCATION = "InvalidLocation"
    INVALID_HARDWARE = "InvalidHardware"
    INFRASTRUCTURE_CONFLICT = "InfrastructureConflict"
    ADMISSION_DENIED = "AdmissionDenied"
    UNSCHEDULABLE = "Unschedulable"
    GROUP_TIMED_OUT = "GroupTimedOut"
    PEER_NOT_LOCATED = "PeerNotLocated"
    PEER_MOVING = "PeerMoving"
    VM_NOT_FOUND = "VMNotFound"
    VM_AMBIGUOUS = "VMAmbiguous"
    GOVERNED_ELSEWHERE = "GovernedElsewhere"
    CLONE_FAILED = "CloneFailed"
    MOVE_FAILED = "MoveFailed"
    POWER_ON_FAILED = "PowerOnFailed"
    RULES_FAILED = "RulesFailed"
    WRITE_FAILED = "WriteFailed"
    INTERNAL_ERROR = "InternalError"
    PREFERENCES_GIVEN_UP = "PreferencesGivenUp"
    VIOLATED = "Violated"
    YIELDED = "Yielded"
    BLOCKS_MAINTENANCE = "BlocksMaintenance"
    EVACUATING = "Evacuating"
    EVACUATION_WAITING = "EvacuationWaiting"
    DRAIN_BLOCKED = "DrainBlocked"
    GUEST_NOT_STOPPING = "GuestNotStopping"
    NOT_BACK_FROM_MAINTENANCE = "NotBackFromMaintenance"
    RULE_CONFLICT = "RuleConflict"
    HOST_DOWN = "HostDown"
    POWERED_OFF = "PoweredOff"
    SKEWED = "Skewed"
    PREFERENCE_NOT_MET = "PreferenceNotMet"


class StatusReason(StrEnum):
    """The reasons that say how far a Machine has come, or how its terms are kept. Users may depend on these too."""

    SCHEDULED = "Scheduled"
    NOT_SCHEDULED = "NotScheduled"
    WAITING_FOR_CLONE = "WaitingForClone"
    WAITING_FOR_PEER = "WaitingForPeer"
    PAUSED = "Paused"
    PLACING = "Placing"
    PLACED = "Placed"
    NOT_PLACED = "NotPlaced"
    COMPLIANT = "Compliant"
    SHARES_WITH_OUTGOING = "SharesWithOutgoing"
    STRICTER_THAN_DECLARED = "StricterThanDeclared"
    AVAILABLE = "Available"
    BALANCED = "Balanced"
    VALID = "Valid"


@dataclass(frozen=True)
class Condition:
    reason: Reason
    message: str
    passing: bool = False
    """Set if it clears, or turns into another, within a timeout. Reporting it would be noise at every start."""

    @classmethod
    def missing(cls, what: Ref | str) -> "Condition":
        return cls(Reason.OBJECT_MISSING, f"{what} does not exist")

    @classmethod
    def unknown(cls, reason: Reason, source: Unknown) -> "Condition":
        return cls(reason, source.reason, passing=source.pending)
