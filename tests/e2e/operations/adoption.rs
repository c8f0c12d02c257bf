use super::{Owned, sample, wait_event};
use crate::harness::*;

fn adopt(t: &Test, name: &str, spec: impl Document) -> Owned {
    let metadata = json!({ "name": format!("{}-{name}", t.ns) });
    Owned(
        t.hub.apply(
            json!({"kind": "ClusterAdoption", "metadata": metadata, "spec": spec.into_value()}),
        ),
    )
}

#[track_caller]
fn wait_reason(adoption: &Object, reason: &str) -> String {
    let seen = adoption.wait(|it| {
        condition(it, "Active")["reason"] == reason
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    });
    assert_eq!(seen["status"]["phase"] == "Active", reason == "Setup");
    condition(&seen, "Active")["message"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn serve_widgets(cluster: &Kube) -> Object {
    let crd = cluster.apply(
        "
        kind: CustomResourceDefinition
        metadata: {name: widgets.adopted.example}
        spec:
          group: adopted.example
          scope: Namespaced
          names: {kind: AdoptedWidget, plural: widgets}
          versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}",
    );
    crd.wait_condition("Established", "True");
    crd
}

fn widget(cluster: &Kube, name: &str, labels: &str) -> Object {
    let metadata = json!({"name": name, "labels": labels.into_value()});
    cluster.create(json!({"kind": "AdoptedWidget", "metadata": metadata}))
}

#[test]
fn it_labels_what_is_unclaimed_on_the_hub_and_in_members_and_nothing_else() {
    let t = exclusive();
    serve_widgets(&t.hub);
    serve_widgets(&t.birch);
    let old = widget(&t.hub, "old", "{size: big}");
    let claimed = widget(&t.hub, "claimed", "{handler: green}");
    let outside = widget(&t.birch, "outside", "{}");
    let adoption = adopt(
        &t,
        "widgets",
        "
        targetAPI: {group: adopted.example, version: v1, kind: AdoptedWidget}
        strategy: {static: {labels: {handler: blue, shard: '1'}}}
        placement: {clusterSelector: {matchLabels: {region: eu, ring: early}}}",
    );
    let labelled = old.wait_for("/metadata/labels/handler", "blue");
    assert_eq!(
        labelled["metadata"]["labels"],
        "{size: big, handler: blue, shard: '1'}".into_value()
    );
    assert!(wait_reason(&adoption, "KindNotServed").starts_with("ash: "));

    t.cluster("ash").annotate("fedhub.io/paused", "true");
    t.cluster("ash").wait_condition("Paused", "True");
    let crd = serve_widgets(&t.ash);
    let new = widget(&t.ash, "new", "{}");
    let copy = widget(&t.ash, "copy", "{kubefed.io/managed: 'true'}");
    wait_reason(&adoption, "Paused");
    adoption.wait_for("/status/clusters/ash/unclaimed", 1);
    t.cluster("ash").annotate("fedhub.io/paused", Value::Null);
    new.wait_for("/metadata/labels/shard", "1");
    let counts = |adopted, claimed, managed| json!({"adopted": adopted, "claimed": claimed, "managed": managed, "unclaimed": 0});
    adoption.wait_for("/status/clusters", json!({"ash": counts(1, 0, 1)}));
    adoption.wait_for("/status/hub", counts(1, 1, 0));
    assert_eq!(wait_reason(&adoption, "Setup"), "2 adopted in 2 clusters");
    wait_event(
        &adoption
            .kube
            .within("default")
            .object("ClusterAdoption", &adoption.name),
        "Setup",
    );
    for untouched in [&claimed, &outside, &copy] {
        assert_eq!(untouched.get()["metadata"]["labels"]["shard"], Value::Null);
    }

    // Each claim is sent as the hub's own request is, and must survive whichever comes first.
    let raced = Vec::from_iter((0..20).map(|n| {
        widget(&t.hub, &format!("raced-{n}"), "{}")
            .label("handler", "green")
            .clone()
    }));
    adoption.wait_for("/status/hub", counts(1, 21, 0));
    assert!((raced.iter()).all(|it| it.get()["metadata"]["labels"]["handler"] == "green"));

    let audit = t.hub.audit();
    t.process.restart(&[]);
    t.barrier();
    assert_eq!(audit.writes_to("clusteradoptions", &adoption.name).len(), 0);
    old.patch("metadata: {labels: null}")
        .wait_for("/metadata/labels/handler", "blue");

    crd.delete().disappears();
    wait_reason(&adoption, "KindNotServed");
    adoption.patch("metadata: {finalizers: [coordination.ensure-stack.org/cache]}");
    adoption.delete().disappears();
    assert_eq!(old.get()["metadata"]["labels"]["handler"], "blue");

    let _defaults = Owned(t.hub.apply(sample("operations/clusteradoption")));
    t.cluster("ash")
        .label("ring", Value::Null)
        .wait_for("/metadata/labels/ring", "late");
    assert_eq!(
        t.cluster("birch").get()["metadata"]["labels"]["ring"],
        "early"
    );
}

#[test]
fn a_spec_that_cannot_work_says_why() {
    let t = shared();
    let adoption = adopt(
        &t,
        "bad",
        "{targetAPI: {group: '', version: v1, kind: Nothing}, strategy: {}}",
    );
    assert!(wait_reason(&adoption, "InvalidSpec").contains("at least one label"));
    for (edit, reason, words) in [
        (
            "strategy: {static: {labels: {a: 'b c'}}}",
            "InvalidSpec",
            "not a valid value",
        ),
        (
            "strategy: {static: {labels: {a: b}}}",
            "KindNotServed",
            "no kind Nothing in v1",
        ),
        (
            "targetAPI: {kind: Binding}",
            "KindNotLabellable",
            "cannot list",
        ),
        (
            "targetAPI: {version: ../x}",
            "InvalidSpec",
            "spec.targetAPI",
        ),
        (
            "{targetAPI: {version: v1}, placement: {hub: false}}",
            "NoClustersSelected",
            "no cluster",
        ),
        (
            "placement: {clusters: [{name: elm}]}",
            "UnknownCluster",
            "elm",
        ),
    ] {
        adoption.patch(json!({ "spec": edit.into_value() }));
        let message = wait_reason(&adoption, reason);
        assert!(message.contains(words), "{message}");
    }
}
