image:
  # Where you pushed the image that Containerfile builds.
  repository: capv-affinity
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:...; it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# Only report. There is no webhook and no certificate, and nothing is written to vCenter or to Cluster API's objects.
observe: false

nodes:
  # Govern the Nodes of this cluster. Neither Cluster API nor cert-manager is needed, and there is no webhook.
  enabled: false
  # The Secret with the vCenter logins, as NAME or NAMESPACE/NAME. Empty means capv-affinity-vcenter.
  # OpenShift has kube-system/vsphere-creds. vcenter.shared can add a port and a thumbprint to its servers.
  secret: ""
  # Nodes with the same value of this label are one pool. By default, pools follow what made the Nodes, or their roles.
  poolLabel: ""
  # What metrics and DRS rules call this cluster. Empty means local.
  clusterName: ""
  # After `helm uninstall`, a Job removes our DRS rules, Node labels and annotations, and Placements.
  cleanUp: true

# Which namespaces are served. By default all, but for those with the label capv-affinity.io/ignore.
# To opt namespaces in instead: {matchLabels: {capv-affinity.io/enabled: "true"}}
namespaceSelector: {}
# Serve this namespace alone, like CAPV's --namespace.
watchNamespace: ""
# Serve only objects whose label cluster.x-k8s.io/watch-filter has this value, like CAPV's --watch-filter.
watchFilter: ""

# Where CAPV runs. Its own credentials and the Secrets of VSphereClusterIdentities are read there.
capvNamespace: capv-system

vcenter:
  # The only servers to which a VSphereClusterIdentity's credentials, or CAPV's own, are sent. While this is empty,
  # only VSphereClusters that name a Secret are served. Each is {server: vcenter.example.com, thumbprint: "AB:..."};
  # the thumbprint is optional.
  shared: []
  # Certificate authorities in PEM, for a vCenter whose VSphereCluster gives no thumbprint.
  caBundle: ""
  # Accept any certificate from such a vCenter.
  insecureSkipVerification: false

evacuation:
  # Allow `evacuation: [Shutdown]`. The controller then drains Nodes with each workload cluster's kubeconfig, and shuts
  # guests down. It needs two replicas, since it may have to evict itself.
  allowShutdown: false
  # Seconds for which a quorum member has to be back before the next may go down.
  settleSeconds: 60

# debug, info, warning or error
logLevel: info
# More flags for `capv-affinity run`, such as --resync-period=30.
extraArgs: []
extraEnv: []

crds:
  # Install and upgrade the CRDs. `helm uninstall` leaves them, and so your policies, in place.
  install: true

rbac:
  # The API groups of the kinds that own Machines, besides Cluster API's own. Any owner may carry a declaration.
  ownerGroups:
    - controlplane.cluster.x-k8s.io
    - etcdcluster.cluster.x-k8s.io

webhook:
  # A cert-manager issuer of your own, such as {kind: ClusterIssuer, name: internal}. Empty means self-signed.
  issuerRef: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap with a Grafana dashboard, labelled grafana_dashboard for Grafana's sidecar.
  dashboard: false
  # For all three objects, so that your Prometheus and Grafana select them.
  labels: {}

# Every replica serves the webhook. One of them leads, and places Machines.
replicas: 2
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {cpu: "2", memory: 1Gi}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
# As Cluster API's own managers have it.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
