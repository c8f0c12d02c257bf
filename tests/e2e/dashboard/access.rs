//! Signing in, and what RBAC then leaves to see.

use super::{Dashboard, each, token};
use crate::harness::*;

const JSON: (&str, &str) = ("content-type", "application/json");

/// The token of a new account that may list FederatedConfigMaps in one namespace, and its binding.
fn tenant(hub: &Kube) -> (String, Object) {
    hub.apply("{kind: ServiceAccount, metadata: {name: viewer}}");
    hub.apply(
        "kind: Role
metadata: {name: viewer}
rules:
- {apiGroups: [types.kubefed.io], resources: [federatedconfigmaps], verbs: [list]}
- {apiGroups: [types.kubefed.io], resources: [federatedsecrets], verbs: [get]}",
    );
    let binding = hub.apply(json!({
        "kind": "RoleBinding",
        "metadata": {"name": "viewer"},
        "roleRef": {"kind": "Role", "name": "viewer"},
        "subjects": [{"kind": "ServiceAccount", "name": "viewer", "namespace": hub.ns}],
    }));
    (token(hub, "viewer"), binding)
}

fn federate(hub: &Kube, kind: &str, name: &str, cluster: &str) -> Object {
    let object = hub.apply(json!({
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"placement": {"clusters": [{"name": cluster}]}, "template": {}},
    }));
    object.wait_condition("Ready", "True");
    object
}

#[test]
fn a_local_dashboard_answers_only_to_the_token_that_this_run_printed() {
    let t = shared();
    let dashboard = Dashboard::start(&t.hub, &["--log-level=trace"]);
    let other_run = Dashboard::start(&t.hub, &["--auth=none"]);
    let token = &dashboard.token;
    assert!(token.len() >= 32 && other_run.token.len() >= 32 && *token != other_run.token);
    let status =
        |path: &str, headers: &[(&str, &str)]| dashboard.send("GET", path, headers, "").status();

    let described = dashboard.wait("/openapi.json", token, |_| true);
    let routes = described["paths"].as_object().unwrap().keys();
    let routes = routes.filter(|route| !route.ends_with("openapi.json"));
    let paths = routes.map(|route| route.replace(['{', '}'], ""));
    let admin = t.hub.server.access().token(HUB_USER).unwrap();
    for path in paths.chain(["/".to_owned(), "/matrix".to_owned()]) {
        assert_eq!(status(&path, &[]), 401, "{path}");
        for wrong in ["", &token[1..], &other_run.token, admin] {
            let bearer = format!("Bearer {wrong}");
            assert_eq!(status(&path, &[("authorization", &bearer)]), 401, "{path}");
            assert_eq!(status(&format!("{path}?token={wrong}"), &[]), 401, "{path}");
        }
    }

    assert_eq!(dashboard.wait("/clusters", token, |_| true)["total"], 3);
    assert!(dashboard.events(token).take(2).eq(["status", "change"]));
    for path in ["/", "/api/v1/clusters", "/api/v1/changes"] {
        let answer = dashboard.send("GET", &format!("{path}?token={token}"), &[], "");
        assert_eq!(answer.status(), 200, "{path}");
        // A browser would send a cookie to every other port of the host.
        assert!(!answer.headers().contains_key("set-cookie"), "{path}");
    }
    assert_eq!(dashboard.process.log().matches(token).count(), 1);
}

