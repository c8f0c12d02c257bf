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
