# Two VMs in two zones. This Cluster has no failure domains, so a zone is the k8s-zone tag of a compute cluster.
# Inventory: examples/inventories/zones.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: queue}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: queue}}
  template:
    metadata:
      labels: {pool: queue}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: topology.kubernetes.io/zone
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: queue}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: queue}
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
