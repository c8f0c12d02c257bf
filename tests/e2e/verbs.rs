//! The verbs that enable types and federate objects, and the small ones beside them.

mod disable;
mod enable;
mod federate;
mod files;

use std::process::Command;
use std::sync::LazyLock;

use crate::harness::*;

const CRD: &str = "CustomResourceDefinition";
const FTC: &str = "FederatedTypeConfig";

/// An installed hub with no process, within its own system namespace.
fn idle_hub() -> Kube {
    static CLUSTER: LazyLock<Kube> = LazyLock::new(|| {
        let cluster = fresh_cluster();
        cluster.fedhub(&["install"]).success();
        cluster
    });
    let system = CLUSTER.within(&unique("system"));
    verb(&system, "install").success();
    system
}

/// Runs `fedhub` for the hub whose system namespace is the cluster's default one.
fn verb(system: &Kube, line: &str) -> Output {
    let system_flag = format!("--kubefed-namespace={}", system.ns);
    system.fedhub(&Vec::from_iter(line.split(' ').chain([&*system_flag])))
}

/// Runs `fedhub` with no kubeconfig.
fn offline(line: &str, input: &str) -> Output {
    let mut command = fedhub();
    command.args(line.split(' '));
    run(command, input)
}

fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

/// The CRD of a scalable kind such as `Cog`, in two versions.
fn target_crd(kind: &str, group: &str) -> Value {
    let (singular, plural) = (kind.to_lowercase(), kind.to_lowercase() + "s");
    let version = |name, storage| {
        let spec = json!({ "type": "object", "properties": { "replicas": { "type": "integer" } } });
        let schema = json!({ "type": "object", "properties": { "spec": spec } });
        json!({ "name": name, "served": true, "storage": storage, "schema": { "openAPIV3Schema": schema } })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": CRD,
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": { "kind": kind, "plural": plural, "shortNames": [format!("{singular}x")] },
            "versions": [version("v1beta1", false), version("v1", true)],
        },
    })
}

/// Installs a [`target_crd`], and waits until both versions are in discovery.
fn serve(cluster: &Kube, kind: &str, group: &str) {
    cluster.apply(target_crd(kind, group));
    for version in ["v1", "v1beta1"] {
        let look = || cluster.request("GET", &format!("/apis/{group}/{version}"), Value::Null);
        eventually("the type to be served", look, Result::is_ok).unwrap();
    }
    let groups = || cluster.request("GET", "/apis", Value::Null).unwrap();
    eventually("its group to be listed", groups, |groups| {
        groups.to_string().contains(&format!("\"{group}/v1\""))
    });
}

#[test]
fn orphaning_is_switched_silently_and_decides_what_a_deletion_does() {
    let t = shared();
    let prices = t.hub.apply(
        "
        kind: FederatedConfigMap
        metadata: {name: prices}
        spec: {placement: {clusters: [{name: ash}]}}",
    );
    prices.propagated();
    let orphaning = |action| {
        let line = format!("orphaning-deletion {action} prices -n {}", t.ns);
        verb(&t.hub.system(), &line)
    };
    for (action, prints, status) in [
        ("enable --dry-run fcm", "Enabled (dry run)\n", "Disabled\n"),
        ("enable FederatedConfigMap", "", "Enabled\n"),
        ("disable --dry-run fcm", "Disabled (dry run)\n", "Enabled\n"),
        ("disable fcm", "", "Disabled\n"),
        ("disable fcm", "", "Disabled\n"),
        ("enable fcm", "", "Enabled\n"),
    ] {
        assert_eq!(orphaning(action).success(), prints);
        assert_eq!(orphaning("status fcm").success(), status);
    }
    assert_says(
        &orphaning("enable cm").failure(),
        "name federatedconfigmaps.types.kubefed.io",
    );
    assert_says(
        &orphaning("status fdeploy").failure(),
        "there is no FederatedDeployment prices",
    );

    prices.delete().disappears();
    assert!(t.ash.object("ConfigMap", "prices").exists());
}

#[test]
fn objects_and_files_are_named_in_the_ways_that_shells_and_kubectl_suggest() {
    let t = shared();
    let ask = |line: String| verb(&t.hub.system(), &line);
    for words in [
        "wait ns",
        "explain namespace",
        "status fns",
        "orphaning-deletion status fns",
    ] {
        ask(format!("{words} {}", t.ns)).success();
        ask(format!("{words}/{}", t.ns)).success();
        // Only `wait` takes several objects.
        let cause = if words == "wait ns" {
            "write b as TYPE/NAME"
        } else {
            "two names"
        };
        assert_says(&ask(format!("{words}/a b")).failure(), cause);
    }
    assert_says(&offline("wait deploy", "").failure(), "add a name");
    assert_says(&offline("get cm,svc", "").failure(), "one type at a time");
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/helm/fedhub");
    let refusal = offline(&format!("apply shop -f {chart}"), "").failure();
    assert_says(&refusal, "`helm template NAME ");

    let file = || scratch_file("{apiVersion: v1, kind: ConfigMap}");
    let line = format!("validate -f {} {} --strict", file(), file());
    assert_says(&offline(&line, "").success(), "in 2 objects");
}

#[test]
fn kubefedctl_s_global_flags_and_the_context_s_namespace_are_honoured() {
    let system = idle_hub();
    system.apply("{kind: FederatedSecret, metadata: {name: key}, spec: {}}");
    let mut kubeconfig = system.hub_kubeconfig(fedhub_sandbox::Login::Token);
    kubeconfig["contexts"][0]["name"] = "host".into();
    kubeconfig["contexts"][0]["context"]["namespace"] = system.ns.as_str().into();
    let flags = format!(
        "--kubeconfig {} --host-cluster-context host",
        scratch_file(kubeconfig)
    );
    let status = format!("-v 4 orphaning-deletion status federatedsecret key --v=2 {flags}");
    assert_eq!(offline(&status, "").success(), "Disabled\n");
}

#[test]
fn approve_lists_removals_as_data() {
    let system = idle_hub();
    let cluster = unique("ash");
    let spec = json!({ "secretRef": { "name": cluster } });
    system
        .apply(json!({ "kind": "KubeFedCluster", "metadata": { "name": cluster }, "spec": spec }));
    let held = system.apply("{kind: FederatedJob, metadata: {name: count}, spec: {}}");
    held.patch_status(json!({ "clusters": [{ "name": cluster, "status": "RemovalHeld" }] }));
    let removals = json!([{ "kind": "FederatedJob", "namespace": system.ns, "name": "count" }]);
    for (flags, dry_run) in [("-o json --dry-run", true), ("-o yaml", false)] {
        let listing = verb(&system, &format!("approve {cluster} {flags}")).success();
        let expected = json!({ "cluster": cluster, "dryRun": dry_run, "removals": removals });
        assert_eq!(listing.into_value(), expected);
        assert_eq!(held.get()["metadata"]["annotations"].is_null(), dry_run);
    }
}

#[test]
fn version_and_completions_need_no_cluster() {
    let version = env!("CARGO_PKG_VERSION");
    assert_says(
        &offline("version", "").success(),
        &format!("fedhub version: {version} ("),
    );
    assert_eq!(
        offline("version -o json", "").success().into_value()["version"],
        version
    );

    let script = offline("completions bash", "").success()
        + "COMP_WORDS=(fedhub federate --cl); COMP_CWORD=2; _fedhub fedhub --cl federate; echo $COMPREPLY";
    let mut bash = Command::new("bash");
    bash.arg(scratch_file(script));
    assert_eq!(run(bash, "").success(), "--clusters\n");
}
