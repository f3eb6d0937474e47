# Two VMs in two racks. A rack is a vSphere tag on the host. DRS knows no racks, so a rule ties each VM to its own.
# Inventory: examples/inventories/racks.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: dns}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: dns}}
  template:
    metadata:
      labels: {pool: dns}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: tag.vmware.io/rack
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: dns}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: dns}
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
