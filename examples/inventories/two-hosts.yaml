# Two small hosts.
apiVersion: capv-affinity.io/v1alpha1
kind: Inventory
computeClusters:
  - name: c1
    hosts:
      - {name: esx-1, cpus: 4, memory: 16Gi}
      - {name: esx-2, cpus: 4, memory: 16Gi}
