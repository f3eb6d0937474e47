# Three VMs on three hosts without DRS. If HA stacks them, they are spread again on Saturday from 02:00 in Berlin.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: render}
spec:
  clusterName: sandbox
  replicas: 3
  selector: {matchLabels: {pool: render}}
  template:
    metadata:
      labels: {pool: render}
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                vmAffinityTerm: {topologyKey: vmware.io/hostname}
          rebalance: Migrate
          disruptionWindows:
            - {schedule: "0 2 * * SAT", duration: 4h, timeZone: Europe/Berlin}
    spec:
      clusterName: sandbox
      bootstrap: {dataSecretName: sandbox-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: render}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: render}
spec:
  template:
    spec:
      template: template
      datacenter: dc1
      resourcePool: /dc1/host/c2/Resources
      datastore: shared
      numCPUs: 2
      memoryMiB: 4096
      network: {devices: [{networkName: VM Network, dhcp4: true}]}
