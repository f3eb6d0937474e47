{{- if .Values.monitoring.dashboard }}
{{- /* Grafana's sidecar loads the ConfigMaps that have the label grafana_dashboard. */}}
{{- $labels := merge (include "capv-affinity.labels" . | fromYaml) .Values.monitoring.labels (dict "grafana_dashboard" "1") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: capv-affinity-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
data:
  capv-affinity.json: |
    {{- if include "capv-affinity.forNodes" . }}
    {{- include "capv-affinity.nodeDashboard" . | nindent 4 }}
    {{- else }}
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
    {{- end }}
{{- end }}
