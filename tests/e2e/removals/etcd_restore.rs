//! A restore of the hub's etcd keeps every UID, and takes specs, statuses and pauses back in time.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fedhub_api::keys::PAUSED_ANNOTATION;

use crate::harness::*;
use crate::scheduling::kit::{Scheduled, assert_has, config_map};
use crate::stock::{Federated, PRICE, assert_says, price_list};

fn revision(cluster: &Kube) -> u64 {
    let answer = cluster.etcd("put", json!({ "key": BASE64_STANDARD.encode("/filler") }));
    answer["header"]["revision"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn members_stay_as_they_are_until_someone_approves() {
    let (ash, birch) = (fresh_cluster(), fresh_cluster());
    let hub = cluster_with_own_etcd();
    hub.fedhub(&["install"]).success();
    let system = hub.system();
    system.speed_up_probes();
    system.join("ash", &ash).label("tier", "gold");
    let birch_cluster = system.join("birch", &birch);
    let process = Hub::start(&hub, &["--leader-elect=false"]);
    let members = [("ash", &ash), ("birch", &birch)];
    let gold = "placement: {clusterSelector: {matchLabels: {tier: gold}}}";

    // The first restore meets a running hub, and the second raises the revision.
    for (round, bumps) in [("plain", false), ("bumped", true)] {
        birch_cluster.label("tier", Value::Null);
        let everywhere = hub.federate_namespace(round).landed().kube;
        let widened = price_list(&everywhere, "widened", &["ash"]).landed();
        let edited = price_list(&everywhere, "edited", &["ash"]).landed();
        let name = format!("{round}-gold");
        let namespace = hub.create_namespace(&name).apply(json!({
            "kind": "FederatedNamespace",
            "metadata": { "name": name },
            "spec": gold.into_value(),
        }));
        namespace.propagated();
        let selected = config_map(&namespace.kube, "selected", gold).landed();
        hub.sandbox.snapshot_etcd().unwrap();

        widened.move_to(&["ash", "birch"]).propagated();
        edited.reprice("4").propagated();
        birch_cluster.label("tier", "gold");
        selected.wait(|it| entry(it, "birch")["fingerprint"].is_string());
        let newer = price_list(&everywhere, "newer", &["birch"]).landed();
        let config = system.object("KubeFedConfig", "kubefed");
        config.annotate(PAUSED_ANNOTATION, "true");
        let audits = [&ash, &birch].map(|it| it.within(round).audit());
        let gold_audit = birch.within(&name).audit();

        let last = revision(&hub);
        if bumps {
            process.kill();
        }
        hub.stop();
        block_on(hub.sandbox.restore_etcd()).unwrap();
        while bumps && revision(&hub) <= last {}
        hub.resume();
        if bumps {
            process.restart(&["--leader-elect=false"]);
        }

        assert_says(&edited.wait_code("ash", "UpdateHeld"), "fedhub approve ash");
        for object in [&widened, &selected, &namespace] {
            assert_says(&object.wait_code("birch", "RemovalHeld"), "restore");
        }
        hub.barrier_through(round, &members);
        audits.iter().for_each(Audit::assert_quiet);
        gold_audit.assert_quiet();
        let preview = hub.fedhub(&["diff", "--live"]).stdout;
        for name in ["edited", "widened", "selected"] {
            assert_has(&preview, name);
        }

        // Another edit does not get the forgotten one overwritten either.
        edited.reprice("5").wait_code("ash", "UpdateHeld");
        edited.reprice("6").wait_code("ash", "UpdateHeld");
        assert_eq!(edited.copy_at(&ash).get()["data"]["apple"], "4");

        hub.fedhub(&["approve", "ash"]).success();
        edited.copy_at(&ash).wait_for(PRICE, "6");
        hub.fedhub(&["approve", "birch"]).success();
        widened.copy_at(&birch).disappears();
        selected.copy_at(&birch).disappears();
        namespace.copy_at(&birch).finalize_namespace();
        assert!(newer.copy_at(&birch).exists());
        // The next round's label must not bring this round's objects back.
        namespace
            .edit("placement: {clusters: [{name: ash}]}")
            .propagated();
    }
}
