# Four VMs that would rather be apart land 2, 1, 1 on three hosts. A required term would leave one waiting.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: workers}
spec:
  clusterName: sandbox
  replicas: 4
  selector: {matchLabels: {pool: workers}}
  template:
    metadata:
      labels: {pool: workers}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                vmAffinityTerm: {topologyKey: vmware.io/hostname}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: workers}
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