#[test]
fn a_viewer_sees_counts_and_hears_of_only_what_they_may_list() {
    let t = shared();
    let dashboard = Dashboard::start(&t.hub, &["--auth=token", "--recheck-after=1s"]);
    let admin = t.hub.server.access().token(HUB_USER).unwrap();
    let (token, binding) = tenant(&t.hub);
    let mine = federate(&t.hub, "FederatedConfigMap", "mine", "ash");
    let hidden = federate(&t.hub, "FederatedSecret", "hidden", "birch");

    let page = dashboard.wait("/resources", &token, |it| {
        it["items"][0]["state"] == "Ready"
    });
    assert_eq!(each(&page["items"], "name"), ["mine"]);
    let overview = dashboard.wait("/overview", &token, |_| true);
    assert_eq!(overview["resources"]["Ready"], 1);
    let clusters = dashboard.wait("/clusters", &token, |_| true);
    let ash = json!({"name": "ash", "member": null, "copies": {"Healthy": 1}, "commands": []});
    assert_eq!(clusters["items"], json!([ash]));
    let filters = dashboard.wait("/filters", &token, |_| true);
    let own = json!({"kinds": ["FederatedConfigMap"], "namespaces": [t.ns], "clusterLabels": []});
    assert_eq!(filters, own);

    let path = format!("/resources/federatedconfigmaps/{}/mine", t.ns);
    let detail = dashboard.wait(&path, &token, |_| true);
    assert!(detail["choices"].is_null() && detail["events"].is_null());
    for path in [
        format!("/resources/federatedsecrets/{}/hidden", t.ns),
        format!("{path}/renderings/ash"),
        "/clusters/birch".to_owned(),
    ] {
        dashboard.wait(&path, admin, |_| true);
        let (status, _) = dashboard.get(&format!("/api/v1{path}"), &token);
        assert_eq!(status, 404, "{path}");
    }

    let mut events = dashboard.events(&token);
    assert!(events.by_ref().take(2).eq(["status", "change"]));
    hidden.label("edited", "yes");
    let edited = format!("/resources?namespace={}&q=edited=yes", t.ns);
    dashboard.wait(&edited, admin, |it| it["total"] == 1);
    // A change would come before the second heartbeat.
    assert!(events.by_ref().take(2).eq(["status", "status"]));
    mine.label("edited", "yes");
    assert!(events.any(|event| event == "change"));

    binding.delete();
    dashboard.wait("/resources", &token, |it| it["total"] == 0);
    t.hub.object("ServiceAccount", "viewer").delete();
    // The stream ends, and does not run into the client's time limit.
    events.for_each(drop);
    assert_eq!(dashboard.get("/api/v1/resources", &token).0, 401);
}

#[test]
fn a_token_comes_by_header_or_session_and_nothing_else_gets_in() {
    let t = shared();
    // With a client certificate, a token that was sent along would count for nothing.
    let kubeconfig = t.hub.hub_kubeconfig(fedhub_sandbox::Login::Certificate);
    let dashboard = Dashboard::start_as(&kubeconfig, &["--auth=token"]);
    let (token, _) = tenant(&t.hub);
    let status = |headers: &[_]| {
        dashboard
            .send("GET", "/api/v1/status", headers, "")
            .status()
    };
    assert_eq!(status(&[]), 401);
    for wrong in ["Bearer", "Bearer wrong", "Basic YTpi"] {
        assert_eq!(status(&[("authorization", wrong)]), 401, "{wrong}");
    }
    let proxied = [
        ("x-forwarded-access-token", &*token),
        ("host", "team.example"),
    ];
    assert_eq!(status(&proxied), 200);

    let body = json!({"token": token}).to_string();
    let form = [("content-type", "text/plain")];
    assert_eq!(
        dashboard.send("POST", "/session", &form, &body).status(),
        400
    );
    let origin = ("origin", "https://team.example");
    let answer = dashboard.send("POST", "/session", &[JSON, origin], &body);
    let cookie = answer.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("HttpOnly; SameSite=Strict; Secure") && !cookie.contains(&token));
    let session = [("cookie", cookie.split_once(';').unwrap().0)];
    assert_eq!(status(&session), 200);
    dashboard.send("DELETE", "/session", &session, "");
    assert_eq!(status(&session), 401);
    assert!(!dashboard.process.log().contains(&token));

    let mut through_proxy = fedhub();
    let proxy = Proxy::to(&t.hub);
    through_proxy.args([
        "dashboard",
        "--listen=127.0.0.1:0",
        "--auth=token",
        "--kubeconfig",
    ]);
    through_proxy.arg(scratch_file(proxy.kubeconfig()));
    let refusal = run(through_proxy, "").failure();
    assert!(refusal.contains("needs an https API server"), "{refusal}");
}
