# A host of 4 logical processors may carry 6 vCPUs. So each takes one VM of 4, and the third VM waits. `kubectl get
# placementpolicies` counts them.
# Inventory: examples/inventories/two-hosts.yaml
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: builders}
spec:
  machineSelector: {matchLabels: {pool: builders}}
  capacity:
    cpuOvercommit: 1.5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: builders}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: builders}}
  template:
    metadata:
      labels: {pool: builders}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: builders}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: builders}
spec:
  template:
    spec:
      template: template
      datacenter: dc1
      resourcePool: /dc1/host/c1/Resources
      datastore: shared
      numCPUs: 4
      memoryMiB: 4096
      network: {devices: [{networkName: VM Network, dhcp4: true}]}
