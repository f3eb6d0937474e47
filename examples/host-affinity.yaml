# A VM that needs a host newer than generation 2, and would like NVMe disks, lands on esx-b2.
# Inventory: examples/inventories/racks.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: ledger}
spec:
  clusterName: sandbox
  replicas: 1
  selector: {matchLabels: {pool: ledger}}
  template:
    metadata:
      labels: {pool: ledger}
      annotations:
        capv-affinity.io/placement: |
          hostAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              hostSelectorTerms:
                - matchExpressions: [{key: tag.vmware.io/generation, operator: Gt, values: ["2"]}]
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 50
                preference:
                  matchExpressions: [{key: tag.vmware.io/disks, operator: In, values: [nvme]}]
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: ledger}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: ledger}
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
