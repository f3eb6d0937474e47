# Generated from charts/capv-affinity by hack/generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: capv-affinity-system
