{{- if include "capv-affinity.hasWebhook" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
spec:
  secretName: capv-affinity-tls
  dnsNames:
    - capv-affinity.{{ .Release.Namespace }}.svc
  subject:
    organizations: [capv-affinity]
  {{- if not .Values.webhook.issuerRef }}
  # With the key kept, the old and the renewed certificate vouch for each other while the Pods catch up.
  privateKey: {rotationPolicy: Never}
  {{- end }}
  issuerRef:
    {{- .Values.webhook.issuerRef | default (dict "kind" "Issuer" "name" "capv-affinity") | toYaml | nindent 4 }}
{{- if not .Values.webhook.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "capv-affinity.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
