# Two VMs boot on two hosts, and that is all: no rule is written, although DRS runs in c1.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: scratch}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: scratch}}
  template:
    metadata:
      labels: {pool: scratch}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
          mode: PlaceOnly
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: scratch}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: scratch}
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
