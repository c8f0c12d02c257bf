//! `/metrics`.

use crate::harness::*;

#[test]
fn metrics_follow_members_and_copies_and_name_no_object() {
    let t = exclusive();
    let hub = t.process;
    let count = |series: &str| hub.metric(series).unwrap();
    let delivered = r#"fedhub_propagation_duration_seconds_count{cluster="ash"}"#;
    let refused = r#"fedhub_member_request_errors_total{cluster="birch",code="422"}"#;
    let before = (count(delivered), count(refused));
    let prices = t.hub.apply(
        "kind: FederatedConfigMap
metadata: {name: prices}
spec:
  placement: {clusters: [{name: ash}, {name: birch}]}
  template: {data: {apple: '1'}}
  overrides: [{clusterName: birch, clusterOverrides: [{path: /data/bad key, value: x}]}]",
    );
    prices.wait_code("birch", "CreationFailed");
    prices.wait_code("ash", "");
    hub.wait_metric(
        r#"fedhub_member_copies{cluster="birch",state="CreationFailed"}"#,
        1.0,
    );
    hub.wait_metric(r#"fedhub_member_queue_depth{cluster="ash"}"#, 0.0);
    assert!(count(refused) > before.1);

    // Undoing drift is a write, but delivers no edit.
    let copy = t.ash.object("ConfigMap", "prices");
    copy.patch("data: {apple: edited}")
        .wait_for("/data/apple", "1");
    hub.wait_metric(r#"fedhub_member_queue_depth{cluster="ash"}"#, 0.0);
    assert_eq!(count(delivered), before.0 + 1.0);

    for series in [
        r#"fedhub_member_copies{cluster="ash",state="Propagated"}"#,
        r#"fedhub_member_request_duration_seconds_count{cluster="ash"}"#,
        r#"kubefedcluster_total{cluster="ash",state="ready"}"#,
        r#"dispatch_operation_duration_seconds_count{action="create"}"#,
        r#"dispatch_operation_duration_seconds_count{action="update"}"#,
        r#"controller_runtime_reconcile_total{controller="federatedconfigmap",result="error"}"#,
        r#"controller_runtime_reconcile_errors_total{controller="federatedconfigmap"}"#,
        r#"controller_runtime_reconcile_time_seconds_count{controller="federatedconfigmap"}"#,
        r#"controller_runtime_max_concurrent_reconciles{controller="federatedconfigmap"}"#,
        "cluster_health_status_duration_seconds_count",
        "cluster_client_connection_duration_seconds_count",
    ] {
        assert!(hub.metric(series) > Some(0.0), "{series}");
    }

    t.cluster("birch").delete();
    hub.wait_metric("joined_cluster_total", 2.0);
    let (_, text) = hub.http_get("/metrics");
    for absent in ["birch", "prices", &t.ns] {
        assert!(!text.contains(absent), "{absent} is in:\n{text}");
    }
}
