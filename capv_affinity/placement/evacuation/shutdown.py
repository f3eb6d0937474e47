"""Takes a Machine through the steps of a shutdown for maintenance, and back. The step is in the Machine's annotation.

Draining       pause the provider, cordon the Node and evict its Pods        ->  ShuttingDown, or else Uncordoning
ShuttingDown   ask the guest to stop, and wait until the host is back        ->  Starting, also if it is called off
Starting       unpause the provider, wait for a Ready Node, and uncordon it  ->  Settling
Settling       wait until the Machine is Ready too                           ->  done, and health checks resume
Uncordoning    unpause the provider, and uncordon the Node                   ->  done

Each step is stored before anything that it does, and all that it does can be repeated. So any leader can go on.
"""

from dataclasses import dataclass, replace

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.times import timestamp
from capv_affinity.inventory.model import Host, HostState
from capv_affinity.model.actions import ShutDown
from capv_affinity.model.evacuation import Automation, EvacuationRecord, Step
from capv_affinity.model.machine_state import HostLimit, MachineState
from capv_affinity.model.nodes import NodeReport, NodeTask
from capv_affinity.placement.evacuation.node_calls import NodeCalls
from capv_affinity.placement.evacuation.notes import PATIENCE, progress, waiting
from capv_affinity.placement.remediation import Remediation, RemediationContext
from capv_affinity.placement.scheduling import schedule

ASK_AGAIN = 60.0
"""Seconds after which a guest that still runs is asked again to stop."""
GUEST_PATIENCE = 300.0
"""Seconds that a guest may take to stop."""


