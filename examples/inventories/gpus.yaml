# Four hosts, of which two have one GPU each that is set up for passthrough.
apiVersion: capv-affinity.io/v1alpha1
kind: Inventory
computeClusters:
  - name: c1
    drs: fullyAutomated
    hosts:
      - {name: esx-1, cpus: 32, memory: 256Gi}
      - {name: esx-2, cpus: 32, memory: 256Gi}
      - {name: gpu-1, cpus: 32, memory: 512Gi, tags: {gpu: t4}, pciDevices: [{vendorId: 0x10de, deviceId: 0x1eb8}]}
      - {name: gpu-2, cpus: 32, memory: 512Gi, tags: {gpu: t4}, pciDevices: [{vendorId: 0x10de, deviceId: 0x1eb8}]}
