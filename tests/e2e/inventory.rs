//! Members are published as ClusterProfiles, and joined from those and from Cluster API's Clusters.

use fedhub_api::keys::{JOIN_ANNOTATION, JOINED_FROM_ANNOTATION, SOURCE_PROBLEM_ANNOTATION};
use fedhub_sandbox::Login;

use crate::harness::*;
use crate::stock::{CRD, Federated, PRICE, assert_nothing_deleted, price_list};

const HEALTHY: &str = "ControlPlaneHealthy";

/// Serves a kind that takes any fields.
fn install(hub: &Kube, group: &str, version: &str, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let crd = hub.apply(json!({
        "kind": CRD,
        "metadata": {
            "name": format!("{plural}.{group}"),
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "x-kubernetes-preserve-unknown-fields": true,
                }},
            }],
        },
    }));
    crd.wait_condition("Established", "True");
}

fn store_kubeconfig(hub: &Kube, cluster: &str, kubeconfig: &Value) -> Object {
    hub.apply(json!({
        "kind": "Secret",
        "metadata": {
            "name": format!("{cluster}-kubeconfig"),
            "labels": {"cluster.x-k8s.io/cluster-name": cluster},
        },
        "stringData": {"value": kubeconfig.to_string()},
    }))
}

/// A Cluster and its Secret, as Cluster API leaves them.
fn provision(hub: &Kube, member: &Kube) -> Object {
    store_kubeconfig(hub, member.name(), &member.hub_kubeconfig(Login::Token));
    let metadata = json!({"name": member.name(), "labels": {"region": "us"}});
    let cluster = hub.apply(json!({"kind": "Cluster", "metadata": metadata}));
    cluster.patch_status("conditions: [{type: ControlPlaneInitialized, status: 'True'}]");
    cluster
}

fn extensions(cluster: &str) -> Value {
    json!([{"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": cluster}}])
}

fn access_provider(name: &str, member: &Kube) -> Value {
    let kubeconfig = member.hub_kubeconfig(Login::Token);
    let mut cluster = kubeconfig["clusters"][0]["cluster"].clone();
    cluster["extensions"] = extensions(member.name());
    json!({"accessProviders": [{"name": name, "cluster": cluster}]})
}

#[track_caller]
fn wait_problem(cluster: &Object, reason: &str) {
    cluster.wait(|it| {
        let problem = it["metadata"]["annotations"][SOURCE_PROBLEM_ANNOTATION].as_str();
        problem.is_some_and(|text| text.starts_with(reason))
    });
}

