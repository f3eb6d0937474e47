# Generated from charts/capv-affinity by hack/generate. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: capv-affinity
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
spec:
  groups:
    - name: capv-affinity
      rules:
        - alert: CapvAffinityViolation
          annotations:
            description: kubectl get placements --namespace {{ $labels.cluster_namespace }}
              shows which.
            summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}
              break a required placement term
          expr: |
            max by (cluster_namespace, cluster_name) (capv_affinity_machines_violating) > 0
            unless on (cluster_namespace, cluster_name) capv_affinity_machines_in_maintenance{reason="Evacuating"}
          for: 15m
          labels:
            severity: warning
        - alert: CapvAffinityInvalidDeclaration
          annotations:
            description: kubectl get placements --namespace {{ $labels.cluster_namespace }}
              names the mistake.
            summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}
              have an invalid declaration, so they are not checked, repaired or evacuated
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_invalid)
            > 0
          for: 15m
          labels:
            severity: warning
        - alert: CapvAffinityLongWait
          annotations:
            description: kubectl get placements --namespace {{ $labels.cluster_namespace }}
              shows why.
            summary: A Machine of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name
              }} has waited over 15 minutes to boot
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_oldest_wait_seconds)
            > 15 * 60
          for: 1m
          labels:
            severity: warning
        - alert: CapvAffinityWebhookDown
          annotations:
            description: Bring capv-affinity back, or let Machines boot unplaced with capv-affinity
              release --all.
            summary: No replica serves the webhook, so no vSphere Machine can be created
          expr: absent(capv_affinity_webhook_up == 1)
          for: 5m
          labels:
            severity: critical
        - alert: CapvAffinityNoLeader
          annotations:
            description: The logs of its Pods say why.
            summary: No replica of capv-affinity leads, so no Machine is placed or checked
          expr: absent(capv_affinity_leader == 1)
          for: 5m
          labels:
            severity: warning
        - alert: CapvAffinityVCenterDown
          annotations:
            description: capv-affinity check names the cause.
            summary: vCenter {{ $labels.server }} cannot be read, so its new Machines wait
          expr: min by (server) (capv_affinity_vcenter_up) == 0
          for: 10m
          labels:
            severity: warning
        - alert: CapvAffinityClusterError
          annotations:
            description: Its Placements have the reason InternalError, and the log of the
              leader has the traceback.
            summary: capv-affinity fails on a Cluster, whose Machines are neither placed nor
              checked
          expr: sum(increase(capv_affinity_cluster_errors_total[2m])) > 0
          for: 5m
          labels:
            severity: warning
        - alert: CapvAffinityQuorumMemberDown
          annotations:
            description: capv-affinity audit --namespace {{ $labels.cluster_namespace }} shows
              which. Follow the runbook "A quorum alert".
            summary: One of the {{ $labels.quorum }} members of {{ $labels.cluster_namespace
              }}/{{ $labels.cluster_name }} is off, or its host is down
          expr: |
            max by (cluster_namespace, cluster_name, quorum) (
              capv_affinity_quorum_members_down unless capv_affinity_quorum_members_down == capv_affinity_quorum_members_shut_down
            ) > 0
            or max by (cluster_namespace, cluster_name, quorum) (ALERTS{alertname="CapvAffinityQuorumMemberDown", alertstate="firing"})
            and max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_unknown) > 0
          for: 3m
          labels:
            severity: warning
        - alert: CapvAffinityQuorumAtRisk
          annotations:
            description: capv-affinity audit --namespace {{ $labels.cluster_namespace }} shows
              why. Follow the runbook "A quorum alert".
            summary: One more host failure can end the {{ $labels.quorum }} quorum of {{ $labels.cluster_namespace
              }}/{{ $labels.cluster_name }}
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
          labels:
            severity: warning
        - alert: CapvAffinityQuorumLost
          annotations:
            description: capv-affinity audit --namespace {{ $labels.cluster_namespace }} shows
              which. Follow the runbook "A quorum alert".
            summary: At least half of the {{ $labels.quorum }} members of {{ $labels.cluster_namespace
              }}/{{ $labels.cluster_name }} are down
          expr: |
            max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_down / capv_affinity_quorum_members) >= 0.5
            or max by (cluster_namespace, cluster_name, quorum) (ALERTS{alertname="CapvAffinityQuorumLost", alertstate="firing"})
            and max by (cluster_namespace, cluster_name, quorum) (capv_affinity_quorum_members_unknown) > 0
          for: 3m
          labels:
            severity: critical
        - alert: CapvAffinityQuorumIncomplete
          annotations:
            description: A member is down, cannot be checked, or has not been replaced. Follow
              the runbook "A quorum alert".
            summary: Fewer {{ $labels.quorum }} members of {{ $labels.cluster_namespace }}/{{
              $labels.cluster_name }} are known to be up than it should have
          expr: |
            max by (cluster_namespace, cluster_name, quorum) (
              capv_affinity_quorum_members_desired - capv_affinity_quorum_members_up - capv_affinity_quorum_members_shut_down
            ) > 0
          for: 1h
          labels:
            severity: warning
        - alert: CapvAffinityDrainBlocked
          annotations:
            description: Its Placement names the Pod or the budget. Follow the runbook "A
              maintenance alert".
            summary: A Node of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}
              cannot be drained, so its host cannot enter maintenance
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="DrainBlocked"})
            > 0
          for: 15m
          labels:
            severity: warning
        - alert: CapvAffinityGuestNotStopping
          annotations:
            description: Its Placement has vCenter's error, if there is one. Follow the runbook
              "A maintenance alert".
            summary: A guest of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}
              does not shut down, so its host cannot enter maintenance
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="GuestNotStopping"})
            > 0
          for: 5m
          labels:
            severity: warning
        - alert: CapvAffinityNotBackFromMaintenance
          annotations:
            description: Its Placement says what is missing. Follow the runbook "A maintenance
              alert".
            summary: A Node of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }}
              is not back after its host's maintenance
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="NotBackFromMaintenance"})
            > 0
          for: 10m
          labels:
            severity: warning
        - alert: CapvAffinityBlocksMaintenance
          annotations:
            description: Its Placement says why. Follow the runbook "A maintenance alert".
            summary: A VM of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has
              no way off a host that is entering maintenance
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="BlocksMaintenance"})
            > 0
          for: 15m
          labels:
            severity: warning
        - alert: CapvAffinityEvacuationSlow
          annotations:
            description: Its host has probably not come back. Follow the runbook "A maintenance
              alert".
            summary: The evacuation of a Machine of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name
              }} has stood still for 4 hours
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_oldest_evacuation_step_seconds)
            > 4 * 3600
          for: 1m
          labels:
            severity: warning
        - alert: CapvAffinityEvacuationWaiting
          annotations:
            description: Their Placements say what they wait for. Follow the runbook "A maintenance
              alert".
            summary: VMs of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} have
              waited for 12 hours to leave their hosts
          expr: max by (cluster_namespace, cluster_name) (capv_affinity_machines_in_maintenance{reason="EvacuationWaiting"})
            > 0
          for: 12h
          labels:
            severity: warning
