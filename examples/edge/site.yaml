# An edge site: three control-plane Machines and three workers, on three hosts without DRS or shared storage.
# It gives the sandbox's empty Cluster its Machines. docs/recipes.md upgrades it, and patches its hosts.
# Inventory: examples/inventories/local-disks.yaml
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: edge}
spec:
  machineSelector: {}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
  datastores: [local-*]
  surge: ShareWithOutgoing
  evacuation: [Shutdown]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: sandbox}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereCluster, name: sandbox}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: cp}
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
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: cp}
spec:
  replicas: 3
  version: v1.34.2
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: edge}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: md}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: md}}
  template:
    metadata:
      labels: {pool: md}
    spec:
      clusterName: sandbox
      version: v1.34.2
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: edge}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: md}
spec:
  clusterName: sandbox
  selector: {matchLabels: {pool: md}}
  checks:
    nodeStartupTimeoutSeconds: 1200
    unhealthyNodeConditions:
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
