//! An object that is deleted while its finalizer is being stored leaves no copy.

use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::harness::*;
use crate::stock::{Federated, price_list};

#[test]
fn objects_that_are_deleted_as_soon_as_they_are_created_leave_no_copy() {
    let t = shared();
    thread::scope(|scope| {
        for writer in 0..4 {
            let hub = &t.hub;
            scope.spawn(move || {
                for round in 0..38 {
                    let name = format!("brief-{writer}-{round}");
                    let object = price_list(hub, &name, &["ash", "birch"]);
                    // The delay is the input: it spreads the deletions over the race.
                    thread::sleep(Duration::from_millis(round % 20));
                    object.delete();
                }
            });
        }
    });

    let objects = || t.hub.list("FederatedConfigMap");
    eventually("the objects to go", objects, Vec::is_empty);
    t.barrier();
    for member in [&t.ash, &t.birch] {
        eventually(
            "the copies to go",
            || member.list("ConfigMap"),
            Vec::is_empty,
        );
    }
}

/// Deleting the key in etcd is what an API server does when it loses that race.
#[test]
fn an_object_that_goes_with_its_finalizer_in_place_takes_its_copies() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let key = format!("/hub/types.kubefed.io/federatedconfigmaps/{}/prices", t.ns);

    t.hub
        .etcd("deleterange", json!({ "key": BASE64_STANDARD.encode(key) }));

    prices.disappears();
    for member in [&t.ash, &t.birch] {
        prices.copy_at(member).disappears();
    }
    price_list(&t.hub, "prices", &["ash"])
        .landed()
        .copy_at(&t.ash)
        .appears();
}
