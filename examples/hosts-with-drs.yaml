# Three VMs on three hosts of the compute cluster c1. DRS runs there, so a DRS rule also keeps them apart afterwards.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: web
spec:
  clusterName: sandbox
  replicas: 3
  selector:
    matchLabels: {pool: web}
  template:
    metadata:
      labels: {pool: web}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: web}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: web
spec:
  template:
    spec:
      template: template
      datacenter: dc1
      resourcePool: /dc1/host/c1/Resources
      datastore: shared
      numCPUs: 2
      memoryMiB: 4096
      network:
        devices: [{networkName: VM Network, dhcp4: true}]
