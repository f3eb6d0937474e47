{{/* A management cluster has one installation, so names do not depend on the release's. */}}

{{- define "capv-affinity.selector" -}}
app.kubernetes.io/name: capv-affinity
{{- end }}

{{- define "capv-affinity.labels" -}}
{{ include "capv-affinity.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "capv-affinity.metadata" -}}
name: capv-affinity
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "capv-affinity.labels" . | nindent 2 }}
{{- end }}

{{- define "capv-affinity.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/*
The webhook and the controller have to serve the same namespaces, or a Machine is held and never let go.
These two spell one selection for each.
*/}}

{{- define "capv-affinity.webhookNamespaces" -}}
{{- with .Values.namespaceSelector.matchLabels -}}
matchLabels:
  {{- toYaml . | nindent 2 }}
{{ end -}}
matchExpressions:
  - {key: capv-affinity.io/ignore, operator: DoesNotExist}
  {{- with .Values.watchNamespace }}
  - {key: kubernetes.io/metadata.name, operator: In, values: [{{ quote . }}]}
  {{- end }}
  {{- range .Values.namespaceSelector.matchExpressions }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "capv-affinity.controllerNamespaces" -}}
{{- $terms := list }}
{{- range $key, $value := .Values.namespaceSelector.matchLabels }}
  {{- $terms = append $terms (printf "%s=%s" $key $value) }}
{{- end }}
{{- range .Values.namespaceSelector.matchExpressions }}
  {{- if eq .operator "Exists" }}
    {{- $terms = append $terms .key }}
  {{- else if eq .operator "DoesNotExist" }}
    {{- $terms = append $terms (printf "!%s" .key) }}
  {{- else }}
    {{- $terms = append $terms (printf "%s %s (%s)" .key (lower .operator) (join "," .values)) }}
  {{- end }}
{{- end }}
{{- join "," $terms }}
{{- end }}
