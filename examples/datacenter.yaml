# Two VMs on two hosts, anywhere in the datacenter. c1 has one host; the datacenter key opens the other compute
# clusters.
# Inventory: examples/inventories/zones.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: mail}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: mail}}
  template:
    metadata:
      labels: {pool: mail}
      annotations:
        capv-affinity.io/placement: |
          vmAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/datacenter
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: mail}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: mail}
spec:
  template:
    spec:
      template: template
      datacenter: dc1
      resourcePool: /dc1/host/c1/Resources
      datastore: shared
      numCPUs: 2
      memoryMiB: 4096
      network: {devices: [{networkName: VM Network, dhcp4: true}]}
