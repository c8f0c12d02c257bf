//! FederatedNamespaces, and how they govern what is in them.

use fedhub_api::keys::ORPHAN_ANNOTATION;

use crate::harness::*;
use crate::stock::{Federated, PRICE, federate, is_labelled, price_list};

fn federated_namespace(hub: &Kube, name: &str, clusters: &[&str]) -> Object {
    let template = json!({ "metadata": { "labels": { "team": "fruit" } } });
    federate(hub, "FederatedNamespace", name, clusters, template)
}

#[track_caller]
fn assert_ignored(object: &Object) {
    let object = object.get();
    assert!(object["metadata"]["finalizers"].is_null(), "{object:#}");
    assert!(object["status"]["conditions"].is_null(), "{object:#}");
}

#[test]
fn a_namespace_is_created_before_its_contents_and_no_create_fails() {
    let t = shared();
    let hub = t.hub.create_namespace(&format!("{}-new", t.ns));
    hub.object("Namespace", &hub.ns).label("only", "hub");
    let audits = [&t.ash, &t.birch].map(|member| member.within(&hub.ns).audit());
    let contents = ["a", "b", "c", "d"].map(|name| price_list(&hub, name, &["ash", "birch"]));
    for object in &contents {
        object.wait_reason("NamespaceNotFederated");
    }

    let namespace = federated_namespace(&hub, &hub.ns, &["ash"]);
    contents[0].wait_code("ash", "");
    assert!(!namespace.copy_at(&t.birch).exists());
    namespace.move_to(&["ash", "birch"]);
    for object in &contents {
        object.wait_code("ash", "");
        object.wait_code("birch", "");
    }

    for audit in audits {
        let writes = audit.writes();
        assert_eq!(writes.len(), 1 + contents.len(), "{writes:#?}");
        assert_eq!(writes[0].resource, "namespaces");
        assert!(writes.iter().all(|it| it.code < Some(300)), "{writes:#?}");
    }
    let labels = &namespace.copy_at(&t.ash).get()["metadata"]["labels"];
    assert!(
        labels["team"] == "fruit" && labels["only"].is_null(),
        "{labels}"
    );
}

#[test]
fn a_misnamed_federated_namespace_gets_only_a_warning() {
    let t = shared();
    let misnamed = federated_namespace(&t.hub, &format!("{}-other", t.ns), &["ash"]);

    let warns = |event: &Value| {
        event["reason"] == "InvalidName"
            && event["type"] == "Warning"
            && event["involvedObject"]["name"] == *misnamed.name
    };
    eventually(
        "a warning",
        || t.hub.list("Event"),
        |all| all.iter().any(warns),
    );
    let prices = price_list(&t.hub, "prices", &["birch"]).landed();
    t.barrier();

    assert_ignored(&misnamed);
    assert!(!misnamed.copy_at(&t.ash).exists());
    assert!(prices.copy_at(&t.birch).exists());
}

#[test]
fn built_in_namespaces_limit_placement_and_are_never_written() {
    let t = exclusive();
    t.ash.create_namespace(SYSTEM_NAMESPACE);
    let audits = t.members().map(Kube::audit);
    for name in [
        "default",
        "kube-system",
        "kube-public",
        "kube-node-lease",
        SYSTEM_NAMESPACE,
    ] {
        let hub = t.hub.within(name);
        let namespace = federated_namespace(&hub, name, &["ash"]);
        let prices = price_list(&hub, &t.ns, &["ash", "birch"]);
        prices.wait_code("ash", "");
        assert!(!prices.copy_at(&t.birch).exists());

        namespace.move_to(&[]);
        prices.copy_at(&t.ash).disappears();
        assert_ignored(&namespace);
        namespace.delete().disappears();
    }

    t.barrier();
    let mut writes: Vec<_> = audits.iter().flat_map(Audit::all_writes).collect();
    writes.retain(|write| write.resource == "namespaces");
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn deselection_and_deletion_take_the_namespace_with_the_hubs_copies() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "cedar"]).landed();
    let namespace = t.federated_namespace();
    let (uid, cedar) = (namespace.copy_at(&t.cedar).uid(), t.cedar.audit());

    namespace.move_to(&["ash", "birch"]).propagated();

    assert!(!namespace.copy_at(&t.cedar).exists() && !prices.copy_at(&t.cedar).exists());
    let deletions = cedar.deletions();
    let delete = deletions
        .iter()
        .find(|it| it.resource == "namespaces")
        .unwrap();
    assert_eq!(delete.delete_options["preconditions"]["uid"], uid);
    prices.wait(|it| entry(it, "cedar").is_null());
    assert!(prices.copy_at(&t.ash).exists());

    namespace.delete();
    namespace.copy_at(&t.birch).finalize_namespace();
    namespace.wait_code("ash", "WaitingForRemoval");
    prices.delete().disappears();
    namespace.copy_at(&t.ash).finalize_namespace();
    namespace.disappears();
}

#[test]
fn a_missing_federated_namespace_deletes_nothing() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let (copy, audit) = (prices.copy_at(&t.ash), t.ash.audit());
    let namespace = t.federated_namespace();

    namespace
        .annotate(ORPHAN_ANNOTATION, "true")
        .delete()
        .disappears();
    prices.wait_reason("NamespaceNotFederated");
    prices.reprice("4").wait_reason("NamespaceNotFederated");
    t.barrier();

    assert!(!is_labelled(&namespace.copy_at(&t.ash).get()));
    assert!(audit.writes_to("configmaps", "prices").is_empty());
    t.hub.federate_namespace(&t.ns).propagated();
    copy.wait_for(PRICE, "4");
    assert!(audit.deletions().is_empty());
}

#[test]
fn the_hubs_own_namespace_is_merged_into_and_never_deleted() {
    let t = exclusive();
    t.config()
        .patch("spec: {syncController: {adoptResources: Disabled}}");
    t.hub.system().join("home", &t.hub);
    let hub = t.hub.create_namespace(&format!("{}-own", t.ns));
    let own = hub.object("Namespace", &hub.ns);
    own.label("pod-security.kubernetes.io/enforce", "baseline");
    let assert_intact = |labelled| {
        let own = own.get();
        assert_eq!(is_labelled(&own), labelled);
        assert_eq!(own["status"]["phase"], "Active");
        assert_eq!(
            own["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
            "baseline"
        );
    };

    let namespace = federated_namespace(&hub, &hub.ns, &["home"]).landed();
    let prices = price_list(&hub, "prices", &["home"]);
    prices.wait_code("home", "");
    assert_intact(true);
    assert_eq!(own.get()["metadata"]["labels"]["team"], "fruit");

    namespace.move_to(&[]).propagated();
    prices.copy_at(&hub).disappears();
    assert_intact(false);

    namespace.patch("spec: {drift: Overwrite}");
    namespace.move_to(&["home"]).propagated();
    assert_intact(true);
    namespace.delete().disappears();
    assert_intact(false);
}
