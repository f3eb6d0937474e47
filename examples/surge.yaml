# Three VMs on three hosts, which can still be upgraded: each new VM shares a host with an old one that is about to go.
# To see it, point the MachineDeployment at a copy of the template.
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: upgradable}
spec:
  machineSelector: {matchExpressions: [{key: pool, operator: In, values: [nodes, head]}]}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
  surge: ShareWithOutgoing
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: nodes}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: nodes}}
  template:
    metadata:
      labels: {pool: nodes}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: nodes}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: nodes}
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
---
# A MachineDeployment rolls only in a Cluster that has a control plane. This Machine, in c2, stands in for one.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: head-0, labels: {pool: head, cluster.x-k8s.io/control-plane: ""}}
spec:
  clusterName: sandbox
  bootstrap: {dataSecretName: sandbox-bootstrap}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: head-0}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: head-0, labels: {cluster.x-k8s.io/cluster-name: sandbox}}
spec:
  template: template
  datacenter: dc1
  resourcePool: /dc1/host/c2/Resources
  datastore: shared
  network: {devices: [{networkName: VM Network, dhcp4: true}]}
