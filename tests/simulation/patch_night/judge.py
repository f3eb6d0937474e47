"""The promises of a patch night. They are judged from the models, and never from our own status or records.

No controller can answer for what somebody else did after its inputs were read. So a trouble that is not of our making
counts against an action only if the inputs of the step that chose the action showed it.
"""

from contextlib import contextmanager

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of, condition_of, dig, is_deleting, labels_of
from capv_affinity.inventory.model import RULE_PREFIX, HostState
from capv_affinity.model.actions import EditRules, Move, Verb, Write
from capv_affinity.model.sessions import Reading
from capv_affinity.providers.capv import capv_names
from tests.simulation import promises
from tests.simulation.patch_night.cluster_api import ref
from tests.simulation.process import SESSION

SERVING = (HostState.CONNECTED, HostState.ENTERING_MAINTENANCE)
REPLACING_OR_MOVING = {"delete", "roll_out", "fail_host", "freeze_peer", "opt_out"}
"""The troubles after which a fleet need not end as it began."""


class Judge:
    def __init__(self, sim):
        self.sim, self.api, self.vsphere = sim, sim.api, sim.vcenter
        self.inputs = None
        """Those of the step that chose the action which is being carried out."""
        self.shut_down_on = {}
        """By Machine, the host on which we last asked its guest to stop."""
        self._boot_when_shut_down, self._migrations = {}, {}
        self.marked_on = {}
        """By Machine, the host that it was on when we marked it for the sake of that host's maintenance."""

    # Each step and each action

    def step(self, result):
        inputs, in_flight, outcome, errors, was_partial = result
        sim = self.sim
        sim.steps += 1
        assert not errors, errors
        if was_partial and (sim.seed + sim.steps) % sim.skipping_every == 0:
            promises.skipping_clusters_changes_no_outcome(inputs, in_flight, sim.now, outcome)
        if (sim.seed + sim.steps) % sim.other_snapshots_every == 0 and set(inputs.readings) == {SESSION}:
            promises.in_other_snapshots(inputs, in_flight, sim.now, outcome)

    @contextmanager
    def action(self, action, inputs):
        self.inputs = inputs
        rules, moving = self.vsphere.clusters["c1"].rules, set(self.vsphere.moving)
        target = action.ref if isinstance(action, Write) else None
        before = annotations_of(self.api.get(target))
        yield
        if isinstance(action, Write):
            assert action.verb is not Verb.DELETE or target.kind in (names.PLACEMENT, capv_names.ADDRESS_CLAIM)
            if names.REMEDIATE in annotations_of(self.api.get(target)).keys() - before.keys():
                self._mark(self.sim.machines[target.name])
        elif isinstance(action, Move) and action.live and action.vm in self.vsphere.moving.keys() - moving:
            self._migration(self.sim.machines[action.vm], action)
        elif isinstance(action, EditRules):
            assert all(change.name.startswith(RULE_PREFIX) for change in action.changes)
            promises.no_new_constraint_is_broken(self.vsphere, rules, self.vsphere.clusters["c1"].rules)
        self._what_people_set_stays()

    def _what_people_set_stays(self):
        for (target, key), value in self.sim.people.marks.items():
            obj = self.api.get(target)
            assert obj is None or annotations_of(obj).get(key) == value, f"somebody's {key} on {target} is gone"
        for machine in self.sim.people.cordoned:
            node = self._node(machine)
            assert node is None or node.is_cordoned, f"somebody's cordon of {machine.name} is gone"

    # What we do to a Machine

    def cordon(self, machine):
        self._is_allowed(machine, "Shutdown")
        self._is_the_only_host(machine)

    def uncordon(self, machine):
        if machine.is_down_by_us and not self.sim.has_opted_out:
            is_back = self._node(machine).boot > self._boot_when_shut_down[machine]
            assert is_back, f"{machine.name} is uncordoned before it has booted again"

    def eviction(self, machine, pod):
        self._is_allowed(machine, "Shutdown")
        self._is_the_only_host(machine)
        assert self._node(machine).is_cordoned, f"{pod.name} is evicted from a Node that takes new Pods"

    def shutdown(self, machine):
        if machine.is_stopping:  # A repeated request changes nothing.
            return
        self.sim.reached.add("Shutdown")
        self._is_allowed(machine, "Shutdown")
        self._is_the_only_host(machine)
        self._keeps_the_quorum(machine)
        node, host = self._node(machine), self.vsphere.vms[machine.name].host
        assert self.vsphere.hosts[host].state is HostState.ENTERING_MAINTENANCE
        # A Node that is unreachable cannot report that an evicted Pod has stopped.
        pods = self.sim.workloads[machine.pool.cluster].pods_on(machine.name)
        left = [pod.name for pod in pods if not (pod.stops_by and pod.stops_by <= self.sim.now and not node.is_ready)]
        assert not left, f"{machine.name} is shut down under {left}"
        assert node is None or node.is_cordoned, f"{machine.name} is shut down while it takes new Pods"
        is_paused = names.PAUSED in annotations_of(self.api.get(ref(capv_names.VSPHERE_VM, machine.name)))
        assert is_paused, f"CAPV would power {machine.name} on again"
        self.shut_down_on[machine], self._boot_when_shut_down[machine] = host, machine.boots

    def _mark(self, machine):
        if self._seen_host(machine).state is HostState.ENTERING_MAINTENANCE and not self._repairs(machine, "Replace"):
            self.sim.reached.add("Replace")
            self._is_allowed(machine, "Replace")
            self._is_the_only_host(machine)
            ways = self.sim.first_ways[machine.pool]
            could_shut_down = "Shutdown" in ways[: ways.index("Replace")] and not machine.pool.is_control_plane
            assert not could_shut_down, f"{machine.name} loses its data, though an earlier way is possible"
            self.marked_on[machine] = self._seen_host(machine).id
        else:
            assert self._repairs(machine, "Replace"), f"{machine.name} is replaced for no host's sake"
            self._may_be_disrupted(machine)
        self._keeps_the_quorum(machine)

    def _migration(self, machine, move):
        self._may_be_disrupted(machine)
        inventory = self.inputs.readings[move.session].inventory
        yields = machine.pool.conduct["maintenance"] == "Yield"
        if not (yields or self._repairs(machine, "Migrate")):
            self._is_allowed(machine, "Migrate")
        if inventory.hosts[move.source].state is HostState.ENTERING_MAINTENANCE:
            self.sim.reached.add("Migrate")
            if not self._repairs(machine, "Migrate") and "Migrate" in (machine.pool.ways or ()):
                self._is_the_only_host(machine)
                self._migrations[machine] = self.vsphere.moving[machine.name]
        peers = [inventory.vms.get(other.name) for other in machine.pool.machines if other is not machine]
        shares = any(vm and vm.powered_on and vm.host == move.host for vm in peers)
        assert yields or not (shares and machine.pool.is_apart), f"{machine.name} is migrated to a peer's host"

    def found_unhealthy(self, machine):
        """Opting out hands a Machine back at once, as docs/maintenance.md says, even while its VM is off."""
        self.sim.reached.add("a health check replaces a Machine")
        assert self.sim.has_opted_out or not machine.is_down_by_us, (
            f"a health check replaces {machine.name}, because we shut it down"
        )

    def _repairs(self, machine, way):
        return way in (machine.pool.conduct.get("repair"), machine.pool.conduct.get("rebalance"))

    def _is_allowed(self, machine, way):
        self._may_be_disrupted(machine)
        pool = machine.pool
        seen = self.inputs.objects.get(*self.sim.cluster_api.carriers[pool])
        ways = self.sim.first_ways[pool] if "evacuation" in str(seen) else pool.ways
        assert way in (ways or ()), f"{machine.name} does not declare {way}"
        is_entering = self._seen_host(machine).state is HostState.ENTERING_MAINTENANCE
        assert is_entering, f"{machine.name} is disturbed on a host that is not entering maintenance"

    def _may_be_disrupted(self, machine):
        seen = self.inputs.objects
        is_protected = names.DO_NOT_DISRUPT in annotations_of(seen.get(*ref(names.MACHINE, machine.name)))
        assert not is_protected, f"{machine.name} is not to be disrupted"
        assert names.IGNORE not in labels_of(seen.get(names.NAMESPACE, "", "default")), "the namespace has opted out"

    def _is_the_only_host(self, machine):
        here = self.vsphere.vms[machine.name].host
        for other in self.sim.machines.values():
            if other is not machine and other.pool.cluster == machine.pool.cluster:
                there = self._host_worked_on(other)
                assert there in (None, here), f"{machine.name} on {here} does not wait for {other.name} on {there}"

    def _host_worked_on(self, machine):
        node, vm = self._node(machine), self.vsphere.vms.get(machine.name)
        if machine in self.marked_on and self._is_marked(machine):
            return self.marked_on[machine]
        if machine.is_deleting or vm is None:
            return None
        if machine in self._migrations and self.vsphere.moving.get(machine.name) is self._migrations[machine]:
            return vm.host
        if machine.is_down_by_us:
            return self.shut_down_on[machine]
        return vm.host if node and node.is_cordoned and machine not in self.sim.people.cordoned else None

    def _keeps_the_quorum(self, machine):
        if not machine.pool.is_control_plane or not machine.is_member:
            return
        self.sim.reached.add("a member goes down")
        others = [other for other in machine.pool.machines if other is not machine]
        for other in others:
            is_ours = other.is_down_by_us or self._is_marked(other) or self._is_about_to_stop(other)
            assert not is_ours, f"{machine.name} goes down before {other.name} is back"
            is_down = other.is_member and (not other.is_healthy or other.is_deleting or other.is_condemned)
            assert not (is_down and self._looks_down(other)), f"{machine.name} goes down while {other.name} is down"
        seen = [obj for obj in self.inputs.objects.all(names.MACHINE) if labels_of(obj)["pool"] == machine.pool.name]
        members = max(
            1 + sum(other.is_member for other in others), sum(bool(dig(m, "status", "nodeRef")) for m in seen)
        )
        assert members > 2, f"{machine.name} takes the quorum of its {members} members with it"

    def _is_about_to_stop(self, machine):
        return machine.is_stopping or machine.was_asked_to_stop

    def _is_marked(self, machine):
        return names.REMEDIATE in annotations_of(self.api.get(ref(names.MACHINE, machine.name)))

    def _looks_down(self, machine):
        obj = self.inputs.objects.get(*ref(names.MACHINE, machine.name))
        if obj is None:
            return False
        vm = self._seen_inventory(machine).vms.get(machine.name)
        runs = vm and vm.powered_on and self._seen_host(machine).state in SERVING
        return not runs or is_deleting(obj) or condition_of(obj, "Ready").get("status") != "True"

    def _seen_inventory(self, machine):
        reading = self.inputs.readings[SESSION._replace(serial=self.sim.login_of[machine.pool.cluster])]
        assert isinstance(reading, Reading), f"{machine.name} is disturbed while vCenter is unread"
        return reading.inventory

    def _seen_host(self, machine):
        inventory = self._seen_inventory(machine)
        return inventory.hosts[inventory.vms[machine.name].host]

    def _node(self, machine):
        return self.sim.workloads[machine.pool.cluster].nodes.get(machine.name)

    # When nothing happens any more

    def nothing_waits_silently(self):
        if self.sim.has_opted_out:
            return
        for name, machine in self.sim.machines.items():
            if (vm := self.vsphere.vms.get(name)) is None or machine.is_deleting:
                continue
            stays = vm.powered_on and self.vsphere.hosts[vm.host].state is HostState.ENTERING_MAINTENANCE
            if (stays and machine.pool.ways) or machine.is_down_by_us:
                message = dig(self.api.get(ref(names.PLACEMENT, name)), "status", "message") or ""
                assert self.shut_down_on.get(machine, vm.host) in message or vm.host in message, (
                    f"{name} waits silently"
                )

    def host_that_cannot_be_emptied(self):
        """With no trouble left, the night may stand still only for a VM that has no way to leave."""
        entering = self.vsphere.hosts_in(HostState.ENTERING_MAINTENANCE)
        for host in entering:
            if not all(self._can_leave(self.sim.machines[name]) for name in self.vsphere.running_on(host)):
                return host
        raise AssertionError(f"the night stands still, though {entering} can be emptied")

    def _can_leave(self, machine):
        pool, vm, workload = machine.pool, self.vsphere.vms[machine.name], self.sim.workloads[machine.pool.cluster]
        if self.sim.has_opted_out or any(map(workload.budget_refuses, workload.pods_on(machine.name))):
            return False
        members = [self.vsphere.vms[each.name].host for each in pool.machines if each.is_member]
        may_go_down = not pool.is_control_plane or len(members) > 2
        is_skipped = (ref(names.MACHINE, machine.name), names.SKIP_REMEDIATION) in self.sim.people.marks
        can = {
            "Migrate": not pool.has_gpu and self._has_a_valid_host(machine),
            "Shutdown": may_go_down and members.count(vm.host) < 2,
            "Replace": may_go_down and pool.has_health_check and not is_skipped and self._has_a_valid_host(machine),
        }
        return any(can[way] for way in pool.ways or ())

    def _has_a_valid_host(self, machine):
        peers = [self.vsphere.vms.get(other.name) for other in machine.pool.machines if machine.pool.is_apart]
        return bool(set(self.vsphere.hosts_in(HostState.CONNECTED)) - {vm.host for vm in peers if vm})

    def at_rest(self):
        sim = self.sim
        assert not any(is_deleting(obj) for obj in self.api.objects.values()), "a deletion hangs"
        for name, machine in sim.machines.items():
            if sim.has_opted_out and machine.pool.has_gpu and not machine.boots:
                continue  # Without us, CAPV may clone it on a host whose device is taken.
            assert machine.is_healthy, f"{name} is not back"
            for kind in (names.MACHINE, capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM):
                target = Ref(kind, "default", name)
                left = [key for key in annotations_of(self.api.get(target)) if (target, key) not in sim.people.marks]
                ours = {names.EVACUATION, names.PAUSED, names.SKIP_REMEDIATION, names.REMEDIATE}.intersection(left)
                if self._waits_for_a_health_check(machine):
                    ours.discard(names.REMEDIATE)
                assert not ours, f"{target} keeps {ours}"
            has_yielded = names.YIELDED in annotations_of(self.api.get(ref(names.MACHINE, name)))
            assert sim.has_opted_out or not has_yielded, f"{name} never came back to a valid host"
            node = self._node(machine)
            assert node.is_cordoned == (machine in sim.people.cordoned), f"{name} stays cordoned"
            assert not node.annotations, f"the Node {name} keeps {node.annotations}"
        for pool in sim.pools:
            assert len(pool.machines) == pool.replicas, f"{pool.name} has {len(pool.machines)} Machines"
            self._ends_as_it_began(pool)

    def _waits_for_a_health_check(self, machine):
        """The mark of `repair` or `rebalance` stays if no health check acts on it. That of an evacuation never does."""
        annotations = annotations_of(self.api.get(ref(names.MACHINE, machine.name)))
        is_unchecked = names.SKIP_REMEDIATION in annotations or not machine.pool.has_health_check
        return is_unchecked and annotations.get(names.REMEDIATE) == names.REMEDIATE_BY_US

    def _ends_as_it_began(self, pool):
        """Under Shutdown alone, and unless a person, HA or DRS has had a hand in it."""
        sim, conduct = self.sim, pool.conduct
        if sim.first_ways[pool] != ["Shutdown"] or sim.reached & REPLACING_OR_MOVING:
            return
        if {conduct.get("repair"), conduct.get("rebalance")} <= {None}:
            assert [machine.name for machine in pool.machines] == list(sim.first_hosts[pool]), "a Machine was replaced"
            if pool.moves_disks or not self.vsphere.drs.picks_at_power_on:
                hosts = {name: self.vsphere.vms[name].host for name in sim.first_hosts[pool]}
                assert hosts == sim.first_hosts[pool], f"{pool.name} has moved"
