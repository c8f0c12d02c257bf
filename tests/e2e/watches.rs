//! The hub's client against a real API server's limits.

use fedhub_client::{WatchEvent, WatchRequest};
use fedhub_sandbox::Login;
use futures::{StreamExt, future, stream};

use crate::harness::*;

/// Each enabled type takes two watches on the hub, and each workload with pending Pods one in a member.
#[test]
fn more_watches_work_than_one_connection_may_carry() {
    const WATCHES: usize = 260;
    let t = shared();
    let client = block_on(fleet_client(t.ash.hub_kubeconfig(Login::Token)));
    let request = WatchRequest {
        path: format!("/api/v1/namespaces/{}/configmaps", t.ns),
        ..WatchRequest::default()
    };
    let mut events = stream::select_all((0..WATCHES).map(|_| client.watch(request.clone())));
    let mut each_has = |is_wanted: fn(&WatchEvent) -> bool| {
        let wanted = events.by_ref().filter(|it| future::ready(is_wanted(it)));
        let all = wanted.take(WATCHES).count();
        block_on(async { tokio::time::timeout(DEADLINE, all).await }).unwrap();
    };
    each_has(|event| matches!(event, WatchEvent::Synced));
    t.ash.apply("{kind: ConfigMap, metadata: {name: news}}");
    each_has(|event| matches!(event, WatchEvent::Changed(_)));
}
