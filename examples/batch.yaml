# VMs of 8, 8 and 16 GiB on two hosts of 16. Taken one at a time, the first two would get a host each and strand the
# third. Applied together, they are decided together, and all fit.
# Inventory: examples/inventories/two-hosts.yaml
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: jobs}
spec:
  machineSelector: {matchLabels: {pool: jobs}}
  capacity:
    memoryOvercommit: 1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: job-1, labels: {cluster.x-k8s.io/cluster-name: sandbox}}
spec:
  template: template
  datacenter: dc1
  resourcePool: /dc1/host/c1/Resources
  datastore: shared
  numCPUs: 2
  memoryMiB: 8192
  network: {devices: [{networkName: VM Network, dhcp4: true}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: job-2, labels: {cluster.x-k8s.io/cluster-name: sandbox}}
spec:
  template: template
  datacenter: dc1
  resourcePool: /dc1/host/c1/Resources
  datastore: shared
  numCPUs: 2
  memoryMiB: 8192
  network: {devices: [{networkName: VM Network, dhcp4: true}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: job-3, labels: {cluster.x-k8s.io/cluster-name: sandbox}}
spec:
  template: template
  datacenter: dc1
  resourcePool: /dc1/host/c1/Resources
  datastore: shared
  numCPUs: 2
  memoryMiB: 16384
  network: {devices: [{networkName: VM Network, dhcp4: true}]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: job-1, labels: {pool: jobs}}
spec:
  clusterName: sandbox
  bootstrap: {dataSecretName: sandbox-bootstrap}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: job-1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: job-2, labels: {pool: jobs}}
spec:
  clusterName: sandbox
  bootstrap: {dataSecretName: sandbox-bootstrap}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: job-2}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: job-3, labels: {pool: jobs}}
spec:
  clusterName: sandbox
  bootstrap: {dataSecretName: sandbox-bootstrap}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: job-3}
