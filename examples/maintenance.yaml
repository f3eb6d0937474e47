# Three VMs on three hosts, which can still be patched in turn. When a host enters maintenance, its VM leaves the rule so
# that DRS can move it. When the host is back, the VM is migrated there and rejoins the rule.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: brokers}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: brokers}}
  template:
    metadata:
      labels: {pool: brokers}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
          maintenance: Yield
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: brokers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: brokers}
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
