# Four VMs on four hosts, three in rack a and one in rack b. With maxSkew: 1 it would be two and two.
# Inventory: examples/inventories/racks.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: api}
spec:
  clusterName: sandbox
  replicas: 4
  selector: {matchLabels: {pool: api}}
  template:
    metadata:
      labels: {pool: api}
      annotations:
        capv-affinity.io/placement: |
          topologySpreadConstraints:
            - topologyKey: tag.vmware.io/rack
              maxSkew: 2
            - topologyKey: vmware.io/hostname
              whenUnsatisfiable: ScheduleAnyway
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: api}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: api}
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
