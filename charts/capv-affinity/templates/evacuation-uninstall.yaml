{{- if include "capv-affinity.allowsShutdown" . }}
{{- /*
An uninstall during a patch night must leave nothing paused or cordoned. The Job runs after the controller has been
deleted, which would otherwise begin again. The controller's account is gone by then, so the Job brings its own.
*/}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capv-affinity-release
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-affinity-release
  annotations: {{ toJson $hook }}
rules:
  # The workload clusters' kubeconfigs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines, machines/status]
    verbs: [get, list, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspheremachines, vspherevms, vspherevms/status]
    verbs: [get, list, patch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [list, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-affinity-release
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-affinity-release}
subjects:
  - {kind: ServiceAccount, name: capv-affinity-release, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: capv-affinity-release
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    spec:
      serviceAccountName: capv-affinity-release
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: release
          image: {{ include "capv-affinity.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [release, --all]
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
