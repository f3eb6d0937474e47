# Generated from capv_affinity/api by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Declares where the Machines that it selects may run.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              machineSelector:
                description: The Machines of this namespace that the policy applies to. {} selects them all.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          maxLength: 317
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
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
                    maxProperties: 64
                    type: object
                type: object
              vmAntiAffinity:
                description: Keeps the VM away from its peers.
                properties:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    description: A Machine waits until a host satisfies all of these.
                    items:
                      properties:
                        labelSelector:
                          description: The peers, among the Machines of the same Cluster. Unset, they are the Machine's own
                            pool.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 317
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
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
                              maxProperties: 64
                              type: object
                          type: object
                        topologyKey:
                          description: 'What peers may not share: vmware.io/hostname (or host), or vmware.io/clustername (or
                            cluster).'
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
        required:
        - spec
        type: object
    served: true
    storage: true
