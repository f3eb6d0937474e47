# Generated from charts/capv-affinity by hack/generate. Do not edit.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: capv-affinity
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: capv-affinity
  namespace: "capv-affinity-system"
  labels:
    app.kubernetes.io/name: capv-affinity
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: capv-affinity
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capv-affinity
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: capv-affinity
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "capv-affinity:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --leader-elect-namespace=capv-affinity-system
            - --nodes
            - --namespace=capv-affinity-system
            - --vcenter-secret=capv-affinity-system/capv-affinity-vcenter
            - --log-level=info
            - --evacuation-settle-time=60
          ports:
            - {name: health, containerPort: 9440}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              cpu: "2"
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
      # Only preferred, so that a management cluster of one node can run both replicas.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: capv-affinity
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
