# Three VMs want three racks, and there are two. The third waits until a host is tagged with another rack.
# Inventory: examples/inventories/racks.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: vault}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: vault}}
  template:
    metadata:
      labels: {pool: vault}
      annotations:
        capv-affinity.io/placement: |
          topologySpreadConstraints:
            - topologyKey: tag.vmware.io/rack
              minDomains: 3
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: vault}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: vault}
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
