# Two VMs on two hosts. If HA or a person puts one beside the other, it is migrated to a free host.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: ldap}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: ldap}}
  template:
    metadata:
      labels: {pool: ldap}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: vmware.io/hostname
          repair: Migrate
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: ldap}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: ldap}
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
