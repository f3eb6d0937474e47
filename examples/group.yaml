# Three VMs start together or not at all, in one mainnet, and in one micronet if they fit. A host holds two, so they use
# esx-1 and esx-2. Five also use esx-3. With replicas and minMember at seven, all wait.
# Inventory: examples/inventories/micronets.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: training}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: training}}
  template:
    metadata:
      labels: {pool: training}
      annotations:
        capv-affinity.io/placement: |
          group:
            minMember: 3
            scheduleTimeoutSeconds: 300
            required: [{topologyKey: tag.vmware.io/mainnet}]
            preferred: [{topologyKey: tag.vmware.io/micronet}]
          capacity:
            memoryOvercommit: 1
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: training}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: training}
spec:
  template:
    spec:
      template: template
      datacenter: dc1
      resourcePool: /dc1/host/c1/Resources
      datastore: shared
      numCPUs: 2
      memoryMiB: 8192
      network: {devices: [{networkName: VM Network, dhcp4: true}]}
