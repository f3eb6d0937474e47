{{- $forNodes := include "capv-affinity.forNodes" . -}}
{{- $hasWebhook := include "capv-affinity.hasWebhook" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not $forNodes }}
  # No Machine can be created while no replica serves the webhook.
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "capv-affinity.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "capv-affinity.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: capv-affinity
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift assigns the user. Elsewhere, the image's own applies. */}}
        {{- if not $forNodes }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "capv-affinity.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --leader-elect-namespace={{ .Release.Namespace }}
            {{- if $forNodes }}
            {{- include "capv-affinity.nodeFlags" . | nindent 12 }}
            {{- else }}
            - --capv-namespace={{ .Values.capvNamespace }}
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.observe }}
            - --observe
            - --no-webhook
            {{- end }}
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- with .Values.watchFilter }}
            - --watch-filter={{ . }}
            {{- end }}
            {{- with include "capv-affinity.controllerNamespaces" . }}
            - {{ printf "--namespace-selector=%s" . | quote }}
            {{- end }}
            {{- range .Values.vcenter.shared }}
            - {{ printf "--shared-vcenter=%s" (list .server .thumbprint | compact | join "=") | quote }}
            {{- end }}
            {{- if .Values.vcenter.caBundle }}
            - --vcenter-ca-file=/etc/capv-affinity/vcenter/ca.crt
            {{- end }}
            {{- if .Values.vcenter.insecureSkipVerification }}
            - --insecure-skip-vcenter-verification
            {{- end }}
            {{- if include "capv-affinity.allowsShutdown" . }}
            - --allow-shutdown
            {{- end }}
            {{- with (.Values.evacuation).settleSeconds }}
            - --evacuation-settle-time={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- if $hasWebhook }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
            - {name: health, containerPort: 9440}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if $hasWebhook }}
          # The apiserver goes on calling a Pod for a moment after its deletion.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $hasWebhook .Values.vcenter.caBundle }}
          volumeMounts:
            {{- if $hasWebhook }}
            - {name: tls, mountPath: /etc/capv-affinity/tls, readOnly: true}
            {{- end }}
            {{- if .Values.vcenter.caBundle }}
            - {name: vcenter-ca, mountPath: /etc/capv-affinity/vcenter, readOnly: true}
            {{- end }}
      volumes:
        {{- if $hasWebhook }}
        - {name: tls, secret: {secretName: capv-affinity-tls}}
        {{- end }}
        {{- if .Values.vcenter.caBundle }}
        - {name: vcenter-ca, configMap: {name: capv-affinity}}
        {{- end }}
      {{- end }}
      # Only preferred, so that a management cluster of one node can run both replicas.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "capv-affinity.selector" . | nindent 14 }}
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "capv-affinity.selector" . | nindent 6 }}
{{- with .Values.vcenter.caBundle }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "capv-affinity.metadata" $ | nindent 2 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
