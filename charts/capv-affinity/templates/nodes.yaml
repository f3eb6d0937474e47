{{- define "capv-affinity.nodeClusterRules" }}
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
{{- if not .Values.observe }}
# The labels of nodeLabels, and the annotation of a VM that has left its rules for a host's maintenance.
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
{{- end }}
{{- end }}

{{- define "capv-affinity.nodeHomeRules" }}
- apiGroups: [capv-affinity.io]
  resources: [placements]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [capv-affinity.io]
  resources: [placements/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
{{- if not .Values.observe }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [capv-affinity-repairs]
  verbs: [get, patch]
{{- end }}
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
{{- end }}

{{- define "capv-affinity.nodeEventRules" }}
# Kubernetes keeps a Node's Events in the namespace default.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- if include "capv-affinity.forNodes" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
---
# The controller notes its latest repairs in an annotation here, so that a cool-down survives a restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: capv-affinity-repairs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "capv-affinity.labels" . | nindent 4 }}
{{- $ours := dict "root" . "account" "capv-affinity" }}
{{- range list
  (dict "name" "capv-affinity" "rules" (include "capv-affinity.nodeClusterRules" .))
  (dict "name" "capv-affinity" "rules" (include "capv-affinity.nodeHomeRules" .) "namespace" .Release.Namespace)
  (dict "name" "capv-affinity-events" "rules" (include "capv-affinity.nodeEventRules" .) "namespace" "default")
}}
{{- include "capv-affinity.grant" (merge . $ours) }}
{{- end }}
{{- include "capv-affinity.grantSecret" $ours }}
{{- end }}
