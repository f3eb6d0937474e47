# Generated from capv_affinity/api by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ''
    clusterctl.cluster.x-k8s.io/move: ''
  name: placementpolicies.capv-affinity.io
spec:
  group: capv-affinity.io
  names:
    categories:
    - capv-affinity
    kind: PlacementPolicy
    plural: placementpolicies
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .status.matched
      name: Matched
      type: integer
    - jsonPath: .status.placed
      name: Placed
      type: integer
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.violating
      name: Violating
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Declares where the Machines that it selects in its namespace may run.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              capacity:
                description: Keeps the VM off full hosts. Unset, there is no limit.
                properties:
                  cpuOvercommit:
                    description: The highest ratio of vCPUs to logical processors.
                    exclusiveMinimum: true
                    maximum: 1000
                    minimum: 0
                    type: number
                  memoryOvercommit:
                    description: The highest ratio of VM memory, including this VM's, to host memory. 1 is no overcommit.
                    exclusiveMinimum: true
                    maximum: 1000
                    minimum: 0
                    type: number
                type: object
              clusterSelector:
                description: Selects Machines by their Cluster's labels too.
                properties:
                  matchExpressions:
                    description: These must all hold as well.
                    items:
                      properties:
                        key:
                          description: The label key.
                          maxLength: 317
                          type: string
                        operator:
                          description: NotIn and DoesNotExist also match where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that must all have these values.
                    maxProperties: 64
                    type: object
                type: object
              computeClusters:
                description: Glob patterns for the names of the allowed compute clusters.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              datastores:
                description: Glob patterns for datastores that disks may move to if the chosen host cannot reach them. Unset,
                  disks stay.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              disruptionWindows:
                description: '`repair` and `rebalance` begin only while one of these is open, in each declaration that has
                  any. Unset, they

                  may begin at any time.'
                items:
                  properties:
                    duration:
                      description: How long it stays open, such as 4h or 1h30m. This is elapsed time, also on a night when
                        the clocks change.
                      maxLength: 16
                      type: string
                    schedule:
                      description: When the window opens, as a cron schedule of five fields.
                      maxLength: 256
                      type: string
                    timeZone:
                      description: The IANA time zone of the schedule, such as Europe/Berlin. The default is UTC.
                      maxLength: 64
                      type: string
                  required:
                  - schedule
                  - duration
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              evacuation:
                description: 'The ways by which the VM may leave a host that is entering maintenance. The first that is possible
                  is used. An

                  empty list forbids them all. Unset, the VM is left to DRS or an administrator.'
                items:
                  enum:
                  - Migrate
                  - Shutdown
                  - Replace
                  type: string
                maxItems: 3
                type: array
              group:
                description: Places the Machine's pool as a whole.
                properties:
                  minMember:
                    description: No Machine of the pool is released until this many fit together.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  preferred:
                    description: These subdivide that domain, in list order. The group takes the narrowest part that fits
                      all members.
                    items:
                      properties:
                        topologyKey:
                          description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername (or
                            cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                          maxLength: 317
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 8
                    type: array
                  required:
                    description: All members must share one domain of each key.
                    items:
                      properties:
                        topologyKey:
                          description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername (or
                            cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                          maxLength: 317
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 8
                    type: array
                  scheduleTimeoutSeconds:
                    description: A group that waits longer than this reports a timeout, and keeps trying.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                type: object
              hostAffinity:
                description: Picks hosts by their labels.
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    description: These rank the hosts. A Machine with only preferences waits two minutes at most.
                    items:
                      properties:
                        preference:
                          description: Selects the preferred hosts.
                          properties:
                            matchExpressions:
                              description: A host must match all of these. An empty list matches no host.
                              items:
                                properties:
                                  key:
                                    description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername
                                      (or cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or
                                      zone), or tag.vmware.io/<category>.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: NotIn and DoesNotExist also match a host without the key. Gt and Lt compare
                                      integers.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                    type: string
                                  values:
                                    description: In and NotIn need values, Gt and Lt one integer, and other operators none.
                                    items:
                                      maxLength: 256
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                          type: object
                        weight:
                          description: The score that a matching host gains.
                          maximum: 100
                          minimum: 1
                          type: integer
                      required:
                      - weight
                      - preference
                      type: object
                    maxItems: 32
                    type: array
                  requiredDuringSchedulingIgnoredDuringExecution:
                    description: A Machine waits until a host matches this.
                    properties:
                      hostSelectorTerms:
                        description: A host must match one of these.
                        items:
                          properties:
                            matchExpressions:
                              description: A host must match all of these. An empty list matches no host.
                              items:
                                properties:
                                  key:
                                    description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername
                                      (or cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or
                                      zone), or tag.vmware.io/<category>.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: NotIn and DoesNotExist also match a host without the key. Gt and Lt compare
                                      integers.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                    type: string
                                  values:
                                    description: In and NotIn need values, Gt and Lt one integer, and other operators none.
                                    items:
                                      maxLength: 256
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                    required:
                    - hostSelectorTerms
                    type: object
                type: object
              machineSelector:
                description: The Machines that the policy applies to. {} selects them all.
                properties:
                  matchExpressions:
                    description: These must all hold as well.
                    items:
                      properties:
                        key:
                          description: The label key.
                          maxLength: 317
                          type: string
                        operator:
                          description: NotIn and DoesNotExist also match where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that must all have these values.
                    maxProperties: 64
                    type: object
                type: object
              maintenance:
                description: 'When a host cannot be emptied within the rules: report it, or take the VM out of its rules until
                  a valid host is

                  back, and then migrate it there. Unset, Hold.'
                enum:
                - Hold
                - Yield
                type: string
              mode:
                description: 'For this declaration alone. PlaceOnly places new Machines, but keeps no rules and repairs nothing.
                  Observe only

                  reports. Unset, it is Enforce.'
                enum:
                - Enforce
                - PlaceOnly
                - Observe
                type: string
              nodeLabels:
                description: 'Topology keys. Each becomes the label capv-affinity.node.cluster.x-k8s.io/NAME on the Machine
                  and its Node, where

                  NAME is host, cluster, datacenter, zone or the tag''s category.'
                items:
                  description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername (or cluster),
                    vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                  maxLength: 317
                  type: string
                maxItems: 16
                type: array
              rebalance:
                description: 'When another host would be better for a running VM''s spreads or preferences: report it, migrate
                  it, or have its

                  Machine replaced. Unset, None.'
                enum:
                - None
                - Migrate
                - Replace
                type: string
              repair:
                description: 'When a running VM violates a required term: report it, migrate it, or have its Machine replaced.
                  Unset, None.'
                enum:
                - None
                - Migrate
                - Replace
                type: string
              surge:
                description: 'When a rollout has no spare host: wait, or let the new VM share with an outgoing VM. Unset,
                  Strict.'
                enum:
                - Strict
                - ShareWithOutgoing
                type: string
              topologySpreadConstraints:
                description: Spreads peers evenly over domains.
                items:
                  properties:
                    labelSelector:
                      description: Selects the peers. Unset, they are the Machine's own pool.
                      properties:
                        matchExpressions:
                          description: These must all hold as well.
                          items:
                            properties:
                              key:
                                description: The label key.
                                maxLength: 317
                                type: string
                              operator:
                                description: NotIn and DoesNotExist also match where the label is absent.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and Exists and DoesNotExist take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                          maxItems: 64
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            type: string
                          description: Labels that must all have these values.
                          maxProperties: 64
                          type: object
                      type: object
                    matchLabelKeys:
                      description: Peers must match this Machine in these labels.
                      items:
                        maxLength: 317
                        type: string
                      maxItems: 16
                      type: array
                    maxSkew:
                      description: By how many peers a domain may exceed the emptiest one. The default is 1.
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    minDomains:
                      description: With fewer domains than this, the emptiest domain counts as empty.
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    scope:
                      description: Whether labelSelector searches the Machine's own Cluster (the default) or its whole namespace.
                      enum:
                      - Cluster
                      - Namespace
                      type: string
                    topologyKey:
                      description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername (or cluster),
                        vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                      maxLength: 317
                      type: string
                    whenUnsatisfiable:
                      description: ScheduleAnyway makes the spread a preference.
                      enum:
                      - DoNotSchedule
                      - ScheduleAnyway
                      type: string
                  required:
                  - topologyKey
                  type: object
                maxItems: 16
                type: array
              vmAffinity:
                description: Keeps the VM with its peers.
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    description: These rank the hosts. A Machine with only preferences waits two minutes at most.
                    items:
                      properties:
                        vmAffinityTerm:
                          description: Selects the peers and the topology key.
                          properties:
                            labelSelector:
                              description: Selects the peers. Unset, they are the Machine's own pool.
                              properties:
                                matchExpressions:
                                  description: These must all hold as well.
                                  items:
                                    properties:
                                      key:
                                        description: The label key.
                                        maxLength: 317
                                        type: string
                                      operator:
                                        description: NotIn and DoesNotExist also match where the label is absent.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: For In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 256
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - message: In and NotIn need values, and Exists and DoesNotExist take none
                                      rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                        0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    type: string
                                  description: Labels that must all have these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: Peers must match this Machine in these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            mismatchLabelKeys:
                              description: Peers must differ from this Machine in these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            scope:
                              description: Whether labelSelector searches the Machine's own Cluster (the default) or its whole
                                namespace.
                              enum:
                              - Cluster
                              - Namespace
                              type: string
                            topologyKey:
                              description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername
                                (or cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone),
                                or tag.vmware.io/<category>.
                              maxLength: 317
                              type: string
                          required:
                          - topologyKey
                          type: object
                        weight:
                          description: The score that a host gains or loses per peer in its domain.
                          maximum: 100
                          minimum: 1
                          type: integer
                      required:
                      - weight
                      - vmAffinityTerm
                      type: object
                    maxItems: 32
                    type: array
                  requiredDuringSchedulingIgnoredDuringExecution:
                    description: A Machine waits until a host satisfies all of these.
                    items:
                      properties:
                        labelSelector:
                          description: Selects the peers. Unset, they are the Machine's own pool.
                          properties:
                            matchExpressions:
                              description: These must all hold as well.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: NotIn and DoesNotExist also match where the label is absent.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: For In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 256
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                              description: Labels that must all have these values.
                              maxProperties: 64
                              type: object
                          type: object
                        matchLabelKeys:
                          description: Peers must match this Machine in these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        mismatchLabelKeys:
                          description: Peers must differ from this Machine in these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        scope:
                          description: Whether labelSelector searches the Machine's own Cluster (the default) or its whole
                            namespace.
                          enum:
                          - Cluster
                          - Namespace
                          type: string
                        topologyKey:
                          description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername (or
                            cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                          maxLength: 317
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 32
                    type: array
                type: object
              vmAntiAffinity:
                description: Keeps the VM away from its peers.
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    description: These rank the hosts. A Machine with only preferences waits two minutes at most.
                    items:
                      properties:
                        vmAffinityTerm:
                          description: Selects the peers and the topology key.
                          properties:
                            labelSelector:
                              description: Selects the peers. Unset, they are the Machine's own pool.
                              properties:
                                matchExpressions:
                                  description: These must all hold as well.
                                  items:
                                    properties:
                                      key:
                                        description: The label key.
                                        maxLength: 317
                                        type: string
                                      operator:
                                        description: NotIn and DoesNotExist also match where the label is absent.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: For In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 256
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - message: In and NotIn need values, and Exists and DoesNotExist take none
                                      rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                        0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    type: string
                                  description: Labels that must all have these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: Peers must match this Machine in these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            mismatchLabelKeys:
                              description: Peers must differ from this Machine in these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            scope:
                              description: Whether labelSelector searches the Machine's own Cluster (the default) or its whole
                                namespace.
                              enum:
                              - Cluster
                              - Namespace
                              type: string
                            topologyKey:
                              description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername
                                (or cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone),
                                or tag.vmware.io/<category>.
                              maxLength: 317
                              type: string
                          required:
                          - topologyKey
                          type: object
                        weight:
                          description: The score that a host gains or loses per peer in its domain.
                          maximum: 100
                          minimum: 1
                          type: integer
                      required:
                      - weight
                      - vmAffinityTerm
                      type: object
                    maxItems: 32
                    type: array
                  requiredDuringSchedulingIgnoredDuringExecution:
                    description: A Machine waits until a host satisfies all of these.
                    items:
                      properties:
                        labelSelector:
                          description: Selects the peers. Unset, they are the Machine's own pool.
                          properties:
                            matchExpressions:
                              description: These must all hold as well.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: NotIn and DoesNotExist also match where the label is absent.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: For In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 256
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                              description: Labels that must all have these values.
                              maxProperties: 64
                              type: object
                          type: object
                        matchLabelKeys:
                          description: Peers must match this Machine in these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        mismatchLabelKeys:
                          description: Peers must differ from this Machine in these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        scope:
                          description: Whether labelSelector searches the Machine's own Cluster (the default) or its whole
                            namespace.
                          enum:
                          - Cluster
                          - Namespace
                          type: string
                        topologyKey:
                          description: vmware.io/hostname (or host, or kubernetes.io/hostname), vmware.io/clustername (or
                            cluster), vmware.io/datacenter (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                          maxLength: 317
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 32
                    type: array
                type: object
            required:
            - machineSelector
            type: object
          status:
            properties:
              conditions:
                description: Holds one condition, Valid.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: A human-readable explanation.
                      type: string
                    reason:
                      description: A one-word cause that programs may depend on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    type:
                      description: Whether the declaration can be used.
                      enum:
                      - Valid
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              matched:
                description: How many Machines the policy applies to, except those being deleted.
                type: integer
              observedGeneration:
                description: The spec generation that this status describes.
                type: integer
              pending:
                description: How many are not released yet.
                type: integer
              placed:
                description: How many are free to run.
                type: integer
              violating:
                description: How many violate a required term.
                type: integer
              warnings:
                description: Warns of future problems, as `capv-affinity plan` does.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
