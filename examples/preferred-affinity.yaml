# Two VMs that would rather share a host do so, although the other hosts are emptier. No rule keeps them there.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: chatty}
spec:
  clusterName: sandbox
  replicas: 2
  selector: {matchLabels: {pool: chatty}}
  template:
    metadata:
      labels: {pool: chatty}
      annotations:
        capv-affinity.io/placement: |
          vmAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 50
                vmAffinityTerm: {topologyKey: vmware.io/hostname}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: chatty}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: chatty}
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
