# The gateways of two Clusters keep apart. Without scope, each would only look at its own Cluster.
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: gateways}
spec:
  machineSelector: {matchLabels: {role: gateway}}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
        labelSelector: {matchLabels: {role: gateway}}
        scope: Namespace
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: east}
spec:
  clusterName: sandbox
  replicas: 1
  selector: {matchLabels: {pool: east}}
  template:
    metadata:
      labels: {pool: east, role: gateway}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: gateways}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: west}
spec:
  clusterName: neighbour
  replicas: 1
  selector: {matchLabels: {pool: west}}
  template:
    metadata:
      labels: {pool: west, role: gateway}
    spec:
      clusterName: neighbour
      bootstrap: {dataSecretName: neighbour-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: gateways}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: gateways}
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
