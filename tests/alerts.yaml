# Unit tests of the chart's alerts, which .ci/alerts renders for the namespace `hub`.
# In each test, half an hour that must not alert is followed by half an hour that must.
rule_files: [rules.yaml]
tests:

# Another hub's leader does not count.
- interval: 1m
  input_series:
  - series: fedhub_leader{job="fedhub", namespace="hub", instance="a"}
    values: 1x30 0x30
  - series: fedhub_leader{job="fedhub", namespace="hub", instance="b"}
    values: 0x60
  - series: fedhub_leader{job="fedhub", namespace="other", instance="c"}
    values: 1x60
  alert_rule_test:
  - {alertname: FedhubNoLeader, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubNoLeader
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, severity: critical}
      exp_annotations:
        summary: No replica of the hub is leading, so nothing propagates.
        description: Look at the Pods' logs, and at the Lease named fedhub.

# No replica is left to scrape.
- interval: 1m
  input_series:
  - series: fedhub_leader{job="fedhub", namespace="hub"}
    values: 1x30 stale
  alert_rule_test:
  - {alertname: FedhubNoLeader, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubNoLeader
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, severity: critical}
      exp_annotations:
        summary: No replica of the hub is leading, so nothing propagates.
        description: Look at the Pods' logs, and at the Lease named fedhub.

- interval: 1m
  input_series:
  - series: fedhub_kubefed_running{job="fedhub", namespace="hub"}
    values: 0x30 1x30
  alert_rule_test:
  - {alertname: FedhubKubeFedRunning, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubKubeFedRunning
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, severity: warning}
      exp_annotations:
        summary: KubeFed is renewing its lock, so the hub does nothing.
        description: Run `fedhub migrate`, or find what has started KubeFed again.

