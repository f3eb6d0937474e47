# Three VMs on three hosts of c2, where DRS is off: the choice of host is all that parts them.
# The declaration is a PlacementPolicy, so the MachineSet itself is unchanged.
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: db
spec:
  machineSelector:
    matchLabels: {pool: db}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: db
spec:
  clusterName: sandbox
  replicas: 3
  selector:
    matchLabels: {pool: db}
  template:
    metadata:
      labels: {pool: db}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: db}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: db
spec:
  template:
    spec:
      template: template
      datacenter: dc1
      resourcePool: /dc1/host/c2/Resources
      datastore: shared
      numCPUs: 2
      memoryMiB: 4096
      network:
        devices: [{networkName: VM Network, dhcp4: true}]
