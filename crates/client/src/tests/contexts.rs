//! The user's own kubeconfig, which is trusted.

use std::fs;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::mock::{Authority, CURRENT, Mock, Seen, reply};
use super::{BRIEF, base64, kubeconfig, resolve};
use crate::client::Limits;
use crate::{Access, ApiError, Client, Context, Kubeconfig, Network};

/// A server, and a folder with its `ca.crt` for kubeconfigs to lie in.
struct Home {
    server: Mock,
    folder: TempDir,
}

impl Home {
    async fn new() -> Self {
        let (server, folder) = (Mock::start(|_| reply(200, "")).await, TempDir::new());
        let folder = folder.unwrap();
        let home = Self { server, folder };
        home.write("ca.crt", home.server.authority.pem());
        home
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    fn context(&self, user: Value) -> Context {
        let cluster = json!({
            "server": format!("https://{}/k8s/", self.server.port.address),
            "certificate-authority": "ca.crt",
            "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "ash"}}],
        });
        let path = self.write("config", kubeconfig(cluster, user));
        let kubeconfig = Kubeconfig::read(path.as_ref()).unwrap();
        kubeconfig.context("ash").unwrap().unwrap()
    }

    fn access(&self, user: Value) -> Access {
        Access::trusted(&self.context(user)).unwrap()
    }

    /// A user whose plugin runs this script.
    fn running(&self, script: &str) -> Value {
        let args = [self.write("plugin", script)];
        json!({"exec": {"command": "sh", "args": args, "provideClusterInfo": true}})
    }

    async fn request(&self, client: &Client) -> Seen {
        client.get("/version").await.unwrap();
        self.server.seen().pop().unwrap()
    }

    async fn request_as(&self, access: &Access) -> Seen {
        self.request(&Client::for_hub(access).unwrap()).await
    }
}

fn wrapped(pem: &str) -> String {
    let encoded = BASE64_STANDARD.encode(pem);
    let lines = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy);
    lines.map(|line| format!("{line}\n")).collect()
}

#[tokio::test]
async fn each_kind_of_user_gives_its_header() {
    let home = Home::new().await;
    home.write("token", "t0ken\r\n");
    let gcloud = home.write(
        "gcloud",
        r#"echo '{"credential": {"access_token": "t0ken"}}'"#,
    );
    let gcp =
        json!({"cmd-path": "sh", "cmd-args": gcloud, "token-key": "{.credential.access_token}"});
    let bearer = Some("Bearer t0ken");
    for (user, expected) in [
        (json!({"token": "t0ken\n"}), bearer),
        (json!({"tokenFile": "token"}), bearer),
        (json!({"token": "t0ken", "tokenFile": "absent"}), bearer),
        (home.running("echo 'status: {token: t0ken}'"), bearer),
        (
            json!({"auth-provider": {"name": "oidc", "config": {"id-token": "t0ken"}}}),
            bearer,
        ),
        (
            json!({"auth-provider": {"name": "gcp", "config": gcp}}),
            bearer,
        ),
        (
            json!({"username": "me", "password": "pw"}),
            Some("Basic bWU6cHc="),
        ),
        (Value::Null, None),
    ] {
        let seen = home.request_as(&home.access(user.clone())).await;
        let header = seen.headers.get("authorization");
        assert_eq!(header.map(|it| it.to_str().unwrap()), expected, "{user}");
        assert_eq!(seen.line, "GET /k8s/version");
    }
}

#[tokio::test]
async fn a_version_1_certificate_in_wrapped_base64_works_for_users_and_members() {
    let home = Home::new().await;
    let (certificate, key) = Authority::new().issue("admin", CURRENT);
    let mut der = certificate.der().to_vec();
    let version = der.windows(5).position(|it| it == [0xa0, 3, 2, 1, 2]);
    der[version.unwrap() + 4] = 0;
    let body = BASE64_STANDARD.encode(&der);
    let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    home.write("both.pem", format!("{pem}{}", key.serialize_pem()));

    let inline = json!({"client-certificate-data": wrapped(&pem), "client-key-data": wrapped(&key.serialize_pem())});
    let in_files =
        home.context(json!({"client-certificate": "both.pem", "client-key": "both.pem"}));
    let flat = kubeconfig(
        in_files.flat_cluster().unwrap(),
        in_files.flat_user().unwrap(),
    );
    for access in [
        home.access(inline),
        Access::trusted(&in_files).unwrap(),
        resolve(json!({}), "kubeconfig", flat, &[]).unwrap(),
    ] {
        assert_eq!(home.request_as(&access).await.certificate.unwrap(), der);
    }
}

