//! Overrides by selector, by list key, by merge and by template.

use crate::harness::*;
use crate::stock::{Federated, assert_says, price_list};

#[test]
fn overrides_follow_a_clusters_labels_and_annotations() {
    let t = exclusive();
    let kiosk = t.hub.apply(
        r#"kind: FederatedDeployment
metadata: {name: kiosk}
spec:
  placement: {clusters: [{name: ash}, {name: birch}]}
  template:
    spec:
      selector: {matchLabels: {app: kiosk}}
      template:
        metadata: {labels: {app: kiosk}}
        spec:
          containers: [{name: proxy, image: proxy, args: ["{{ kept }}"]}, {name: web, image: web}]
  overrides:
  - clusterName: ash
    clusterOverrides: [{path: /metadata/annotations/tier, valueTemplate: "{{ cluster.kubernetesVersion }}"}]
  - clusterSelector: {matchLabels: {ring: early}}
    clusterOverrides:
    - path: /spec/template/spec/containers/[name=web]/image
      valueTemplate: "registry.{{ cluster.labels.region }}.example/web:1.4"
    - {op: merge, path: /metadata/annotations, value: {tier: gold}}
    - {path: /spec/replicas, valueTemplate: "{{ cluster.annotations.size | int }}"}"#,
    );
    let (in_ash, in_birch) = (kiosk.copy_at(&t.ash), kiosk.copy_at(&t.birch));
    t.cluster("ash").annotate("size", "3");
    kiosk.wait_code("ash", "");
    assert_says(
        &kiosk.wait_code("birch", "ApplyOverridesFailed"),
        "cluster.annotations.size is undefined",
    );
    let copy = in_ash.get();
    let containers = &copy["spec"]["template"]["spec"]["containers"];
    assert_eq!(containers[1]["image"], "registry.eu.example/web:1.4");
    assert_eq!(containers[0]["args"], json!(["{{ kept }}"]));
    assert_eq!(copy["spec"]["replicas"], 3);
    assert_eq!(
        copy["metadata"]["annotations"]["tier"],
        t.cluster("ash").get()["status"]["kubernetesVersion"]
    );

    let audit = t.ash.audit();
    t.cluster("birch").annotate("size", "5");
    assert_eq!(
        in_birch.wait_for("/spec/replicas", 5)["metadata"]["annotations"]["tier"],
        "gold"
    );
    t.cluster("birch").label("ring", "late");
    in_birch.wait_for("/spec/template/spec/containers/1/image", "web");
    kiosk.propagated();
    t.process.restart(&[]);
    t.barrier();
    audit.assert_quiet();
}

#[test]
fn an_entry_cannot_have_both_a_name_and_a_selector() {
    let t = shared();
    let both = "spec: {overrides: [{clusterName: ash, clusterSelector: {}}]}";
    let refusal = price_list(&t.hub, "prices", &[])
        .try_patch(both)
        .unwrap_err();
    assert!(refusal.message.contains("not both"), "{refusal:?}");
}
