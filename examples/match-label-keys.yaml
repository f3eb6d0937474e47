# One policy parts the replicas of each shard. Different shards may share a host, so four VMs fit on three.
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: shards}
spec:
  machineSelector: {matchLabels: {app: search}}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
        labelSelector: {matchLabels: {app: search}}
        matchLabelKeys: [shard]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: shard-a}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: shard-a}}
  template:
    metadata:
      labels: {pool: shard-a, app: search, shard: a}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: search}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: shard-b}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: shard-b}}
  template:
    metadata:
      labels: {pool: shard-b, app: search, shard: b}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: search}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: search}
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
