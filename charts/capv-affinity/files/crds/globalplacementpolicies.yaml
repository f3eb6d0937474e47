# Generated from capv_affinity/api by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ''
    clusterctl.cluster.x-k8s.io/move: ''
  name: globalplacementpolicies.capv-affinity.io
spec:
  group: capv-affinity.io
  names:
    categories:
    - capv-affinity
    kind: GlobalPlacementPolicy
    plural: globalplacementpolicies
  scope: Cluster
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
        description: Declares where the Machines that it selects in any namespace may run.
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
                description: Keeps the VM off hosts that are full. Unset, there is no ceiling.
                properties:
                  cpuOvercommit:
                    description: The same for vCPUs over logical processors.
                    exclusiveMinimum: true
                    maximum: 1000
                    minimum: 0
                    type: number
                  memoryOvercommit:
                    description: A ceiling on the memory of a host's VMs, this one included, over its own. 1 is no overcommit.
                    exclusiveMinimum: true
                    maximum: 1000
                    minimum: 0
                    type: number
                type: object
              clusterSelector:
                description: Narrows that by the labels of the Machine's Cluster.
                properties:
                  matchExpressions:
                    description: These must all hold as well.
                    items:
                      properties:
                        key:
                          description: The label.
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
                description: Glob patterns for the names of the compute clusters that are candidates.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              datastores:
                description: Glob patterns for where the disks may move when the chosen host cannot see them. Unset, they
                  stay.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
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
                      it whole.
                    items:
                      properties:
                        topologyKey:
                          description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                            (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                          maxLength: 317
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 8
                    type: array
                  required:
                    description: Together these name one domain that holds all members.
                    items:
                      properties:
                        topologyKey:
                          description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                            (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                          maxLength: 317
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 8
                    type: array
                  scheduleTimeoutSeconds:
                    description: After this long, a group that still waits reports that it has timed out. It keeps trying.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                type: object
              hostAffinity:
                description: Picks hosts by their labels.
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    description: These rank the hosts, and never keep a Machine waiting.
                    items:
                      properties:
                        preference:
                          description: The hosts that are preferred.
                          properties:
                            matchExpressions:
                              description: A host has to match all of these. With none, no host matches.
                              items:
                                properties:
                                  key:
                                    description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                                      (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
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
                                    description: Some for In and NotIn, one integer for Gt and Lt, and otherwise none.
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
                          description: What a host gains if it matches.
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
                        description: A host has to match one of these.
                        items:
                          properties:
                            matchExpressions:
                              description: A host has to match all of these. With none, no host matches.
                              items:
                                properties:
                                  key:
                                    description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                                      (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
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
                                    description: Some for In and NotIn, one integer for Gt and Lt, and otherwise none.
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
                          description: The label.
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
              namespaceSelector:
                description: Narrows that by the labels of the Machine's namespace. Unset, all namespaces are included.
                properties:
                  matchExpressions:
                    description: These must all hold as well.
                    items:
                      properties:
                        key:
                          description: The label.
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
              repair:
                description: 'When a running VM violates a required term: report it, migrate it, or have its Machine replaced.
                  Unset, None.'
                enum:
                - None
                - Migrate
                - Replace
                type: string
              surge:
                description: 'When a rollout has no spare host: wait, or let the new VM share with one that is about to go.
                  Unset, Strict.'
                enum:
                - Strict
                - ShareWithOutgoing
                type: string
              topologySpreadConstraints:
                description: Spreads peers evenly over domains.
                items:
                  properties:
                    labelSelector:
                      description: The peers. Unset, they are the Machine's own pool.
                      properties:
                        matchExpressions:
                          description: These must all hold as well.
                          items:
                            properties:
                              key:
                                description: The label.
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
                      description: Peers must have the same values as this Machine for these labels.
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
                      description: With fewer domains than this, the emptiest is taken to have no peers.
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    scope:
                      description: 'Where labelSelector looks: in the Machine''s own Cluster, which is the default, or its
                        whole namespace.'
                      enum:
                      - Cluster
                      - Namespace
                      type: string
                    topologyKey:
                      description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                        (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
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
                    description: These rank the hosts, and never keep a Machine waiting.
                    items:
                      properties:
                        vmAffinityTerm:
                          description: The peers, and the domain.
                          properties:
                            labelSelector:
                              description: The peers. Unset, they are the Machine's own pool.
                              properties:
                                matchExpressions:
                                  description: These must all hold as well.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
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
                              description: Peers must have the same values as this Machine for these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            mismatchLabelKeys:
                              description: Peers must have other values than this Machine for these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            scope:
                              description: 'Where labelSelector looks: in the Machine''s own Cluster, which is the default,
                                or its whole namespace.'
                              enum:
                              - Cluster
                              - Namespace
                              type: string
                            topologyKey:
                              description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                                (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                              maxLength: 317
                              type: string
                          required:
                          - topologyKey
                          type: object
                        weight:
                          description: What a host gains or loses for each peer in its domain.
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
                          description: The peers. Unset, they are the Machine's own pool.
                          properties:
                            matchExpressions:
                              description: These must all hold as well.
                              items:
                                properties:
                                  key:
                                    description: The label.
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
                          description: Peers must have the same values as this Machine for these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        mismatchLabelKeys:
                          description: Peers must have other values than this Machine for these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        scope:
                          description: 'Where labelSelector looks: in the Machine''s own Cluster, which is the default, or
                            its whole namespace.'
                          enum:
                          - Cluster
                          - Namespace
                          type: string
                        topologyKey:
                          description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                            (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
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
                    description: These rank the hosts, and never keep a Machine waiting.
                    items:
                      properties:
                        vmAffinityTerm:
                          description: The peers, and the domain.
                          properties:
                            labelSelector:
                              description: The peers. Unset, they are the Machine's own pool.
                              properties:
                                matchExpressions:
                                  description: These must all hold as well.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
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
                              description: Peers must have the same values as this Machine for these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            mismatchLabelKeys:
                              description: Peers must have other values than this Machine for these labels.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              type: array
                            scope:
                              description: 'Where labelSelector looks: in the Machine''s own Cluster, which is the default,
                                or its whole namespace.'
                              enum:
                              - Cluster
                              - Namespace
                              type: string
                            topologyKey:
                              description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                                (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
                              maxLength: 317
                              type: string
                          required:
                          - topologyKey
                          type: object
                        weight:
                          description: What a host gains or loses for each peer in its domain.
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
                          description: The peers. Unset, they are the Machine's own pool.
                          properties:
                            matchExpressions:
                              description: These must all hold as well.
                              items:
                                properties:
                                  key:
                                    description: The label.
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
                          description: Peers must have the same values as this Machine for these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        mismatchLabelKeys:
                          description: Peers must have other values than this Machine for these labels.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                        scope:
                          description: 'Where labelSelector looks: in the Machine''s own Cluster, which is the default, or
                            its whole namespace.'
                          enum:
                          - Cluster
                          - Namespace
                          type: string
                        topologyKey:
                          description: vmware.io/hostname (or host), vmware.io/clustername (or cluster), vmware.io/datacenter
                            (or datacenter), topology.kubernetes.io/zone (or zone), or tag.vmware.io/<category>.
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
                description: One, of the type Valid.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      description: Why, in one word that programs may depend on.
                      type: string
                    status:
                      description: Whether it holds.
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
                description: The Machines that the policy applies to, apart from those that are being deleted.
                type: integer
              observedGeneration:
                description: The generation of the spec that this is about.
                type: integer
              pending:
                description: Those that have not been released yet.
                type: integer
              placed:
                description: Those that are free to run.
                type: integer
              violating:
                description: Those whose host breaks a required term.
                type: integer
              warnings:
                description: What will hurt later, as `capv-affinity plan` reports it.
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
