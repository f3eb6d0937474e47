# Three compute clusters of one host each, in two zones. A host inherits the tags of its compute cluster.
apiVersion: capv-affinity.io/v1alpha1
kind: Inventory
computeClusters:
  - name: c1
    tags: {k8s-zone: north}
    hosts: [{name: esx-1, cpus: 32, memory: 256Gi}]
  - name: c2
    tags: {k8s-zone: north}
    hosts: [{name: esx-2, cpus: 32, memory: 256Gi}]
  - name: c3
    tags: {k8s-zone: south}
    hosts: [{name: esx-3, cpus: 32, memory: 128Gi}]
