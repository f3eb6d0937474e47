# A network in tiers: micronets within mainnets. The first host is the largest, and too small for a group alone.
apiVersion: capv-affinity.io/v1alpha1
kind: Inventory
computeClusters:
  - name: c1
    drs: manual
    hosts:
      - {name: esx-0, cpus: 32, memory: 20Gi, tags: {mainnet: m0, micronet: m0-a}}
      - {name: esx-1, cpus: 32, memory: 16Gi, tags: {mainnet: m1, micronet: m1-a}}
      - {name: esx-2, cpus: 32, memory: 16Gi, tags: {mainnet: m1, micronet: m1-a}}
      - {name: esx-3, cpus: 32, memory: 18Gi, tags: {mainnet: m1, micronet: m1-b}}
