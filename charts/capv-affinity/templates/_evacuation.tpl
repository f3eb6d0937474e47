{{/*
Not empty if evacuation by Shutdown is allowed. The controller may then drain the Node that it runs on. With two
replicas, the PodDisruptionBudget keeps the leader until the other one is ready on another Node.
*/}}
{{- define "capv-affinity.allowsShutdown" -}}
{{- if and (.Values.evacuation).allowShutdown (not .Values.observe) (not (.Values.nodes).enabled) -}}
  {{- if lt (int .Values.replicas) 2 -}}
    {{- fail "evacuation.allowShutdown needs at least 2 replicas, so that one goes on when the other is evicted" -}}
  {{- end -}}
  {{- range .Values.tolerations -}}
    {{- $everyKey := and (not .key) (eq (.operator | default "") "Exists") -}}
    {{- $cordon := or $everyKey (eq (.key | default "") "node.kubernetes.io/unschedulable") -}}
    {{- if and $cordon (has (.effect | default "") (list "" "NoSchedule")) -}}
      {{- fail "evacuation.allowShutdown needs tolerations that do not match node.kubernetes.io/unschedulable, or an evicted replica returns to the cordoned Node" -}}
    {{- end -}}
  {{- end -}}
true
{{- end -}}
{{- end }}
