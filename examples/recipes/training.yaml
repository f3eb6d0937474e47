# Three workers for the Cluster of prod.yaml that each take a whole GPU. Like that file, it is for `plan` only.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: training}
spec:
  clusterName: prod
  replicas: 3
  template:
    metadata:
      labels: {gpu: t4}
    spec:
      clusterName: prod
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: training}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: training}
spec:
  template:
    spec:
      resourcePool: c1/Resources
      numCPUs: 8
      memoryMiB: 65536
      pciDevices: [{vendorId: 4318, deviceId: 7864}]
