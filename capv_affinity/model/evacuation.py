"""What we store about a Machine's evacuation, and what the `Shutdown` way needs from a provider."""

import json
from enum import StrEnum
from typing import NamedTuple, Protocol

from capv_affinity.api.objects import Json
from capv_affinity.api.times import moment_of, timestamp
from capv_affinity.model.actions import Write
from capv_affinity.model.nodes import NodeRef


class Step(StrEnum):
    """How far an evacuation has come. `Migrate` is a single task in vCenter, so it stores nothing."""

    DRAINING = "Draining"
    """The Node may be cordoned. The guest has not been asked to stop."""
    SHUTTING_DOWN = "ShuttingDown"
    """The guest may have been asked to stop, and the VM stays off until its host is back."""
    STARTING = "Starting"
    """The VM may boot, and its Node stays cordoned until it is Ready."""
    SETTLING = "Settling"
    """The Node is uncordoned. Health checks resume once the Machine is Ready too."""
    UNCORDONING = "Uncordoning"
    """The drain was called off before the guest was asked to stop."""
    REPLACING = "Replacing"
    """The Machine is marked for replacement."""


class EvacuationRecord(NamedTuple):
    """The value of a Machine's evacuation annotation. It is written before each step, so any leader can go on."""

    step: Step
    host: str = ""
    host_id: str = ""
    since: float = 0.0
    """The time at which the step began."""
    boot_id: str = ""
    """The Node's boot ID before the shutdown. A Node that shows another one has really booted again."""

    @classmethod
    def parse(cls, text: str) -> "EvacuationRecord":
        """Read an annotation. One that somebody has damaged counts as Starting, which safely undoes everything."""
        try:
            fields = json.loads(text)
            host, host_id, boot_id = fields["host"], fields["hostID"], fields.get("bootID", "")
            if all(isinstance(each, str) for each in (host, host_id, boot_id)):
                return cls(Step(fields["step"]), host, host_id, moment_of(fields["since"]), boot_id)
        except (ValueError, TypeError, KeyError, OverflowError, OSError, RecursionError):
            pass
        return cls(Step.STARTING)

    @property
    def keeps_the_vm_off(self) -> bool:
        """Whether it is our doing if the VM is off."""
        return self.step in (Step.SHUTTING_DOWN, Step.STARTING)

    def to_text(self) -> str:
        fields: Json = {"step": self.step, "host": self.host, "hostID": self.host_id, "since": timestamp(self.since)}
        return json.dumps(fields | {"bootID": self.boot_id} if self.boot_id else fields)

    def at(self, step: Step, now: float) -> "EvacuationRecord":
        return self._replace(step=step, since=now)


class Automation(Protocol):
    """The controllers that would undo a shutdown, by powering the VM on or by replacing its machine."""

    @property
    def node(self) -> NodeRef | None:
        """The machine's Node, or None if it has none yet."""

    @property
    def runs_a_node(self) -> bool:
        """Whether the machine is meant to have a Node. A member of an external etcd is not."""

    @property
    def may_have_cordoned(self) -> bool:
        """Whether the machine's evacuation is a shutdown, so that its Node may have our cordon."""

    @property
    def is_paused_by_another(self) -> bool:
        """Whether somebody else has paused the provider for this VM, so that nothing would power it on again."""

    def store(self, why: str, record: EvacuationRecord | None) -> Write:
        """Return the write that stores or removes the record. The same write suspends or resumes the health checks for
        a shutdown, and sets or withdraws the mark for a replacement."""

    def pause(self) -> Write | None:
        """Return the write that stops the provider from powering the VM on, or None if it is stopped already."""

    def unpause(self) -> Write | None:
        """Return the write that lifts our pause, so that the provider powers the VM on, or None if there is none."""
