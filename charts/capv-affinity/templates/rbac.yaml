{{- if not (include "capv-affinity.forNodes" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-affinity
  labels:
    {{- include "capv-affinity.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # CAPV's credentials. Secrets are never listed or watched.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines, machinesets, machinedeployments, machinepools, machinehealthchecks]
    verbs: [get, list, watch]
  {{- with .Values.rbac.ownerGroups }}
  # Any owner of Machines may carry a declaration. Add the group of one that is not listed here.
  - apiGroups: {{ toJson . }}
    resources: ["*"]
    verbs: [get, list, watch]
  {{- end }}
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - vsphereclusteridentities
      - vsphereclusters
      - vspheredeploymentzones
      - vspherefailuredomains
      - vspheremachines
      - vspherevms
    verbs: [get, list, watch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [get, list, watch]
  - apiGroups: [capv-affinity.io]
    resources: [placementpolicies, globalplacementpolicies]
    verbs: [get, list, watch]
  - apiGroups: [capv-affinity.io]
    resources: [placements]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [capv-affinity.io]
    resources: [placements/status, placementpolicies/status, globalplacementpolicies/status]
    verbs: [patch]
  {{- if not .Values.observe }}
  # A Machine's failure domain or remediation, and a Cluster's repair cool-down.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [patch]
  # The condition that says why a Machine waits, or what it violates.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status]
    verbs: [patch]
  # The two holds, and the address claim and the condition that the second leaves behind.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspheremachines, vspherevms, vspherevms/status]
    verbs: [patch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [patch, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-affinity
  labels:
    {{- include "capv-affinity.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-affinity}
subjects:
  - {kind: ServiceAccount, name: capv-affinity, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
rules:
  # Kubernetes cannot limit a creation to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [capv-affinity]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capv-affinity}
subjects:
  - {kind: ServiceAccount, name: capv-affinity, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
