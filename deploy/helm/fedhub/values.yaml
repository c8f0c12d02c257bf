image:
  # No image is published. Build one with deploy/build-image, push it, and name it here.
  repository: fedhub
  # Empty means the chart's appVersion.
  tag: ""
  # A `sha256:…` digest, which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Cluster federates every namespace; Namespaced only the release's own. It cannot be changed.
scope: Cluster
# Create the KubeFedConfig and the default types, unless the namespace has a KubeFedConfig.
createSettings: true

# One leads. The others stand by with warm caches.
replicas: 2
podDisruptionBudget:
  enabled: true

listen:
  # Use "::" where Pods have only IPv6 addresses.
  address: 0.0.0.0
  port: 8080
log:
  level: info
  format: json
# Command lines that members' kubeconfigs may run. The programs must be in the image or a volume.
credentialPlugins: []
# The most copies that a change to a cluster or a namespace may remove unasked; 0 for any number.
removalLimit: 50
extraArgs: []

# Each of these is served, and its rights are granted, only while it is on.
operations:
  evacuationPlan: true
  nodeReload: true
  clusterAdoption: true
  deployable: true

# Lists of namespaces, which must exist. The hub gets rights in those only. See docs/inventory.md.
inventory:
  # Where to publish each member as a ClusterProfile.
  publishClusterProfiles: []
  # Whose ClusterProfiles, and whose Cluster API Clusters, become members. Anyone who may write those
  # objects there can join a cluster, and so receive Secrets.
  joinClusterProfiles: []
  joinClusterAPI: []
  # Keep copying their labels after they have joined. A new label or value can then delete copies.
  followLabels: false
  # For joinClusterProfiles: each access provider's name, its execConfig, the allowedHosts that
  # may be sent its tokens, and any extension for its plugin. credentialPlugins has to permit the
  # commands.
  providers: []

rbac:
  # Add the federated kinds to the built-in view, edit and admin roles. Only in Cluster scope.
  aggregate: true
  # Let the hub read Secrets wherever it federates, which a FederatedSecret's spec.source needs.
  sourceSecrets: false
  # Let it read the kinds of the edit role there, Secrets too, for an application's resourceSelectors.
  resourceSelectors: false
  # Let it write the status of workloads there, for an application's mirrorStatus.
  mirrorStatus: false
  # Further rules for the hub, for federated kinds outside the group types.kubefed.io and for
  # selected kinds outside the edit role.
  extraRules: []
serviceAccount:
  annotations: {}

# Namespaces in which the hub's cluster refuses new Pods, so that workloads which applications select
# run only in members. It needs Kubernetes 1.30.
denyPodsIn: []

# Where the agents of members that the hub cannot reach connect. See docs/agent.md.
tunnel:
  enabled: false
  port: 8443
  # The Service fedhub-tunnel, which leads to the leader. Use LoadBalancer to do without an Ingress.
  service:
    type: ClusterIP
    port: 443
    annotations: {}
    loadBalancerSourceRanges: []
  # With a host, there is an Ingress. Its controller must pass WebSockets.
  ingress:
    host: ""
    tlsSecret: ""
    className: ""
    annotations: {}

# An aggregated API through which users read Pods, logs and events in members with their identity on
# the hub. The API server has to be able to reach this port of the hub's Pods.
gateway:
  enabled: false
  port: 8444

# Viewers sign in with a Kubernetes token, and see what it may list. It shares the hub's image, log,
# listen.address, podLabels, nodeSelector and tolerations.
dashboard:
  enabled: false
  # How long a token and its rights are trusted before they are checked again.
  recheckAfter: 30s
  # Further rules to get, list and watch federated kinds outside the group types.kubefed.io.
  extraRules: []
  # With a host, there is an Ingress. It needs tlsSecret.
  ingress:
    host: ""
    tlsSecret: ""
    className: ""
    annotations: {}
  podAnnotations: {}
  resources:
    requests:
      cpu: 50m
      memory: 64Mi

# Both need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

resources:
  requests:
    cpu: 100m
    memory: 128Mi
env: []
initContainers: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints:
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels:
      app.kubernetes.io/name: fedhub
- maxSkew: 1
  topologyKey: topology.kubernetes.io/zone
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels:
      app.kubernetes.io/name: fedhub
