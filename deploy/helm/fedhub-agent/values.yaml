# What `fedhub invite` printed. It is needed until the agent has connected once.
invitation: ""
# Or the name of a Secret of yours that has it under the key `invitation`.
invitationSecret: ""

image:
  # No image is published. Build one with deploy/build-image, push it, and name it here.
  repository: fedhub
  # Empty means the chart's appVersion.
  tag: ""
  # A `sha256:…` digest, which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

hub:
  # Empty means where the invitation says.
  url: ""
  # An http, https or socks5 proxy on the way there. For one with a password, set HTTPS_PROXY in env.
  proxyURL: ""
  # PEM certificates that may sign an Ingress's or a proxy's, beside the system's.
  caBundle: ""
# From 1s to 15s. Keep it below any proxy's idle timeout.
heartbeat: 10s

# What the hub may do in this cluster. The agent's own few rights are always added.
rbac:
  rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
  # Grant the rules only in these namespaces. Empty means the whole cluster.
  namespaces: []

listen:
  # Use "::" where Pods have only IPv6 addresses.
  address: 0.0.0.0
  port: 8080
log:
  level: info
  format: json

resources:
  requests:
    cpu: 10m
    memory: 32Mi
env: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
