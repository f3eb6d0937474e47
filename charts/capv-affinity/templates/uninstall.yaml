{{- define "capv-affinity.uninstallClusterRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, patch]
{{- end }}

{{- define "capv-affinity.uninstallHomeRules" }}
- apiGroups: [capv-affinity.io]
  resources: [placements]
  verbs: [list, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [capv-affinity]
  verbs: [get]
{{- end }}

{{- if and (include "capv-affinity.forNodes" .) .Values.nodes.cleanUp (not .Values.observe) }}
{{- /* The Job runs after the controller is deleted, which would write its rules again. So it brings its own rights. */}}
{{- $name := "capv-affinity-uninstall" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $labels := include "capv-affinity.labels" . | fromYaml }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" $hook }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{- $ours := dict "root" . "name" $name "account" $name "annotations" $hook }}
{{- range list
  (dict "rules" (include "capv-affinity.uninstallClusterRules" .))
  (dict "rules" (include "capv-affinity.uninstallHomeRules" .) "namespace" .Release.Namespace)
}}
{{- include "capv-affinity.grant" (merge . $ours) }}
{{- end }}
{{- include "capv-affinity.grantSecret" $ours }}
{{- with .Values.vcenter.caBundle }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) $metadata | toYaml | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" $name) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: release
          image: {{ include "capv-affinity.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - release
            - --remove-rules
            - --wait=60
            {{- include "capv-affinity.nodeFlags" . | nindent 12 }}
            {{- range .Values.vcenter.shared }}
            - {{ printf "--shared-vcenter=%s" (list .server .thumbprint | compact | join "=") | quote }}
            {{- end }}
            {{- if .Values.vcenter.caBundle }}
            - --vcenter-ca-file=/etc/capv-affinity/vcenter/ca.crt
            {{- end }}
            {{- if .Values.vcenter.insecureSkipVerification }}
            - --insecure-skip-vcenter-verification
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if .Values.vcenter.caBundle }}
          volumeMounts:
            - {name: vcenter-ca, mountPath: /etc/capv-affinity/vcenter, readOnly: true}
      volumes:
        - {name: vcenter-ca, configMap: {name: {{ $name }}}}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
