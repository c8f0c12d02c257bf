# What the chart renders with its default values. A test keeps the two alike.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fedhub
  labels: {app.kubernetes.io/name: fedhub}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fedhub}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fedhub}
    spec:
      serviceAccountName: fedhub
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: fedhub}
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: fedhub}
      containers:
      - name: fedhub
        # No image is published. Name yours under `images` in an overlay.
        image: fedhub:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - run
        - --kubefed-namespace=$(POD_NAMESPACE)
        - --listen=0.0.0.0:8080
        - --log-format=json
        - --log-level=info
        - --removal-limit=50
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 30
          timeoutSeconds: 30
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        resources:
          requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fedhub
  labels: {app.kubernetes.io/name: fedhub}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: fedhub}
---
apiVersion: v1
kind: Service
metadata:
  name: fedhub
  labels: {app.kubernetes.io/name: fedhub}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: fedhub}
  ports:
  - {name: http, port: 8080, targetPort: http}
