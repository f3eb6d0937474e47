{{/* Not empty if the machines are the cluster's own Nodes. It refuses the values that would have no effect. */}}
{{- define "capv-affinity.forNodes" -}}
{{- if (.Values.nodes).enabled -}}
  {{- $refused := dict
    "namespaceSelector" .Values.namespaceSelector
    "watchNamespace" .Values.watchNamespace
    "watchFilter" .Values.watchFilter
    "capvNamespace" (ne .Values.capvNamespace "capv-system")
    "rbac.ownerGroups" (ne (join "," .Values.rbac.ownerGroups) "controlplane.cluster.x-k8s.io,etcdcluster.cluster.x-k8s.io")
    "webhook.issuerRef" .Values.webhook.issuerRef
    "evacuation.allowShutdown" (.Values.evacuation).allowShutdown
  -}}
  {{- range $name, $value := $refused -}}
    {{- if $value }}{{ fail (printf "%s cannot be used with nodes.enabled" $name) }}{{ end -}}
  {{- end -}}
true
{{- else -}}
  {{- range $name := list "secret" "poolLabel" "clusterName" -}}
    {{- if get ($.Values.nodes | default dict) $name }}{{ fail (printf "nodes.%s needs nodes.enabled" $name) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "capv-affinity.hasWebhook" -}}
{{- if not (or (include "capv-affinity.forNodes" .) .Values.observe) }}true{{ end -}}
{{- end }}

{{/* NAMESPACE/NAME of the Secret with the vCenter logins. */}}
{{- define "capv-affinity.nodeSecret" -}}
{{- $secret := .Values.nodes.secret | default "capv-affinity-vcenter" -}}
{{- if not (contains "/" $secret) }}{{ .Release.Namespace }}/{{ end }}{{ $secret -}}
{{- end }}

{{/* The flags that the controller and the uninstall hook share. */}}
{{- define "capv-affinity.nodeFlags" -}}
- --nodes
- --namespace={{ .Release.Namespace }}
- --vcenter-secret={{ include "capv-affinity.nodeSecret" . }}
{{- with .Values.nodes.poolLabel }}
- --pool-label={{ . }}
{{- end }}
{{- with .Values.nodes.clusterName }}
- --cluster-name={{ . }}
{{- end }}
{{- end }}

{{/*
A role and its binding. It takes the chart's `root`, a `name`, the service `account`, the `rules` as YAML text, and
optionally `annotations`. Without a `namespace` it is a ClusterRole.
*/}}
{{- define "capv-affinity.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
{{- $metadata := pick . "name" "namespace" "annotations" -}}
{{- $_ := set $metadata "labels" (include "capv-affinity.labels" .root | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* Lets an account read the one Secret, in whichever namespace that is. It takes what "grant" does. */}}
{{- define "capv-affinity.grantSecret" -}}
{{- $secret := include "capv-affinity.nodeSecret" .root | splitList "/" -}}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (rest $secret) "verbs" (list "get") -}}
{{- $own := dict "name" (printf "%s-secret" .account) "namespace" (first $secret) "rules" (list $rule | toYaml) -}}
{{- include "capv-affinity.grant" (merge $own .) -}}
{{- end }}

{{/* Rewords the text of the alerts or of the dashboard. */}}
{{- define "capv-affinity.nodeWords" -}}
{{- . | replace "audit --namespace" "audit --nodes --namespace"
      | replace "capv-affinity check " "capv-affinity check --nodes "
      | replace "its new Machines wait" "its Nodes are not checked"
      | replace "placed or checked" "checked"
      | replace "neither placed nor checked" "not checked"
      | replace " While no replica serves the webhook, no vSphere Machine can be created." ""
      | replace " and of the webhook" ""
      | replace "Machine" "Node" -}}
{{- end }}

{{/* The dashboard without the queries about waiting Machines and the webhook. The other panels fill their rows. */}}
{{- define "capv-affinity.nodeDashboard" -}}
{{- $dashboard := include "capv-affinity.nodeWords" (.Files.Get "files/dashboard.json") | fromJson -}}
{{- $panels := list -}}
{{- $rows := dict -}}
{{- range $panel := $dashboard.panels -}}
  {{- $targets := list -}}
  {{- range $panel.targets -}}
    {{- if not (regexMatch "webhook|machines_pending|oldest_wait|time_to_place" .expr) -}}
      {{- $targets = append $targets . -}}
    {{- end -}}
  {{- end -}}
  {{- if $targets -}}
    {{- $panels = append $panels (set $panel "targets" $targets) -}}
    {{- $y := toString $panel.gridPos.y -}}
    {{- $_ := set $rows $y (append (get $rows $y | default list) $panel.gridPos) -}}
  {{- end -}}
{{- end -}}
{{- range $row := $rows -}}
  {{- range $index, $position := $row -}}
    {{- $left := div (mul 24 $index) (len $row) -}}
    {{- $_ := set $position "x" $left -}}
    {{- $_ := set $position "w" (sub (div (mul 24 (add1 $index)) (len $row)) $left) -}}
  {{- end -}}
{{- end -}}
{{- set $dashboard "panels" $panels | toPrettyJson -}}
{{- end }}
