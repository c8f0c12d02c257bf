//! `fedhub run` as a process: its endpoints, logs, flags and end.

use std::net::TcpListener;

use fedhub_sandbox::{Login, Signal};

use crate::harness::*;

#[test]
fn the_hub_is_alive_at_once_ready_after_install_and_ends_cleanly() {
    let cluster = fresh_cluster();
    let hub = Hub::spawn(&cluster, &[]);

    assert_eq!(hub.http_get("/healthz").0, 200);
    let (status, _) = eventually(
        "advice to install",
        || hub.http_get("/readyz"),
        |(_, body)| body.contains("fedhub install"),
    );
    assert_eq!(status, 503);
    assert_eq!(hub.http_get("/debug/pprof").0, 404);

    cluster.fedhub(&["install"]).success();
    hub.wait_ready();

    assert_eq!(hub.terminate().code(), Some(0));
    for line in hub.log().lines() {
        let line: Value = serde_json::from_str(line).expect(line);
        let keys = ["timestamp", "level", "message"];
        assert!(keys.iter().all(|key| line[key].is_string()), "{line}");
    }
    runs_from_the_environment_with_text_logs(&cluster);
}

fn runs_from_the_environment_with_text_logs(cluster: &Kube) {
    let mut kubeconfig = cluster.hub_kubeconfig(Login::Token);
    let context = std::mem::replace(&mut kubeconfig["current-context"], "nowhere".into());
    let file = scratch_file(kubeconfig);
    let command = |listen: &str, more: &[&str]| {
        let mut command = fedhub();
        command.env("KUBECONFIG", &file).env_remove("RUST_LOG");
        command.args(["run", "--listen", listen]).args(more);
        command
    };
    let chosen = ["--context", context.as_str().unwrap()];

    let refusal = run(command("127.0.0.1:0", &[]), "").failure();
    assert!(refusal.contains("nowhere"), "{refusal}");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let refusal = run(
        command(&taken.local_addr().unwrap().to_string(), &chosen),
        "",
    )
    .failure();
    assert!(refusal.contains("--listen"), "{refusal}");

    let hub = sandbox()
        .spawn(&unique("fedhub"), &mut command("127.0.0.1:0", &chosen))
        .unwrap();
    let is_ready = |log: &String| log.lines().any(|line| line.ends_with(": ready"));
    let log = eventually("the hub to be ready", || hub.log(), is_ready);
    assert!(log.contains(" INFO ") && !log.contains('\u{1b}'), "{log}");
    assert!(log.lines().all(|line| !line.starts_with('{')), "{log}");
    hub.signal(Signal::Terminate).unwrap();
    assert_eq!(
        eventually_some("the hub to end", || hub.exit_status()).code(),
        Some(0)
    );
}
