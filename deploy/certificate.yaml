# Generated from charts/capv-affinity by hack/generate. Do not edit.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: "0.1.0"
spec:
  secretName: capv-affinity-tls
  dnsNames:
    - capv-affinity.capv-affinity-system.svc
  subject:
    organizations: [capv-affinity]
  # With the key kept, the old and the renewed certificate vouch for each other while the Pods catch up.
  privateKey: {rotationPolicy: Never}
  issuerRef:
    kind: Issuer
    name: capv-affinity
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: "0.1.0"
spec:
  selfSigned: {}