#[tokio::test]
async fn a_viewers_token_replaces_the_certificate_and_the_impersonation() {
    let home = Home::new().await;
    let (certificate, key) = Authority::new().issue("admin", CURRENT);
    let access = home.access(json!({
        "client-certificate-data": base64(&certificate.pem()), "client-key-data": base64(&key.serialize_pem()),
        "as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme/team": ["fruit"]},
    }));
    let impersonation = |seen: &Seen| {
        let headers = seen.headers.iter().filter_map(|(name, value)| {
            let name = name.as_str().strip_prefix("impersonate-")?;
            Some(format!("{name}={}", value.to_str().unwrap()))
        });
        let mut headers: Vec<_> = headers.collect();
        headers.sort();
        headers.join(" ")
    };
    let seen = home.request_as(&access).await;
    assert!(seen.certificate.is_some());
    assert_eq!(
        impersonation(&seen),
        "extra-acme%2fteam=fruit group=a group=b uid=7 user=ann"
    );

    let seen = home.request_as(&access.with_token("viewer").unwrap()).await;
    assert_eq!(seen.headers["authorization"], "Bearer viewer");
    assert_eq!(
        (impersonation(&seen), seen.certificate),
        (String::new(), None)
    );
}

#[tokio::test]
async fn only_the_users_own_plugin_may_give_a_certificate() {
    let home = Home::new().await;
    let (certificate, key) = Authority::new().issue("admin", CURRENT);
    let status =
        json!({"clientCertificateData": certificate.pem(), "clientKeyData": key.serialize_pem()});
    let printed = home.write("printed", json!({"status": status}).to_string());
    let user = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [printed]}});
    let seen = home.request_as(&home.access(user.clone())).await;
    assert_eq!(seen.certificate.unwrap(), certificate.der().to_vec());

    let (config, rule) = (kubeconfig(json!({}), user), format!("cat {printed}"));
    let member = resolve(home.server.spec(), "kubeconfig", config, &[&rule]).unwrap();
    let refusal = Client::for_member(&member).unwrap().get("/x").await;
    assert!(matches!(refusal, Err(ApiError::Plugin(_))), "{refusal:?}");
}

#[tokio::test]
async fn a_plugins_next_certificate_replaces_the_open_connections() {
    let home = Home::new().await;
    let user = home.running(r#"cat "$0.printed""#);
    let client = Client::for_hub(&home.access(user)).unwrap();
    for name in ["first", "second"] {
        let (certificate, key) = Authority::new().issue(name, CURRENT);
        let status = json!({
            "clientCertificateData": certificate.pem(),
            "clientKeyData": key.serialize_pem(),
            "expirationTimestamp": "2020-01-01T00:00:00Z",
        });
        home.write("plugin.printed", json!({"status": status}).to_string());
        let seen = home.request(&client).await;
        assert_eq!(seen.certificate.unwrap(), certificate.der().to_vec());
    }
}

#[tokio::test]
async fn the_users_plugin_is_told_of_its_cluster_and_outlasts_every_deadline() {
    let home = Home::new().await;
    let user = home.running(
        r#"echo "$KUBERNETES_EXEC_INFO" > "$0.info"
        until [ -e "$0.go" ]; do sleep 0.01; done; echo '{"status": {"token": "t"}}'"#,
    );
    let limits = Limits {
        call: BRIEF,
        plugin: BRIEF,
        ..Limits::HUB
    };
    let client = Client::with_limits(&Network::Real, &home.access(user), limits).unwrap();
    let waiting = tokio::time::timeout(BRIEF * 2, client.get("/x")).await;
    assert!(waiting.is_err(), "{waiting:?}");
    home.write("plugin.go", "");
    client.sign_in().await.unwrap();

    let info = fs::read(home.folder.path().join("plugin.info")).unwrap();
    let spec = serde_json::from_slice::<Value>(&info).unwrap()["spec"].take();
    assert_eq!(spec["interactive"], true);
    assert_eq!(spec["cluster"]["config"], json!({"audience": "ash"}));
}

#[tokio::test]
async fn a_refused_token_is_read_again_at_once() {
    let server = Mock::start(
        |seen| match seen.headers["authorization"] == "Bearer second" {
            true => reply(200, ""),
            false => reply(401, ""),
        },
    );
    let home = Home {
        server: server.await,
        folder: TempDir::new().unwrap(),
    };
    home.write("ca.crt", home.server.authority.pem());
    home.write("token", "first");
    let client = Client::for_hub(&home.access(json!({"tokenFile": "token"}))).unwrap();
    home.write("token", "second");
    client.get("/x").await.unwrap_err();
    client.get("/x").await.unwrap();
}

#[tokio::test]
async fn a_pod_follows_the_rotation_of_its_token_and_its_authority() {
    let home = Home::new().await;
    home.write("namespace", "shop");
    home.write("token", "first");
    home.write("ca.crt", Authority::new().pem());
    let port = home.server.port.address.port().to_string();
    let pod = Context::of_pod("127.0.0.1", &port, home.folder.path());
    assert_eq!(pod.namespace(), "shop");
    let client = Client::for_hub(&Access::trusted(&pod).unwrap()).unwrap();
    let refusal = client.get("/x").await;
    assert!(
        matches!(refusal, Err(ApiError::Certificate(_))),
        "{refusal:?}"
    );

    home.write("ca.crt", home.server.authority.pem());
    assert_eq!(
        home.request(&client).await.headers["authorization"],
        "Bearer first"
    );
    for (content, expected) in [("second", "Bearer second"), ("", "Bearer second")] {
        home.write("token", content);
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(60)).await;
        tokio::time::resume();
        assert_eq!(
            home.request(&client).await.headers["authorization"],
            expected
        );
    }
}
