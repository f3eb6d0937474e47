# The template names c1, but only c2 and c3 are candidates. CAPV clones into c1, and the VM moves before it boots.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: reports}
spec:
  clusterName: sandbox
  replicas: 1
  selector: {matchLabels: {pool: reports}}
  template:
    metadata:
      labels: {pool: reports}
      annotations:
        capv-affinity.io/placement: |
          computeClusters: ["c[23]"]
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: reports}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: reports}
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
