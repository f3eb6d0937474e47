# Three hosts without DRS or shared storage. The VM template lies on local-1.
apiVersion: capv-affinity.io/v1alpha1
kind: Inventory
datastores:
  - {name: local-1, free: 500Gi}
  - {name: local-2a, free: 512Mi}
  - {name: local-2b, free: 500Gi}
  - {name: local-3, free: 500Gi}
computeClusters:
  - name: c1
    hosts:
      - {name: esx-1, cpus: 32, memory: 256Gi, datastores: [local-1]}
      - {name: esx-2, cpus: 32, memory: 256Gi, datastores: [local-2a, local-2b]}
      - {name: esx-3, cpus: 32, memory: 256Gi, datastores: [local-3]}
