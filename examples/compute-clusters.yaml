# Three VMs in three compute clusters. CAPV clones them all into c1, and two are moved before their first boot.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: etcd
spec:
  clusterName: sandbox
  replicas: 3
  selector:
    matchLabels: {pool: etcd}
  template:
    metadata:
      labels: {pool: etcd}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/clustername
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: etcd}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: etcd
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