#[test]
fn members_are_published_and_joined_and_outlive_their_sources() {
    let t = exclusive();
    let token = t.cedar.server.access().token(HUB_USER).unwrap();
    let credential = scratch_file(json!({"status": {"token": token}}));
    // Like `secretreader`, it needs the cluster's extension.
    let plugin = scratch_file(format!(
        r#"case "$KUBERNETES_EXEC_INFO" in *'"clusterName":"fleet-cedar"'*) cat {credential};; esac"#
    ));
    let providers = scratch_file(json!({"providers": [{
        "name": "cloud",
        "allowedHosts": ["127.0.0.1"],
        "extension": {"clusterName": "fleet-{name}"},
        "execConfig": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "sh",
            "args": [plugin],
            "provideClusterInfo": true,
        },
    }]}));
    let flags = [
        format!("--publish-cluster-profiles={}", t.ns),
        format!("--join-cluster-profiles={}", t.ns),
        format!("--join-cluster-api={}", t.ns),
        "--follow-inventory-labels".to_owned(),
        format!("--clusterprofile-provider-file={providers}"),
        format!("--allow-credential-plugin=config.clusterName=fleet-{{name}} sh {plugin}"),
    ];
    let flags = flags.each_ref().map(String::as_str);
    let (birch, cedar) = (t.cluster("birch"), t.cluster("cedar"));
    birch.delete().disappears();
    cedar.delete().disappears();
    t.process.restart(&flags);
    let is_waiting = || t.hub_log().contains("does not serve clusterprofiles");
    eventually("the hub to miss the CRD", is_waiting, |it| *it);
    install(
        &t.hub,
        "multicluster.x-k8s.io",
        "v1alpha1",
        "ClusterProfile",
    );
    install(&t.hub, "cluster.x-k8s.io", "v1beta1", "Cluster");

    // Joining: birch from Cluster API, and cedar from a profile. The name ash is taken.
    let machines = provision(&t.hub, &t.birch);
    provision(&t.hub, &t.ash);
    let profile = (t.hub).apply(
        "{kind: ClusterProfile, metadata: {name: cedar}, spec: {clusterManager: {name: cloud}}}",
    );
    profile.patch_status(access_provider("cloud", &t.cedar));
    birch.wait_condition("Ready", "True");
    cedar.wait_condition("Ready", "True");
    let prices = price_list(&t.hub, "prices", &["birch", "cedar"]).landed();
    let is_clash =
        |it: &Value| it["reason"] == "NameTaken" && it["involvedObject"]["name"] == "ash";
    let events = eventually(
        "a clash",
        || t.hub.list("Event"),
        |all| all.iter().any(is_clash),
    );
    let is_about_own_profile = |it: &Value| {
        it["involvedObject"]["kind"] == "ClusterProfile" && it["involvedObject"]["name"] == "ash"
    };
    assert!(!events.iter().any(is_about_own_profile), "{events:#?}");
    assert!(t.cluster("ash").get()["metadata"]["annotations"][JOINED_FROM_ANNOTATION].is_null());

    // Publishing, with labels that follow the source and the member.
    let published = t.hub.object("ClusterProfile", "birch");
    birch.label("team", "fruit");
    machines.label("region", "ca");
    published.wait_for("/metadata/labels/region", "ca");
    published.wait_for("/metadata/labels/team", "fruit");
    let uid = t.birch.object("Namespace", "kube-system").uid();
    published.wait_for(
        "/metadata/labels/multicluster.x-k8s.io~1inventory-member-id",
        uid,
    );
    let status = published.wait_condition(HEALTHY, "True")["status"].take();
    let address = status["accessProviders"][0]["cluster"].as_object().unwrap();
    assert_eq!(address["server"], t.birch.server.access().url());
    assert!(address.contains_key("certificate-authority-data") && address.len() == 3);
    assert_eq!(address["extensions"], extensions("birch"));
    for name in ["ash", "birch"] {
        let profile = t.hub.object("ClusterProfile", name);
        profile.wait(|it| it["status"]["version"]["kubernetes"].is_string());
    }

    let audit = t.hub.audit();
    t.process.restart(&flags);
    t.barrier();
    let mut writes = audit.all_writes();
    writes.retain(|it| ["clusterprofiles", "kubefedclusters", "secrets"].contains(&&*it.resource));
    assert!(writes.is_empty(), "{writes:#?}");

    // A kubeconfig for another cluster meets the identity check, and a rotation is followed.
    let audits = [t.birch.audit(), t.cedar.audit()];
    store_kubeconfig(&t.hub, "birch", &t.ash.hub_kubeconfig(Login::Token));
    birch.wait(|it| condition(it, "Ready")["reason"] == "ClusterIdentityMismatch");
    published.wait_condition(HEALTHY, "False");
    store_kubeconfig(&t.hub, "birch", &t.birch.hub_kubeconfig(Login::Certificate));
    published.wait_condition(HEALTHY, "True");
    profile.patch_status(access_provider("cloud", &t.ash));
    wait_problem(&cedar, "ServerChanged");

    let refusal = t.hub.fedhub(&["unjoin", "birch", "--dry-run"]).failure();
    assert!(refusal.contains("fedhub.io/join=false"), "{refusal}");
    machines.annotate(JOIN_ANNOTATION, "false");
    profile.delete();
    prices.reprice("4");
    for (cluster, member) in [(&birch, &t.birch), (&cedar, &t.cedar)] {
        wait_problem(cluster, "SourceGone");
        prices.copy_at(member).wait_for(PRICE, "4");
    }

    // Without its provider, cedar is not ready and keeps its copy.
    let empty = scratch_file(json!({"providers": []}));
    let empty = format!("--clusterprofile-provider-file={empty}");
    let without_providers = flags.map(|flag| {
        if flag.starts_with("--clusterprofile-provider-file") {
            empty.as_str()
        } else {
            flag
        }
    });
    t.process.restart(&without_providers);
    wait_problem(&cedar, "CredentialsRevoked");
    cedar.wait(|it| condition(it, "Ready")["reason"] == "ClusterConfigMalformed");
    prices.reprice("5");
    t.process.restart(&flags);
    prices.copy_at(&t.cedar).wait_for(PRICE, "5");
    assert_nothing_deleted(&audits);
    t.hub.fedhub(&["unjoin", "birch", "--dry-run"]).success();
    birch.delete();
    published.disappears();
}
