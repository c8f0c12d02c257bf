//! A Namespace or a CRD is deleted only if the hub made it and all that is in it.

use fedhub_api::keys::DELETE_CONTENTS_ANNOTATION;

use super::{local_claim, release_event, wait_released};
use crate::harness::*;
use crate::scheduling::kit::{Scheduled, assert_has, deployment, say};
use crate::stock::{CRD, Federated, assert_says, federate, price_list, reroute};

const OWN_SECRET: &str = "{kind: Secret, metadata: {name: own}, stringData: {key: value}}";

#[test]
fn a_namespace_that_the_member_had_first_stays_with_or_without_contents() {
    let t = shared();
    let name = format!("{}-first", t.ns);
    let secret = t.ash.create_namespace(&name).create(OWN_SECRET);
    t.birch.create_namespace(&name);
    let namespace = t.hub.federate_namespace(&name).landed();

    namespace.delete().disappears();

    for member in [&t.ash, &t.birch] {
        wait_released(&member.object("Namespace", &name));
    }
    assert!(secret.exists());
    assert!(!t.cedar.object("Namespace", &name).exists());
    let event = release_event(&t.hub, &namespace);
    assert_has(&event, "nothing shows that the hub created it");
}

#[test]
fn the_hubs_own_namespace_stays_for_anothers_object_or_any_claim() {
    let t = shared();
    let namespace = t.federated_namespace();
    t.ash.create(OWN_SECRET);
    let prices = price_list(&t.hub, "prices", &["ash", "birch", "cedar"]).landed();
    let uid = prices.copy_at(&t.birch).uid();
    let owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "prices", "uid": uid });
    local_claim(&t.birch, "data", json!([owner]));

    let status = namespace.move_to(&["cedar"]).propagated();

    for (index, (member, why)) in [
        (&t.ash, "it holds secrets/own"),
        (&t.birch, "it holds persistentvolumeclaims/data"),
    ]
    .into_iter()
    .enumerate()
    {
        wait_released(&namespace.copy_at(member));
        assert_eq!(status["status"]["released"][index]["name"], member.name());
        assert_says(&status["status"]["released"][index], why);
    }
    assert_has(&release_event(&t.hub, &namespace), "it holds");
}

#[test]
fn a_namespace_goes_with_the_hubs_copies_and_what_they_own() {
    let t = shared();
    let kiosk = deployment(&t.hub, "kiosk", "placement: {clusters: [{name: cedar}]}");
    let service = json!({ "spec": { "selector": { "app": "kiosk" }, "ports": [{ "port": 80 }] } });
    federate(&t.hub, "FederatedService", "kiosk", &["cedar"], service).propagated();
    kiosk.ready();
    t.cedar.object("Endpoints", "kiosk").appears();

    t.federated_namespace().delete();

    t.cedar.object("Namespace", &t.ns).disappears();
}

#[test]
fn the_annotation_deletes_a_namespace_with_all_that_is_in_it() {
    let t = shared();
    let name = format!("{}-first", t.ns);
    let secret = t.cedar.create_namespace(&name).create(OWN_SECRET);
    let namespace = t.hub.federate_namespace(&name).landed();

    namespace.annotate(DELETE_CONTENTS_ANNOTATION, "true");
    namespace.move_to(&["ash", "birch"]).propagated();

    assert!(!t.cedar.object("Namespace", &name).exists());
    assert!(!secret.exists());
}

#[test]
fn a_namespace_stays_if_the_member_will_not_say_what_is_in_it() {
    let t = exclusive();
    let proxy = reroute(&t, &t.ash);
    proxy.intercept(|_, path| path.contains("/leases?").then_some(Fault::Status(403)));
    let namespace = t.federated_namespace();

    let status = namespace.move_to(&["birch", "cedar"]).propagated();

    wait_released(&namespace.copy_at(&t.ash));
    assert_says(&status["status"]["released"][0], "cannot tell");
}

#[test]
fn a_crd_stays_where_the_member_has_objects_of_its_kind() {
    let t = exclusive();
    say(&t, "enable customresourcedefinitions");
    let spec = "
        spec:
          group: example.test
          scope: Namespaced
          names: {kind: Cog, plural: cogs}
          versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}";
    let (kind, name) = ("FederatedCustomResourceDefinition", "cogs.example.test");
    let crd = federate(&t.hub, kind, name, &["ash", "birch"], spec.into_value());
    crd.ready();
    let cog = t.ash.create("{kind: Cog, metadata: {name: own}}");

    crd.delete().disappears();

    wait_released(&t.ash.object(CRD, name));
    assert!(cog.exists());
    assert!(!t.birch.object(CRD, name).exists());
    assert_has(&release_event(&t.hub, &crd), "it holds cogs/own");
}
