# Generated from charts/capv-affinity by hack/generate. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../crds
- deployment.yaml
- namespace.yaml
- nodes.yaml
