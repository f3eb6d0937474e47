{{- if include "capv-affinity.hasWebhook" . }}
# Every hook fails closed: a VM that slipped past would boot anywhere. So the conditions call each one as seldom as
# they can, and never for a release, a deletion, or an object that is being moved or restored.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: capv-affinity
  labels:
    {{- include "capv-affinity.labels" . | nindent 4 }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/capv-affinity
webhooks:
  - name: hold-clone.capv-affinity.io
    clientConfig:
      service: {name: capv-affinity, namespace: {{ .Release.Namespace | quote }}, path: /hold-clone}
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1, v1beta2]
        resources: [vspheremachines]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: not-provisioned
        expression: object.?spec.?providerID.orValue('') == '' && !has(object.metadata.deletionTimestamp)
      - name: not-paused
        expression: "!object.metadata.?annotations[?'cluster.x-k8s.io/paused'].hasValue()"
      # One that somebody else paused gets our hold when they lift theirs.
      - name: new-or-resumed
        expression: >-
          oldObject == null ||
          oldObject.metadata.?annotations[?'cluster.x-k8s.io/paused'].orValue('capv-affinity') != 'capv-affinity'
    {{- with .Values.watchFilter }}
    objectSelector:
      matchLabels: {cluster.x-k8s.io/watch-filter: {{ quote . }}}
    {{- end }}
    namespaceSelector:
      {{- include "capv-affinity.webhookNamespaces" . | nindent 6 }}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
  - name: hold-boot.capv-affinity.io
    clientConfig:
      service: {name: capv-affinity, namespace: {{ .Release.Namespace | quote }}, path: /hold-boot}
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1, v1beta2]
        resources: [vspherevms]
        operations: [CREATE]
    matchConditions:
      - name: never-booted
        expression: object.?spec.?biosUUID.orValue('') == ''
    namespaceSelector:
      {{- include "capv-affinity.webhookNamespaces" . | nindent 6 }}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun # a denial is noted on the VSphereMachine
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
  - name: keep-holding.capv-affinity.io
    clientConfig:
      service: {name: capv-affinity, namespace: {{ .Release.Namespace | quote }}, path: /keep-holding}
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1, v1beta2]
        resources: [vspherevms]
        operations: [UPDATE]
    matchConditions:
      # An objectSelector would match the old object too, and let a dead webhook block the release.
      - name: still-held
        expression: >-
          object.metadata.?labels[?'capv-affinity.io/held'].hasValue() && !has(object.metadata.deletionTimestamp)
    namespaceSelector:
      {{- include "capv-affinity.webhookNamespaces" . | nindent 6 }}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "capv-affinity.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- end }}
