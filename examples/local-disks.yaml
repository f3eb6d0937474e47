# Three VMs on three hosts that share no datastore. CAPV makes linked clones on local-1. Two are moved, disks and all,
# before their first boot: to local-2b, since local-2a is full, and to local-3.
# Inventory: examples/inventories/local-disks.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: edge}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: edge}}
  template:
    metadata:
      labels: {pool: edge}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
          datastores: [local-*]
          evacuation: [Shutdown]  # For maintenance, drain the Node and shut the VM down until its host is back.
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: edge}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: edge}
spec:
  template:
    spec:
      template: template
      cloneMode: linkedClone
      diskGiB: 20
      datacenter: dc1
      resourcePool: /dc1/host/c1/Resources
      datastore: local-1
      numCPUs: 2
      memoryMiB: 4096
      network: {devices: [{networkName: VM Network, dhcp4: true}]}
