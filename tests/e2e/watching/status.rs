use super::*;

#[test]
fn problems_come_first_with_their_causes_also_for_a_tenant() {
    let t = shared();
    let kiosk = kiosk(&t);
    make_available(&kiosk.copy_at(&t.ash), 2);
    make_available(&kiosk.copy_at(&t.birch), 1);
    let prices = price_list(&t.hub, "prices", &["cedar"]);
    prices
        .label("stall", &*t.ns)
        .wait_condition("Ready", "True");
    stalled(&t);
    kiosk.wait_for("/status/readyReplicas", 3);

    let shown = run(command(&t, &tenant(&t), "status"), "");
    assert_shows(&shown.stderr, "warning: left out (Forbidden): ");
    assert_shows(&shown.stderr, "FederatedSecret");
    let table = shown.success();
    assert_shows(
        &table,
        "RESOURCE STATE CLUSTERS ash birch cedar
federatedconfigmap/wrong Stalled 1/2 Healthy ApplyOverridesFailed -
federateddeployment/kiosk Progressing 1/2 Healthy 2/2 Progressing 1/2 -
federatedconfigmap/prices Ready 1/1 - - Healthy

federatedconfigmap/wrong: 1 of 2 clusters ready
birch: ApplyOverridesFailed: ",
    );
    assert_shows(&table, "birch: Progressing: 1 of 2 replicas available");

    let report = parsed(ask(&t, &format!("status -A -l stall={} -o json", t.ns)));
    let copy = json!({
        "name": "cedar", "health": "Healthy", "code": null, "message": null,
        "replicas": null, "readyReplicas": null,
    });
    let resource = json!({
        "apiVersion": "types.kubefed.io/v1beta1", "kind": "FederatedConfigMap",
        "namespace": t.ns, "name": "prices", "uid": prices.uid(),
        "generation": 1, "observedGeneration": 1,
        "state": "Ready", "reason": "Healthy", "message": "1 of 1 cluster ready",
        "clusters": [copy], "notices": [],
    });
    assert_eq!(
        report,
        json!({"resources": [resource], "skipped": [], "connectionError": null, "noHub": null})
    );
}

#[test]
fn mistakes_are_named() {
    let t = shared();
    for (words, cause) in [
        ("status pods", "\"pods\" is not a federated type"),
        ("status hello", "such as application/hello"),
        ("rollout undo hello", "such as application/hello"),
        ("rollout undo hello", "Usage: fedhub rollout undo"),
        ("get applications", "`fedhub status`"),
        ("status deploy/nope", "there is no FederatedDeployment nope"),
        ("status -l a==b==c", "check the selector"),
        ("wait deploy", "add a name"),
        ("wait deploy/nope", "there is no FederatedDeployment nope"),
        ("explain fcm/nope", "there is no FederatedConfigMap nope"),
        ("explain fcm/a?b", "cannot be named"),
        (
            "get pods --cluster oak",
            "there is no cluster named \"oak\"",
        ),
    ] {
        assert_shows(&ask(&t, words).failure(), cause);
    }
}

#[test]
fn a_watch_owns_up_to_a_lost_connection_and_catches_up() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]);
    prices.wait_condition("Ready", "True");
    let (route, mended) = breaking_route(&t);
    let watch = Running::start(command(&t, &route.kubeconfig(), "status cm --watch"));
    watch.says("CONNECTION LOST");
    watch.says("prices Unknown ? ?");

    prices.move_to(&["ash", "birch"]);
    mended.store(true, Ordering::SeqCst);
    watch.says("prices Ready 2/2");
    prices.delete();
    assert!(!watch.says("No federated objects").contains('\x1b'));
}
