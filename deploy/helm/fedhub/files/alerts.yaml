# A Prometheus rule file, for a scrape job named fedhub. The chart makes a PrometheusRule of it.
groups:
- name: fedhub
  rules:
  - alert: FedhubNoLeader
    expr: absent(fedhub_leader{job="fedhub"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the hub is leading, so nothing propagates.
      description: Look at the Pods' logs, and at the Lease named fedhub.
  - alert: FedhubKubeFedRunning
    expr: max by (namespace) (fedhub_kubefed_running{job="fedhub"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: KubeFed is renewing its lock, so the hub does nothing.
      description: Run `fedhub migrate`, or find what has started KubeFed again.
  - alert: FedhubMemberNotReady
    # Only the leader's view counts: a standby may reach a member that the leader cannot.
    expr: >-
      max by (namespace, cluster) (kubefedcluster_total{job="fedhub", state="ready"}
      and on (instance) fedhub_leader{job="fedhub"} == 1) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The member {{ $labels.cluster }} is not ready.
      description: Its copies are left as they are. `fedhub clusters` gives the reason.
  - alert: FedhubFailoverSuspended
    expr: max by (namespace) (fedhub_failover_suspended{job="fedhub"}) == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Most members went down together, so nothing fails over.
      description: Check the hub's own network. If they are down, run `fedhub failover CLUSTER...`.
  - alert: FedhubBrakeEngaged
    expr: max by (namespace, cluster) (fedhub_removals_held{job="fedhub"}) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: A change would remove {{ $value }} copies from {{ $labels.cluster }}, and is held.
      description: Undo it, or see `fedhub approve {{ $labels.cluster }} --dry-run`.
  - alert: FedhubRolloutFailed
    expr: max by (namespace, phase) (fedhub_rollouts{job="fedhub", phase=~"Halted|RolledBack"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} rollouts are {{ $labels.phase }}."
      description: "`fedhub status -A` shows the objects and the causes."
  - alert: FedhubCopiesFailing
    expr: >-
      max by (namespace, cluster, state)
      (fedhub_member_copies{job="fedhub", state=~".*Failed|.*TimedOut|AlreadyExists|ManagedByOtherHub|PlacementUnknown|SourceUnavailable"})
      > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} copies in {{ $labels.cluster }} show {{ $labels.state }}."
      description: "`kubectl get fedhub -A -o wide` shows the objects and the causes."
  - alert: FedhubUpdatesHeld
    expr: max by (namespace, cluster) (fedhub_member_copies{job="fedhub", state="UpdateHeld"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} copies in {{ $labels.cluster }} are newer than the hub's objects."
      description: "`fedhub diff --live` shows what `fedhub approve {{ $labels.cluster }}` would change."
  - alert: FedhubRemovalsHeld
    expr: >-
      max by (namespace, cluster) (fedhub_member_copies{job="fedhub", state="RemovalHeld"}) > 0
      unless max by (namespace, cluster) (fedhub_removals_held{job="fedhub"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} removals from {{ $labels.cluster }} wait for approval."
      description: "`fedhub approve {{ $labels.cluster }} --dry-run` lists them."
  - alert: FedhubMemberRequestsFailing
    expr: >-
      sum by (namespace, cluster) (rate(fedhub_member_request_errors_total{job="fedhub"}[10m]))
      / sum by (namespace, cluster) (rate(fedhub_member_request_duration_seconds_count{job="fedhub"}[10m]))
      > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of the requests to {{ $labels.cluster }} fail.
      description: The label `code` of fedhub_member_request_errors_total says how.
  - alert: FedhubMemberBacklog
    expr: max by (namespace, cluster) (fedhub_member_queue_depth{job="fedhub"}) > 100
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} requests wait for {{ $labels.cluster }}."
      description: Its API server is slow or is throttling the hub.
  - alert: FedhubPropagationSlow
    expr: >-
      histogram_quantile(0.9, sum by (namespace, cluster, le)
      (rate(fedhub_propagation_duration_seconds_bucket{job="fedhub"}[10m])))
      > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: One edit in ten takes over 10 s to reach {{ $labels.cluster }}.
      description: Compare the member's queue depth and request duration.
- name: fedhub-agents
  rules:
  - alert: FedhubAgentDisconnected
    expr: max by (namespace, cluster) (fedhub_agent_connected{job="fedhub"}) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The agent of {{ $labels.cluster }} is not connected.
      description: Look at its log in the member. If no agent is connected, check the Service fedhub-tunnel and its Ingress.
