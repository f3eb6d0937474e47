"""The Snapshot, which is the whole input of one evaluation."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from capv_affinity.inventory.model import Inventory
from capv_affinity.model.actions import Answer, Failure, InFlight
from capv_affinity.model.location import Zones
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import SessionId


@dataclass(frozen=True)
class Options:
    observing: bool = False
    """If true, we hold no Machine and write nothing to vCenter."""
    repair_cooldown: float = 600.0
    """Seconds from the end of one repair in a Cluster to the start of the next."""
    allows_shutdown: bool = True
    """Whether we may use the workload clusters' kubeconfigs, which `evacuation: [Shutdown]` needs."""
    settle_time: float = 60.0
    """Seconds for which a quorum member has to be back before the next may go down. Health is reported with a lag."""
    batches: bool = True
    """Whether a new Machine waits a moment for others, so that they are decided together."""
    keeps_to_windows: bool = True
    """This is false in a plan, which shows what happens once the disruption windows are open."""


@dataclass(frozen=True)
class Snapshot:
    """The Machines of one vCenter login, as one reading of that vCenter shows them."""

    session: SessionId
    inventory: Inventory
    zones: Zones
    now: float
    states: Sequence[MachineState]
    peers: Sequence[MachineState] = ()
    """The Machines on the same vCenter that use another login, and that a term could link to `states`."""

    # Only a running controller knows the remaining fields.
    read_at: float = 0.0
    """The time at which the reading of vCenter ended."""
    in_flight: InFlight = field(default_factory=dict)
    failures: Mapping[Hashable, Failure] = field(default_factory=dict)
    """The actions that have failed recently, by key."""
    windows: Mapping[str, float] = field(default_factory=dict)
    """For each namespace, the time until which new Machines are collected so that they are placed together."""
    options: Options = field(default_factory=Options)
    answers: Mapping[Hashable, Answer] = field(default_factory=dict)
    """The recent answers from guests and workload clusters, by the key of their action."""
    rule_mark: str = ""
    """The provider's mark, which tells our rules from those of another provider's controller."""
    elsewhere: Sequence[MachineState] = ()
    """The Machines of other logins, besides `peers`, that an evacuation here has to take into account."""

    @property
    def everyone(self) -> list[MachineState]:
        return [*self.states, *self.peers]
