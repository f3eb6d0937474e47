# No host runs VMs of two tenants. Those of one tenant may share, so no rule names both of red's.
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: tenants}
spec:
  machineSelector: {matchExpressions: [{key: tenant, operator: Exists}]}
  vmAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: vmware.io/hostname
        labelSelector: {matchExpressions: [{key: tenant, operator: Exists}]}
        mismatchLabelKeys: [tenant]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: blue}
spec:
  clusterName: sandbox
  replicas: 1
  selector: {matchLabels: {pool: blue}}
  template:
    metadata:
      labels: {pool: blue, tenant: blue}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: tenants}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: red}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: red}}
  template:
    metadata:
      labels: {pool: red, tenant: red}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: tenants}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: tenants}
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
