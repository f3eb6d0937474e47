# Three VMs on one host: the two of app stay with each other, and cache follows them.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: app}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: app}}
  template:
    metadata:
      labels: {pool: app}
      annotations:
        capv-affinity.io/placement: |
          vmAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: app}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: cache}
spec:
  clusterName: sandbox
  replicas: 1
  selector: {matchLabels: {pool: cache}}
  template:
    metadata:
      labels: {pool: cache}
      annotations:
        capv-affinity.io/placement: |
          vmAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
              labelSelector: {matchLabels: {pool: app}}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: app}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: app}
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
