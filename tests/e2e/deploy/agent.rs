//! The two ways to install an agent, and the hub's values for agents.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fedhub_api::keys::LEADER_LABEL;
use fedhub_sandbox::Login;

use super::{all_of, container, helm, helm_on, rendered, the};
use crate::harness::*;

const AGENT_CHART: &str = "deploy/helm/fedhub-agent";

/// Does what a kubelet would: runs the Deployment's arguments, with its Secret and its account.
fn run_as_deployed(system: &Kube) -> Agent {
    let deployment = system.object("Deployment", "fedhub-agent").get();
    let container = container(&deployment);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let source = &container["env"][0]["valueFrom"]["secretKeyRef"];
    assert_eq!(container["env"][0]["name"], "FEDHUB_INVITATION");
    let secret = system.object("Secret", &text(&source["name"])).get();
    let invitation = BASE64_STANDARD.decode(text(&secret["data"][text(&source["key"])]));

    let account = text(&deployment["spec"]["template"]["spec"]["serviceAccountName"]);
    let path = system.object("ServiceAccount", &account).path() + "/token";
    let token = system.request("POST", &path, json!({})).unwrap();
    let mut kubeconfig = system.hub_kubeconfig(Login::Token);
    kubeconfig["users"][0]["user"] = json!({"token": token["status"]["token"]});

    let args = container["args"].as_array().unwrap().iter().skip(1);
    let args = Vec::from_iter(args.map(|arg| text(arg).replace("0.0.0.0:8080", "127.0.0.1:0")));
    let args = Vec::from_iter(args.iter().map(String::as_str));
    Agent::spawn_as(
        &kubeconfig,
        str::from_utf8(&invitation.unwrap()).unwrap(),
        &args,
    )
}

#[test]
fn the_manifests_and_the_chart_run_an_agent_with_the_rights_that_the_member_gives() {
    let (t, port) = (exclusive(), TunnelPort::new());
    t.process.restart(&[&port.flag()]);
    let (edge, cluster) = (fresh_cluster().system(), t.cluster("edge"));
    let manifests = t
        .hub
        .invite("edge", &port.url(), &["-o", "yaml", "--least-privilege"]);
    edge.kubectl(&["apply", "-f", &scratch_file(&manifests)])
        .success();
    let agent = run_as_deployed(&edge);
    cluster.wait_condition("Ready", "True");
    edge.object("Namespace", &t.ns).appears();
    // Applying them again, as a GitOps tool does, leaves the key alone.
    edge.kubectl(&["apply", "-f", &scratch_file(&manifests)])
        .success();
    assert!(edge.object("Secret", "fedhub-agent").get()["data"]["key"].is_string());
    let again = t.hub.invite("edge", &port.url(), &["-o", "yaml"]);
    let rules = |manifests: &str| manifests.matches("verbs:").count();
    assert_eq!(rules(&again), rules(&manifests));
    for (flags, may_evict) in [
        ("-o yaml --allow-node-reloads", true),
        ("-o yaml", true),
        ("-o yaml --allow-node-reloads=false", false),
    ] {
        let flags = Vec::from_iter(flags.split(' '));
        let printed = t.hub.invite("edge", &port.url(), &flags);
        assert_eq!(printed.contains("pods/eviction"), may_evict, "{flags:?}");
    }

    let kubeconfig = edge.sandbox.kubeconfig_path();
    let context = [
        "--cluster-context",
        edge.name(),
        "--cluster-kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    t.hub
        .fedhub(&[&["unjoin", "edge"], &context[..]].concat())
        .success();
    for kind in ["Deployment", "Secret", "ServiceAccount", "Role"] {
        assert_eq!(edge.list(kind), [] as [Value; 0], "{kind}");
    }
    drop(agent);

    // An agent that never connected goes too.
    let manifests = t.hub.invite("edge", &port.url(), &["-o", "yaml"]);
    edge.kubectl(&["apply", "-f", &scratch_file(&manifests)])
        .success();
    t.hub
        .fedhub(&[&["unjoin", "edge"], &context[..]].concat())
        .success();
    let left = edge.kubectl(&["get", "deployments,clusterrolebindings", "-o", "name"]);
    assert!(!left.success().contains("fedhub-agent"));

    let values = json!({
        "invitation": t.hub.invite("edge", &port.url(), &[]),
        "rbac": {"rules": [
            {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": ["namespaces", "configmaps"], "verbs": ["*"]},
        ]},
    });
    let install = format!(
        "install agent {AGENT_CHART} --values {}",
        scratch_file(values)
    );
    helm_on(&edge, &install).success();
    let _agent = run_as_deployed(&edge);
    let [allowed, forbidden] = ["ConfigMap", "Secret"].map(|kind| {
        let spec = json!({"placement": {"clusters": [{"name": "edge"}]}, "template": {}});
        (t.hub).apply(json!({"kind": format!("Federated{kind}"), "metadata": {"name": "empty"}, "spec": spec}))
    });
    allowed.propagated();
    let refused = forbidden.wait_code("edge", "CreationFailed");
    assert!(
        refused["message"].as_str().unwrap().contains("403"),
        "{refused}"
    );
    let connected = r#"fedhub_agent_connected{cluster="edge"}"#;
    assert_eq!(t.process.metric(connected), Some(1.0));
}

#[test]
fn the_hubs_service_for_agents_leads_to_the_leader() {
    let all =
        "hub.caBundle=pem,hub.url=https://hub,hub.proxyURL=http://proxy,rbac.namespaces={a,b}";
    helm(&["lint", "--strict", AGENT_CHART, "--set", all]).success();

    let may_patch_pods = |objects: &[Value]| {
        json!(all_of(objects, "Role"))
            .to_string()
            .contains(r#"["pods"]"#)
    };
    assert!(!may_patch_pods(&rendered("{}")));
    let objects = rendered("tunnel: {enabled: true, port: 9443, ingress: {host: hub.example.com}}");
    assert!(may_patch_pods(&objects));
    let container = container(the(&objects, "Deployment"));
    for flag in ["--tunnel-listen=0.0.0.0:9443", "--pod-name=$(POD_NAME)"] {
        assert!(
            container["args"].as_array().unwrap().contains(&flag.into()),
            "{container}"
        );
    }
    let backend = &the(&objects, "Ingress")["spec"]["rules"][0]["http"]["paths"][0]["backend"];
    let mut services = all_of(&objects, "Service").into_iter();
    let service = services.find(|it| it["metadata"]["name"] == backend["service"]["name"]);
    let service = &service.unwrap()["spec"];
    assert_eq!(service["selector"][LEADER_LABEL], "true");
    let port = json!({"name": service["ports"][0]["targetPort"], "containerPort": 9443});
    assert!(container["ports"].as_array().unwrap().contains(&port));
}
