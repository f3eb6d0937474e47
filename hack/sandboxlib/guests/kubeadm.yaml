# What `kubeadm init` would leave behind. KubeadmControlPlane takes it as the sign that the control plane is up.
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeadm-config, namespace: kube-system}
data:
  ClusterConfiguration: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
---
# The guests run no etcd, CoreDNS or kube-proxy. This tells each KubeadmControlPlane not to look for them, so that a
# user's own manifest works unchanged.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: sandbox-guests}
spec:
  reinvocationPolicy: Never
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [controlplane.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [kubeadmcontrolplanes]
        operations: [CREATE, UPDATE]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.kubeadmConfigSpec) ? [] : [JSONPatch{op: "add", path: "/spec/kubeadmConfigSpec", value: {}}]
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.kubeadmConfigSpec.clusterConfiguration) ? []
          : [JSONPatch{op: "add", path: "/spec/kubeadmConfigSpec/clusterConfiguration", value: {}}]
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "add", path: "/spec/kubeadmConfigSpec/clusterConfiguration/etcd", value: {"external": {
            "endpoints": dyn(["https://127.0.0.1:2379"]),
            "caFile": dyn("/etc/kubernetes/pki/etcd/ca.crt"),
            "certFile": dyn("/etc/kubernetes/pki/apiserver-etcd-client.crt"),
            "keyFile": dyn("/etc/kubernetes/pki/apiserver-etcd-client.key")
          }}}]
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{metadata: Object.metadata{annotations: {
            "controlplane.cluster.x-k8s.io/skip-coredns": "",
            "controlplane.cluster.x-k8s.io/skip-kube-proxy": ""
          }}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: sandbox-guests}
spec: {policyName: sandbox-guests}
