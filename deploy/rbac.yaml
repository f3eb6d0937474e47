apiVersion: v1
kind: Namespace
metadata:
  name: capv-affinity-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capv-affinity
  namespace: capv-affinity-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-affinity
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # The Secret that a VSphereCluster names. Secrets are never listed or watched.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinesets, machinedeployments, machinepools, machinehealthchecks]
    verbs: [get, list, watch]
  # Patched for a Machine's failure domain or remediation, and a Cluster's repair cool-down.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch, patch]
  # Any owner of Machines may carry a declaration. Add the group of one that is not listed here.
  - apiGroups: [controlplane.cluster.x-k8s.io, etcdcluster.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters, vsphereclusteridentities, vspheredeploymentzones, vspherefailuredomains]
    verbs: [get, list, watch]
  # The two holds.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspheremachines, vspherevms]
    verbs: [get, list, watch, patch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [capv-affinity.io]
    resources: [placementpolicies, globalplacementpolicies]
    verbs: [get, list, watch]
  - apiGroups: [capv-affinity.io]
    resources: [placements]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [capv-affinity.io]
    resources: [placements/status, placementpolicies/status, globalplacementpolicies/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-affinity
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capv-affinity
subjects:
  - kind: ServiceAccount
    name: capv-affinity
    namespace: capv-affinity-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capv-affinity
  namespace: capv-affinity-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [capv-affinity]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capv-affinity
  namespace: capv-affinity-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capv-affinity
subjects:
  - kind: ServiceAccount
    name: capv-affinity
    namespace: capv-affinity-system