@dataclass(frozen=True)
class Shutdown:
    state: MachineState
    record: EvacuationRecord
    automation: Automation
    context: RemediationContext
    is_wanted: bool
    """Whether the VM still has to be shut down. If not, we undo what we have done."""
    waits_for: str
    """What has to happen before the guest may be asked to stop, other than the drain."""

    def next(self) -> Remediation:
        match self.record.step:
            case Step.DRAINING:
                return self._draining()
            case Step.SHUTTING_DOWN:
                return self._shutting_down() if self.state.is_running else self._staying_off()
            case Step.STARTING:
                return self._awaiting_the_node() if self.state.is_running else self._awaiting_the_power_on()
            case Step.UNCORDONING:
                return self._uncordoning()
            case _:
                return self._settling()

    def _draining(self) -> Remediation:
        doing = progress(f"Draining the Node, to shut the VM down for {self._occasion}")
        if not self.state.is_running:
            return self._go_to(Step.SHUTTING_DOWN, doing)
        if not self.is_wanted:
            return self._go_to(Step.UNCORDONING, doing)
        report = self._drained(doing)
        return report if isinstance(report, Remediation) else self._go_to(Step.SHUTTING_DOWN, doing, report.boot_id)

    def _shutting_down(self) -> Remediation:
        state, snapshot, text = self.state, self.context.snapshot, f"Shutting the guest down for {self._occasion}"
        if not self.is_wanted:
            return self._letting_it_boot(progress(text))
        assert state.vm is not None, "the VM runs"
        assert state.machine.vm_object is not None, "the provider has created the VM"
        request = ShutDown(snapshot.session, state.machine.vm_object, state.vm.id, self.record.host_id)
        failure, answer = snapshot.failures.get(request.key), snapshot.answers.get(request.key)
        if self._now < (overdue := self.record.since + GUEST_PATIENCE):
            doing = replace(progress(f"{text}: {failure.message}" if failure else text), wake_at=overdue, rereads=True)
        else:
            cause = f": {failure.message}" if failure else ""
            text = f"The guest has not stopped for {self._occasion}, and we never power a VM off{cause}"
            doing = Remediation(Condition(Reason.GUEST_NOT_STOPPING, text))
        if answer and self.record.since <= answer.time and self._now < answer.time + ASK_AGAIN:
            return _waking(doing, answer.time + ASK_AGAIN)
        if failure and self._now < failure.retry_at:
            return _waking(doing, failure.retry_at)
        if request.key in snapshot.in_flight:
            return doing
        report = self._drained(doing)
        return report if isinstance(report, Remediation) else replace(doing, action=request)

    def _drained(self, doing: Remediation) -> NodeReport | Remediation:
        """Return a recent report if the guest may be asked to stop now, or else what to do meanwhile."""
        if write := self.automation.pause():
            return replace(doing, action=write)
        doing, report = self._calling(NodeTask.DRAIN, doing, Reason.DRAIN_BLOCKED), self._node.latest
        if report and report.waits_for:
            is_blocked = report.is_refused or self._now >= self.record.since + PATIENCE
            text = f"The drain for {self._occasion} waits for {report.waits_for}"
            return replace(doing, note=Condition(Reason.DRAIN_BLOCKED if is_blocked else Reason.EVACUATING, text))
        if self.waits_for and report:
            return replace(doing, note=waiting(self.record.host, self.waits_for).note)
        return self._node.confirmed_by(NodeTask.DRAIN) or doing

    def _staying_off(self) -> Remediation:
        hosts, vm = self.context.inventory.hosts, self.state.vm
        home = (hosts.get(self.record.host_id) or hosts.get(vm.host or "")) if vm else None
        if home is None or vm is None:
            text = f"The VM was shut down for {self._occasion}, and has left vCenter. Delete the Machine to replace it"
            return Remediation(Condition(Reason.NOT_BACK_FROM_MAINTENANCE, text))
        doing = progress(f"The VM is shut down for {self._occasion}, and boots when that host is back")
        if write := self.automation.pause():
            return replace(doing, action=write)
        if home.state is not HostState.CONNECTED:
            return doing
        if self.state.is_in_motion:
            return replace(doing, rereads=True)
        return self._letting_it_boot(doing) if vm.host == home.id else self._moving_back(home, doing)

    def _moving_back(self, home: Host, doing: Remediation) -> Remediation:
        """DRS may move powered-off VMs away too. A VM that can no longer go back boots where it is."""
        context, state, key = self.context, self.state, self.state.machine.key
        others = [other for other in context.placed if other is not state]
        limit = HostLimit("did not run the VM", frozenset([home.id]))
        result = schedule(context.inventory, context.snapshot.zones, others, [replace(state, host_limits=(limit,))])
        if key in result.decisions and key not in result.refused_everywhere:
            return replace(doing, destination=result.decisions[key])
        return self._letting_it_boot(doing)

    def _letting_it_boot(self, doing: Remediation) -> Remediation:
        """Read the last boot ID first, as the guest may have rebooted since the drain. A failed read delays no boot."""
        report = self._node.confirmed_by(NodeTask.READ)
        if report is None and not self._node.failure:
            return self._calling(NodeTask.READ, doing, Reason.EVACUATING)
        return self._go_to(Step.STARTING, doing, report.boot_id if report else None)

    def _awaiting_the_power_on(self) -> Remediation:
        doing = self._awaiting("the VM to be powered on")
        host = self.context.inventory.hosts.get(self.state.host or "")
        if host and host.state is not HostState.CONNECTED:
            again = self.record._replace(host=host.name, host_id=host.id).at(Step.SHUTTING_DOWN, self._now)
            return replace(doing, action=self.automation.store("its host is out of service again", again))
        return replace(doing, action=self.automation.unpause())

    def _awaiting_the_node(self) -> Remediation:
        doing, report = self._awaiting("the Node to be Ready"), self._node.latest
        # A guest that was asked to stop may look Ready for minutes, and only then go down.
        has_booted_again = report is not None and report.boot_id not in ("", self.record.boot_id)
        may_still_stop = not has_booted_again and self._now < self.record.since + GUEST_PATIENCE
        if may_still_stop and report and report.is_ready:
            until = timestamp(self.record.since + GUEST_PATIENCE)
            doing = progress(
                f"Waiting for a new boot after {self._occasion}, or until {until} if the guest never stopped"
            )
        if not may_still_stop and (write := self.automation.unpause()):
            return replace(doing, action=write)
        is_ready = report is not None and report.is_ready and (has_booted_again or self._node.is_monitored)
        if may_still_stop or not is_ready:
            return self._calling(NodeTask.READ, doing, Reason.NOT_BACK_FROM_MAINTENANCE)
        if self._is_uncordoned():
            return self._go_to(Step.SETTLING, doing)
        return self._calling(NodeTask.UNCORDON, doing, Reason.NOT_BACK_FROM_MAINTENANCE)

    def _settling(self) -> Remediation:
        """If the Machine does not become Ready, its health check takes over. Its quorum waits for it either way."""
        machine, since = self.state.machine, self.record.since
        settled = since + (self.context.snapshot.options.settle_time if machine.quorum else 0)
        doing = progress(f"Waiting for the Machine to stay Ready after {self._occasion}")
        until = settled if machine.is_ready and self.state.is_running else max(settled, since + PATIENCE)
        if self._now < until:
            return replace(doing, wake_at=until)
        return replace(doing, action=self.automation.store("its evacuation is over", None))

    def _uncordoning(self) -> Remediation:
        doing = progress(f"Uncordoning the Node, because the shutdown for {self._occasion} is called off")
        if write := self.automation.unpause():
            return replace(doing, action=write)
        if self._is_uncordoned():
            return replace(doing, action=self.automation.store("its evacuation is called off", None))
        return self._calling(NodeTask.UNCORDON, doing, Reason.NOT_BACK_FROM_MAINTENANCE)

    def _is_uncordoned(self) -> bool:
        report = self._node.confirmed_by(NodeTask.UNCORDON)
        return report is not None and not report.has_our_cordon

    def _calling(self, task: NodeTask, doing: Remediation, trouble: Reason) -> Remediation:
        """Add the next call to `doing`. If the last call has failed, report that with the reason `trouble`."""
        call, due = self._node.next_call(task)
        if self._node.failure and doing.note:
            doing = replace(doing, note=Condition(trouble, f"{doing.note.message}: {self._node.failure}"))
        return _waking(doing, due) if due else replace(doing, action=call)

    def _awaiting(self, what: str) -> Remediation:
        text = f"Waiting for {what} after {self._occasion}"
        if self._now < (overdue := self.record.since + PATIENCE):
            return replace(progress(text), wake_at=overdue)
        return Remediation(Condition(Reason.NOT_BACK_FROM_MAINTENANCE, text))

    def _go_to(self, step: Step, doing: Remediation, boot_id: str | None = None) -> Remediation:
        record = self.record.at(step, self._now)._replace(boot_id=boot_id or self.record.boot_id)
        return replace(doing, action=self.automation.store(f"its evacuation goes on to {step}", record))

    @property
    def _node(self) -> NodeCalls:
        return NodeCalls(self.context.snapshot, self.automation.node)

    @property
    def _now(self) -> float:
        return self.context.snapshot.now

    @property
    def _occasion(self) -> str:
        return f"the maintenance of {self.record.host or 'its host'}"


def _waking(doing: Remediation, moment: float) -> Remediation:
    return replace(doing, wake_at=min(moment, doing.wake_at or moment))
