# Generated from charts/capv-affinity by hack/generate. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: "0.1.0"
---
# The controller notes its latest repairs in an annotation here, so that a cool-down survives a restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: capv-affinity-repairs
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity
rules:
  # The UID of the namespace kube-system tells this cluster's DRS rules from those of others.
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get, list, watch]
  - apiGroups: [capv-affinity.io]
    resources: [placementpolicies, globalplacementpolicies]
    verbs: [get, list, watch]
  - apiGroups: [capv-affinity.io]
    resources: [placementpolicies/status, globalplacementpolicies/status]
    verbs: [patch]
  # The labels of nodeLabels, and the annotation of a VM that has left its rules for a host's maintenance.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-affinity}
subjects:
  - {kind: ServiceAccount, name: capv-affinity, namespace: "capv-affinity-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity
  namespace: capv-affinity-system
rules:
  - apiGroups: [capv-affinity.io]
    resources: [placements]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [capv-affinity.io]
    resources: [placements/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [capv-affinity-repairs]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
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
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity-events
  namespace: default
rules:
  # Kubernetes keeps a Node's Events in the namespace default.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity-secret
  namespace: capv-affinity-system
rules:
  - apiGroups:
    - ""
    resourceNames:
    - capv-affinity-vcenter
    resources:
    - secrets
    verbs:
    - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity
  namespace: capv-affinity-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capv-affinity}
subjects:
  - {kind: ServiceAccount, name: capv-affinity, namespace: "capv-affinity-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capv-affinity-events}
subjects:
  - {kind: ServiceAccount, name: capv-affinity, namespace: "capv-affinity-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: 0.1.0
  name: capv-affinity-secret
  namespace: capv-affinity-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capv-affinity-secret}
subjects:
  - {kind: ServiceAccount, name: capv-affinity, namespace: "capv-affinity-system"}
