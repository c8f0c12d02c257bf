//! What the verbs and the dashboard say of a status that no hub keeps true.

use super::*;
use crate::dashboard::Dashboard;

#[track_caller]
fn assert_no_hub(t: &Test, dashboard: &Dashboard, sign: &str) {
    let table = ask(t, "status cm").success();
    assert_shows(&table, "WARNING: no hub is running: ");
    assert_shows(&table, sign);
    assert_shows(&table, "federatedconfigmap/prices Unknown ? ?\n");
    let report = parsed(ask(t, "status cm -o json"));
    assert_shows(report["noHub"].as_str().unwrap(), sign);
    assert_eq!(report["resources"][0]["clusters"][0]["health"], "Unknown");
    assert_shows(&ask(t, "wait cm/prices --timeout 2s").failure(), sign);

    let says_so = |it: &Value| it["noHub"].as_str().is_some_and(|it| it.contains(sign));
    let overview = dashboard.wait("/overview", &dashboard.token, says_so);
    assert_eq!(overview["resources"]["Ready"], 0);
    assert_eq!(overview["readyClusters"], 0);
}

#[test]
fn nothing_is_ready_until_a_hub_runs_again() {
    let t = exclusive();
    price_list(&t.hub, "prices", &["ash"]).wait_condition("Ready", "True");
    let (tenant, dashboard) = (tenant(&t), Dashboard::start(&t.hub, &[]));
    let lease = t.hub.system().object("Lease", "fedhub");

    t.process.terminate();
    assert_no_hub(&t, &dashboard, "has been released");
    assert_shows(&t.hub.fedhub(&["clusters"]).stderr, "no hub is running");
    assert_shows(
        &ask(&t, "explain cm/prices").success(),
        "prices: Unknown, no hub is running",
    );
    let explained = parsed(ask(&t, "explain cm/prices -o json"));
    assert_eq!(explained["clusters"][0]["reported"]["health"], "Unknown");
    // A tenant cannot tell, and gets what the hub last wrote.
    assert_shows(
        &run(command(&t, &tenant, "status cm"), "").success(),
        "prices Ready 1/1",
    );
    run(command(&t, &tenant, "wait cm/prices"), "").success();

    let probed =
        "conditions: [{type: Ready, status: 'True', lastProbeTime: '2020-01-01T00:00:00Z'}]";
    for member in t.members() {
        t.cluster(member.name()).patch_status(probed);
    }
    lease.patch("spec: {holderIdentity: gone, renewTime: '2020-01-01T00:00:00.000000Z'}");
    assert_no_hub(
        &t,
        &dashboard,
        "has not been renewed since 2020-01-01T00:00:00Z",
    );
    lease.delete();
    assert_no_hub(&t, &dashboard, "no member has been probed since 2020");

    let mut wait = Running::start(command(
        &t,
        &t.hub.hub_kubeconfig(Login::Token),
        "wait cm/prices",
    ));
    wait.says("no hub is running");
    t.process.restart(&["--leader-elect=false"]);
    assert_eq!(wait.exit_code(), Some(0));
    let has_recovered = |it: &Value| it["noHub"].is_null() && it["resources"]["Ready"] != 0;
    dashboard.wait("/overview", &dashboard.token, has_recovered);
}

#[test]
fn nothing_is_ready_without_the_system_namespace() {
    let t = shared();
    price_list(&t.hub, "prices", &["ash"]).wait_condition("Ready", "True");
    let flag = "--kubefed-namespace=gone";
    let sign = "no hub is running: there is no KubeFedConfig gone/kubefed";
    let table = ask(&t, &format!("status cm {flag}")).success();
    assert_shows(&table, sign);
    assert_shows(&table, "prices Unknown ? ?\n");
    let refusal = ask(&t, &format!("wait cm/prices --timeout 2s {flag}")).failure();
    assert_shows(&refusal, sign);
    let dashboard = Dashboard::start(&t.hub, &[flag]);
    let status = dashboard.wait("/status", &dashboard.token, |_| true);
    assert_eq!(status["noHub"], sign);
}
