{{- $labels := merge (include "capv-affinity.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: capv-affinity
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "capv-affinity.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capv-affinity
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: capv-affinity
      rules:
        {{- $alerts := .Files.Get "files/alerts.yaml" }}
        {{- $unused := list }}
        {{- if include "capv-affinity.forNodes" . }}
        {{- $alerts = include "capv-affinity.nodeWords" $alerts }}
        {{- $unused = list
          "CapvAffinityWebhookDown" "CapvAffinityLongWait" "CapvAffinityDrainBlocked" "CapvAffinityGuestNotStopping"
          "CapvAffinityNotBackFromMaintenance" "CapvAffinityEvacuationSlow"
        }}
        {{- else if .Values.observe }}
        {{- $unused = list "CapvAffinityWebhookDown" }}
        {{- end }}
        {{- range fromYamlArray $alerts }}
        {{- if not (has .alert $unused) }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
