use super::*;

#[test]
fn it_shows_progress_across_a_broken_watch_until_ready() {
    let t = shared();
    let kiosk = kiosk(&t);
    let (route, mended) = breaking_route(&t);
    let mut wait = Running::start(command(&t, &route.kubeconfig(), "wait deployment/kiosk"));
    wait.says("CONNECTION LOST");
    make_available(&kiosk.copy_at(&t.ash), 2);
    make_available(&kiosk.copy_at(&t.birch), 1);
    mended.store(true, Ordering::SeqCst);
    wait.says("birch: Progressing: 1 of 2 replicas available\n");
    wait.says("ash: Healthy: 2/2 ready\n");

    make_available(&kiosk.copy_at(&t.birch), 2);
    assert_eq!(wait.exit_code(), Some(0));
    let text = wait.says("federateddeployment/kiosk: Ready, 2/2 clusters ready\n");
    assert_eq!(text.matches("ash: Healthy").count(), 1, "{text}");
}

#[test]
fn a_tenant_hears_of_a_stall_and_of_a_deletion() {
    let t = shared();
    let (kiosk, tenant) = (kiosk(&t), tenant(&t));
    stalled(&t);
    let refusal = run(command(&t, &tenant, "wait cm/wrong"), "").failure();
    assert_shows(&refusal, "wrong is stalled: 1 of 2 clusters ready; birch: ");
    let refusal = run(command(&t, &tenant, "wait secret/any"), "").failure();
    assert_shows(&refusal, "Forbidden");

    let mut wait = Running::start(command(&t, &tenant, "wait deploy/kiosk"));
    wait.says("kiosk: Progressing");
    kiosk.delete();
    assert_eq!(wait.exit_code(), Some(1));
    wait.says("deleted; apply it again");
}

#[test]
fn several_objects_have_to_be_ready_together() {
    let t = shared();
    let (kiosk, prices) = (kiosk(&t), price_list(&t.hub, "prices", &["ash"]));
    prices.patch("metadata: {labels: {team: fruit}}");
    let text = ask(&t, "wait -l team=fruit").success();
    assert!(
        text.contains("prices: Ready") && !text.contains("kiosk"),
        "{text}"
    );
    ask(&t, "wait cm/prices --for=condition=Ready --timeout=0").success();
    assert_shows(&ask(&t, "wait cm/prices --for=delete").stderr, "'delete'");
    for (words, refusal) in [
        ("wait -l team=bread", "no such object to wait for"),
        (
            "wait cm prices absent",
            "there is no FederatedConfigMap absent",
        ),
        (
            "wait cm/prices deploy/kiosk --timeout 3s",
            "kiosk is not ready",
        ),
        ("wait deploy/kiosk --timeout=0", "kiosk is not ready"),
    ] {
        assert_shows(&ask(&t, words).failure(), refusal);
    }

    let tenant = tenant(&t);
    let refusal = run(command(&t, &tenant, "wait cm/prices secret/any"), "").failure();
    assert_shows(&refusal, "you may not list federatedsecrets");
    let by_type = run(command(&t, &tenant, "wait deploy --all --timeout=0"), "");
    assert_shows(&by_type.failure(), "since you may not list applications");
    let mut wait = Running::start(command(&t, &tenant, "wait --all"));
    wait.says("not waited for, since you may not list them: ");
    wait.says("federatedconfigmap/prices: Ready");
    make_available(&kiosk.copy_at(&t.ash), 2);
    wait.says("federateddeployment/kiosk: ash: Healthy");
    make_available(&kiosk.copy_at(&t.birch), 2);
    assert_eq!(wait.exit_code(), Some(0));
    wait.says("federateddeployment/kiosk: Ready");

    stalled(&t);
    assert_shows(&ask(&t, "wait --all").failure(), "wrong is stalled");
}
