# DRS may move a VM that we have shut down to a peer's host. It is moved back before it boots.
- alert: CapvAffinityViolation
  expr: |
    max by (cluster_namespace, cluster_name) (capv_affinity_machines_violating) > 0
    unless on (cluster_namespace, cluster_name) capv_affinity_machines_in_maintenance{reason="Evacuating"}
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} break a required placement term
    description: kubectl get placements --namespace {{ $labels.cluster_namespace }} shows which.
- alert: CapvAffinityInvalidDeclaration
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_invalid) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} have an invalid declaration, so they are not checked, repaired or evacuated
    description: kubectl get placements --namespace {{ $labels.cluster_namespace }} names the mistake.
- alert: CapvAffinityLongWait
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_oldest_wait_seconds) > 15 * 60
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: A Machine of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has waited over 15 minutes to boot
    description: kubectl get placements --namespace {{ $labels.cluster_namespace }} shows why.
- alert: CapvAffinityWebhookDown
  expr: absent(capv_affinity_webhook_up == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No replica serves the webhook, so no vSphere Machine can be created
    description: Bring capv-affinity back, or let Machines boot unplaced with capv-affinity release --all.
- alert: CapvAffinityNoLeader
  expr: absent(capv_affinity_leader == 1)
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: No replica of capv-affinity leads, so no Machine is placed or checked
    description: The logs of its Pods say why.
- alert: CapvAffinityVCenterDown
  expr: min by (server) (capv_affinity_vcenter_up) == 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: vCenter {{ $labels.server }} cannot be read, so its new Machines wait
    description: capv-affinity check names the cause.
- alert: CapvAffinityClusterError
  expr: sum(increase(capv_affinity_cluster_errors_total[2m])) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: capv-affinity fails on a Cluster, whose Machines are neither placed nor checked
    description: Its Placements have the reason InternalError, and the log of the leader has the traceback.
# A member that we have shut down for its host's maintenance raises no alert, unless another one is down too.
# The last two lines of the next three expressions keep an alert firing while the members cannot be checked.
- alert: CapvAffinityQuorumMemberDown
  expr: |
    max by (cluster_namespace, cluster_name, quorum) (
      capv_affinity_quorum_members_down unless capv_affinity_quorum_members_down == capv_affinity_quorum_members_shut_down
    ) > 0
    or max by (cluster_namespace, cluster_name, quorum) (ALERTS{alertname="CapvAffinityQuorumMemberDown", alertstate="firing"})
    and max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_unknown) > 0
  for: 3m
  labels: {severity: warning}
  annotations:
    summary: One of the {{ $labels.quorum }} members of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} is off, or its host is down
    description: capv-affinity audit --namespace {{ $labels.cluster_namespace }} shows which. Follow the runbook "A quorum alert".
- alert: CapvAffinityQuorumAtRisk
  expr: |
    max by (cluster_namespace, cluster_name, quorum) (
      (
        (1 - capv_affinity_quorum_survives_host_failure and capv_affinity_quorum_members_desired > 2)
        or capv_affinity_quorum_at_risk
      ) unless (capv_affinity_quorum_members_shut_down > 0) == capv_affinity_quorum_members_down
    ) > 0
    or max by (cluster_namespace, cluster_name, quorum) (ALERTS{alertname="CapvAffinityQuorumAtRisk", alertstate="firing"})
    and max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_unknown) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: One more host failure can end the {{ $labels.quorum }} quorum of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}
    description: capv-affinity audit --namespace {{ $labels.cluster_namespace }} shows why. Follow the runbook "A quorum alert".
- alert: CapvAffinityQuorumLost
  expr: |
    max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_down / capv_affinity_quorum_members) >= 0.5
    or max by (cluster_namespace, cluster_name, quorum) (ALERTS{alertname="CapvAffinityQuorumLost", alertstate="firing"})
    and max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_unknown) > 0
  for: 3m
  labels: {severity: critical}
  annotations:
    summary: At least half of the {{ $labels.quorum }} members of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} are down
    description: capv-affinity audit --namespace {{ $labels.cluster_namespace }} shows which. Follow the runbook "A quorum alert".
- alert: CapvAffinityQuorumIncomplete
  expr: |
    max by (cluster_namespace, cluster_name, quorum) (
      capv_affinity_quorum_members_desired - capv_affinity_quorum_members_up - capv_affinity_quorum_members_shut_down
    ) > 0
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: Fewer {{ $labels.quorum }} members of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} are known to be up than it should have
    description: A member is down, cannot be checked, or has not been replaced. Follow the runbook "A quorum alert".
- alert: CapvAffinityDrainBlocked
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="DrainBlocked"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A Node of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} cannot be drained, so its host cannot enter maintenance
    description: Its Placement names the Pod or the budget. Follow the runbook "A maintenance alert".
- alert: CapvAffinityGuestNotStopping
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="GuestNotStopping"}) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A guest of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} does not shut down, so its host cannot enter maintenance
    description: Its Placement has vCenter's error, if there is one. Follow the runbook "A maintenance alert".
- alert: CapvAffinityNotBackFromMaintenance
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="NotBackFromMaintenance"}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A Node of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} is not back after its host's maintenance
    description: Its Placement says what is missing. Follow the runbook "A maintenance alert".
- alert: CapvAffinityBlocksMaintenance
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="BlocksMaintenance"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A VM of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has no way off a host that is entering maintenance
    description: Its Placement says why. Follow the runbook "A maintenance alert".
- alert: CapvAffinityEvacuationSlow
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_oldest_evacuation_step_seconds) > 4 * 3600
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: The evacuation of a Machine of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has stood still for 4 hours
    description: Its host has probably not come back. Follow the runbook "A maintenance alert".
- alert: CapvAffinityEvacuationWaiting
  expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="EvacuationWaiting"}) > 0
  for: 12h
  labels: {severity: warning}
  annotations:
    summary: VMs of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} have waited for 12 hours to leave their hosts
    description: Their Placements say what they wait for. Follow the runbook "A maintenance alert".