# The standby sees the opposite of what the leader sees.
- interval: 1m
  input_series:
  - series: fedhub_leader{job="fedhub", namespace="hub", instance="a"}
    values: 1x60
  - series: fedhub_leader{job="fedhub", namespace="hub", instance="b"}
    values: 0x60
  - series: kubefedcluster_total{job="fedhub", namespace="hub", instance="a", cluster="ash", state="ready"}
    values: 1x30 0x30
  - series: kubefedcluster_total{job="fedhub", namespace="hub", instance="a", cluster="ash", state="offline"}
    values: 0x30 1x30
  - series: kubefedcluster_total{job="fedhub", namespace="hub", instance="b", cluster="ash", state="ready"}
    values: 0x30 1x30
  alert_rule_test:
  - {alertname: FedhubMemberNotReady, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubMemberNotReady
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: The member ash is not ready.
        description: Its copies are left as they are. `fedhub clusters` gives the reason.

- interval: 1m
  input_series:
  - series: fedhub_failover_suspended{job="fedhub", namespace="hub"}
    values: 0x30 1x30
  alert_rule_test:
  - {alertname: FedhubFailoverSuspended, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubFailoverSuspended
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, severity: critical}
      exp_annotations:
        summary: Most members went down together, so nothing fails over.
        description: Check the hub's own network. If they are down, run `fedhub failover CLUSTER...`.

- interval: 1m
  input_series:
  - series: fedhub_removals_held{job="fedhub", namespace="hub", cluster="ash"}
    values: 0x30 60x30
  alert_rule_test:
  - {alertname: FedhubBrakeEngaged, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubBrakeEngaged
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: A change would remove 60 copies from ash, and is held.
        description: Undo it, or see `fedhub approve ash --dry-run`.

- interval: 1m
  input_series:
  - series: fedhub_rollouts{job="fedhub", namespace="hub", phase="Halted"}
    values: 0x30 2x30
  - series: fedhub_rollouts{job="fedhub", namespace="hub", phase="Progressing"}
    values: 5x60
  alert_rule_test:
  - {alertname: FedhubRolloutFailed, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubRolloutFailed
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, phase: Halted, severity: warning}
      exp_annotations:
        summary: 2 rollouts are Halted.
        description: "`fedhub status -A` shows the objects and the causes."

- interval: 1m
  input_series:
  - series: fedhub_member_copies{job="fedhub", namespace="hub", cluster="ash", state="CreationFailed"}
    values: _x30 3x30
  - series: fedhub_member_copies{job="fedhub", namespace="hub", cluster="ash", state="Pending"}
    values: 5x60
  alert_rule_test:
  - {alertname: FedhubCopiesFailing, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubCopiesFailing
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, state: CreationFailed, severity: warning}
      exp_annotations:
        summary: 3 copies in ash show CreationFailed.
        description: "`kubectl get fedhub -A -o wide` shows the objects and the causes."

- interval: 1m
  input_series:
  - series: fedhub_member_copies{job="fedhub", namespace="hub", cluster="ash", state="UpdateHeld"}
    values: _x30 3x30
  - series: fedhub_member_copies{job="fedhub", namespace="hub", cluster="ash", state="Propagated"}
    values: 5x60
  alert_rule_test:
  - {alertname: FedhubUpdatesHeld, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubUpdatesHeld
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: 3 copies in ash are newer than the hub's objects.
        description: "`fedhub diff --live` shows what `fedhub approve ash` would change."

# It is silent while FedhubBrakeEngaged fires.
- interval: 1m
  input_series:
  - series: fedhub_member_copies{job="fedhub", namespace="hub", cluster="ash", state="RemovalHeld"}
    values: 3x60
  - series: fedhub_removals_held{job="fedhub", namespace="hub", cluster="ash"}
    values: 3x30 0x30
  alert_rule_test:
  - {alertname: FedhubRemovalsHeld, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubRemovalsHeld
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: 3 removals from ash wait for approval.
        description: "`fedhub approve ash --dry-run` lists them."

# 5% fail, and then 20%.
- interval: 1m
  input_series:
  - series: fedhub_member_request_errors_total{job="fedhub", namespace="hub", cluster="ash", code="5xx"}
    values: 0+5x30 170+20x30
  - series: fedhub_member_request_duration_seconds_count{job="fedhub", namespace="hub", cluster="ash"}
    values: 0+100x60
  alert_rule_test:
  - {alertname: FedhubMemberRequestsFailing, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubMemberRequestsFailing
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: Over a tenth of the requests to ash fail.
        description: The label `code` of fedhub_member_request_errors_total says how.

- interval: 1m
  input_series:
  - series: fedhub_member_queue_depth{job="fedhub", namespace="hub", cluster="ash"}
    values: 100x30 101x30
  alert_rule_test:
  - {alertname: FedhubMemberBacklog, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubMemberBacklog
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: 101 requests wait for ash.
        description: Its API server is slow or is throttling the hub.

# 5% take over 10 s, and then 20%.
- interval: 1m
  input_series:
  - series: fedhub_propagation_duration_seconds_bucket{job="fedhub", namespace="hub", cluster="ash", le="10.0"}
    values: 0+95x30 2930+80x30
  - series: fedhub_propagation_duration_seconds_bucket{job="fedhub", namespace="hub", cluster="ash", le="30.0"}
    values: 0+100x60
  - series: fedhub_propagation_duration_seconds_bucket{job="fedhub", namespace="hub", cluster="ash", le="+Inf"}
    values: 0+100x60
  alert_rule_test:
  - {alertname: FedhubPropagationSlow, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubPropagationSlow
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: One edit in ten takes over 10 s to reach ash.
        description: Compare the member's queue depth and request duration.

- interval: 1m
  input_series:
  - series: fedhub_agent_connected{job="fedhub", namespace="hub", cluster="ash"}
    values: 1x30 0x30
  alert_rule_test:
  - {alertname: FedhubAgentDisconnected, eval_time: 30m, exp_alerts: []}
  - alertname: FedhubAgentDisconnected
    eval_time: 60m
    exp_alerts:
    - exp_labels: {namespace: hub, cluster: ash, severity: warning}
      exp_annotations:
        summary: The agent of ash is not connected.
        description: Look at its log in the member. If no agent is connected, check the Service fedhub-tunnel and its Ingress.
