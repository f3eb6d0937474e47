# The apiserver records each write of the controller's, even one that changes nothing, and no other request.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:capv-affinity-system:capv-affinity"]
    verbs: [create, update, patch, delete, deletecollection]
