use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::mock::{Mock, reply};
use super::{BRIEF, kubeconfig, resolve, soon};
use crate::client::Limits;
use crate::{ApiError, Client, PluginRule, PluginRuleError};

/// A kubeconfig that runs `line`, whose leading `NAME=value` words become its `env`.
fn running(line: &str) -> String {
    let words = shlex::split(line).unwrap();
    let (variables, command) =
        words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
    let variables = variables.iter().filter_map(|word| word.split_once('='));
    let env: Vec<Value> = variables
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "command": command[0], "args": command[1..], "env": env,
    });
    kubeconfig(json!({"server": "ash.test"}), json!({"exec": exec}))
}

#[test]
fn a_rule_permits_only_its_whole_command_line() {
    let rules = [
        "aws get-token --name {cluster}",
        "PROFILE={p} cloud --role=arn:{account}:role/hub",
    ];
    for (line, permitted) in [
        ("aws get-token --name prod_eu-1.a", true),
        ("aws get-token --name", false),
        ("aws get-token --name prod --debug", false),
        ("aws other --name prod", false),
        ("./aws get-token --name prod", false),
        ("aws get-token --name --debug", false),
        ("aws get-token --name ''", false),
        ("aws get-token --name ..", false),
        ("aws get-token --name a/b", false),
        ("aws get-token --name file:name", false),
        ("aws get-token --name @name", false),
        ("aws get-token --name 'a b'", false),
        ("PROFILE=a aws get-token --name prod", false),
        ("PROFILE=a cloud --role=arn:123:role/hub", true),
        ("PROFILE=a cloud --role=arn:123:role/admin", false),
        ("PROFILE=/a cloud --role=arn:123:role/hub", false),
        ("PROFILE=a PATH=b cloud --role=arn:123:role/hub", false),
        ("cloud --role=arn:123:role/hub", false),
    ] {
        assert_eq!(
            resolve(json!({}), "kubeconfig", running(line), &rules).is_ok(),
            permitted,
            "{line}"
        );
    }
}

#[test]
fn a_plugin_gets_its_clusters_extension_only_if_a_rule_names_every_field() {
    let (plain, named) = ("read", "config.name=fleet-{name} read");
    // Whether the plugin is given the extension, or `None` if the kubeconfig is refused.
    for (rule, config, expected) in [
        (plain, json!({"name": "fleet-ash"}), Some(false)),
        (named, json!({"name": "fleet-ash"}), Some(true)),
        (named, json!({"name": "ash"}), None),
        (named, json!({"name": "fleet-ash", "key": "token"}), None),
        (named, json!({"name": ["fleet-ash"]}), None),
        (named, Value::Null, None),
    ] {
        let cluster = json!({
            "server": "https://ash.test",
            "extensions": [{"name": crate::EXEC_EXTENSION, "extension": config}],
        });
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "read"});
        let content = kubeconfig(cluster, json!({"exec": exec}));
        let access = resolve(json!({}), "kubeconfig", &content, &[rule]).ok();
        let is_given = access.map(|it| it.plugin_config.as_ref() == Some(&config));
        assert_eq!(is_given, expected, "{rule}: {config}");
    }
}

#[test]
fn malformed_rules_are_refused() {
    let placeholder = |word: &str| PluginRuleError::Placeholder(word.into());
    for (rule, expected) in [
        ("", PluginRuleError::Program),
        ("A=b", PluginRuleError::Program),
        ("{program} x", PluginRuleError::Program),
        ("aws 'x", PluginRuleError::Quoting),
        ("aws {x", placeholder("{x")),
        ("aws }x{", placeholder("}x{")),
        ("aws {a}{b}", placeholder("{a}{b}")),
    ] {
        assert_eq!(rule.parse::<PluginRule>().unwrap_err(), expected);
    }
}

/// A client whose plugin runs `script`, with `$RUN` counting its runs.
fn client(server: &Mock, script: &str, limits: Limits) -> (Client, TempDir) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("plugin");
    let counting = r#"echo >> "$0.runs"; RUN=$(($(wc -l < "$0.runs")))"#;
    std::fs::write(&file, format!("{counting}\n{script}")).unwrap();
    let line = format!("STEM=run sh {}", file.display());
    let access = resolve(server.spec(), "kubeconfig", running(&line), &[&line]).unwrap();
    (
        Client::with_limits(&crate::Network::Real, &access, limits).unwrap(),
        folder,
    )
}

fn printing(expiry: &str) -> String {
    format!(r#"printf '{{"status":{{"token":"%s","expirationTimestamp":{expiry}}}}}' "$STEM$RUN""#)
}

fn tokens(server: &Mock) -> Vec<String> {
    let seen = server.seen();
    seen.iter()
        .map(|seen| {
            seen.headers["authorization"]
                .to_str()
                .unwrap()
                .replace("Bearer ", "")
        })
        .collect()
}

#[tokio::test]
async fn a_token_is_shared_until_it_is_rejected() {
    for expiry in ["null", r#""2999-01-01T00:00:00Z""#] {
        let server = Mock::start(|seen| reply(if seen.index == 2 { 401 } else { 200 }, "")).await;
        let (client, _folder) = client(&server, &printing(expiry), Limits::MEMBER);
        tokio::try_join!(client.get("/x"), client.get("/x")).unwrap();
        client.get("/x").await.unwrap_err();
        client.get("/x").await.unwrap();
        assert_eq!(tokens(&server), ["run1", "run1", "run1", "run2"]);
    }
}

#[tokio::test]
async fn an_expired_token_is_replaced() {
    let server = Mock::start(|_| reply(200, "")).await;
    let (client, _folder) = client(
        &server,
        &printing(r#""2001-01-01T00:00:00Z""#),
        Limits::MEMBER,
    );
    for _ in 0..2 {
        client.get("/x").await.unwrap();
    }
    assert_eq!(tokens(&server), ["run1", "run2"]);
}

#[tokio::test]
async fn a_run_outlives_the_call_that_gave_up_on_it() {
    let server = Mock::start(|_| reply(200, "")).await;
    let script = format!(
        "until [ -e \"$0.go\" ]; do sleep 0.01; done\n{}",
        printing("null")
    );
    let (client, folder) = client(&server, &script, Limits::MEMBER);
    tokio::time::timeout(BRIEF, client.get("/x"))
        .await
        .unwrap_err();
    std::fs::write(folder.path().join("plugin.go"), "").unwrap();
    soon(client.get("/x")).await.unwrap();
    assert_eq!(tokens(&server), ["run1"]);
}

#[tokio::test]
async fn a_failing_plugin_is_reported_without_its_output() {
    let server = Mock::start(|_| reply(200, "")).await;
    let ample = Duration::from_secs(20);
    for (script, plugin, expected) in [
        (
            "echo hunter2; echo hunter2 >&2; exit 3",
            ample,
            "failed (exit status: 3)",
        ),
        (
            "echo '\"hunter2\"'",
            ample,
            "did not print an ExecCredential",
        ),
        ("exec sleep 60", BRIEF, "did not finish within"),
    ] {
        let (client, _folder) = client(
            &server,
            script,
            Limits {
                plugin,
                ..Limits::MEMBER
            },
        );
        let Err(ApiError::Plugin(text)) = soon(client.get("/x")).await else {
            panic!("{script} did not fail as a plugin");
        };
        assert!(
            text.contains(expected) && !text.contains("hunter2"),
            "{text}"
        );
    }
    assert!(server.seen().is_empty());
}
