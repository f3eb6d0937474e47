# Declarations add up. The platform team parts the shop's VMs in production Clusters, the shop keeps them off esx-1c,
# and one pool also avoids esx-1a. So live lands on esx-1a and esx-1b, and trial on esx-1b.
apiVersion: capv-affinity.io/v1alpha1
kind: GlobalPlacementPolicy
metadata: {name: production-shops}
spec:
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
  clusterSelector: {matchLabels: {tier: production}}
  machineSelector: {matchLabels: {app: shop}}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
---
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: shop}
spec:
  machineSelector: {matchLabels: {app: shop}}
  hostAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      hostSelectorTerms:
        - matchExpressions: [{key: vmware.io/hostname, operator: NotIn, values: [esx-1c]}]
---
# The sandbox has this Cluster already. This labels it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: neighbour, labels: {tier: production}}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereCluster, name: neighbour}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: live}
spec:
  clusterName: neighbour
  replicas: 2
  selector: {matchLabels: {pool: live}}
  template:
    metadata:
      labels: {pool: live, app: shop}
    spec:
      clusterName: neighbour
      bootstrap: {dataSecretName: neighbour-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: shop}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: trial}
spec:
  clusterName: sandbox
  replicas: 1
  selector: {matchLabels: {pool: trial}}
  template:
    metadata:
      labels: {pool: trial, app: shop}
      annotations:
        capv-affinity.io/placement: |
          hostAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              hostSelectorTerms:
                - matchExpressions: [{key: vmware.io/hostname, operator: NotIn, values: [esx-1a]}]
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: shop}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: shop}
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
