use fedhub_client::clock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const USE_KUBECONFIG: &[&str] = &["--use-kubeconfig"];

#[test]
fn kept_copies_are_released_and_not_taken_back() {
    let t = Stage::new("Cluster");
    let _process = t.start_hub();
    t.verb("join", &t.oak, &["--token-ttl", "1h"]).success();
    let app = t.app();
    let (federated, copy) = t.config_map(&app, &t.oak, "prices");
    let there = t.oak.within(&app.ns);
    let others = [
        labelled(&there, "foreign", json!({"fedhub.io/hub": "another"})),
        labelled(&there, "unsigned", json!({})),
    ];
    let before = others.each_ref().map(Object::get);

    let audits = [t.hub.audit(), t.oak.audit(), t.fir.audit()];
    assert_has(
        &t.fedhub(&["unjoin", &t.name]).failure(),
        "administrator's context",
    );
    assert_has(
        &t.verb("unjoin", &t.fir, &["--remove"]).failure(),
        "nothing shows that the context",
    );
    let said = t.verb("unjoin", &t.oak, &["--dry-run"]).success();
    assert_has(
        &said,
        &format!("configmaps/prices in {} released (dry run)", app.ns),
    );
    audits.iter().for_each(assert_only_read);

    let uid = copy.uid();
    t.verb("unjoin", &t.oak, &[]).success();
    federated.wait(|object| entry(object, &t.name).is_null());
    assert_released(&copy);
    assert_released(&t.oak.object("Namespace", &app.ns));
    assert_eq!(
        (copy.uid(), others.each_ref().map(Object::get)),
        (uid, before)
    );
    assert_has(
        &t.verb("unjoin", &t.oak, &[]).failure(),
        "there is no cluster named",
    );
}

#[test]
fn remove_deletes_our_copies_and_nothing_with_them() {
    let t = Stage::new("Cluster");
    let process = t.start_hub();
    t.verb("join", &t.fir, &[]).success();
    let (plain, mixed) = (t.app(), t.app());
    let [doomed, opted_out, orphaned, restored] = ["doomed", "opted-out", "orphaned", "restored"]
        .map(|name| t.config_map(&mixed, &t.fir, name));
    let alone = t.config_map(&plain, &t.fir, "alone");
    t.federate(
        &plain,
        "Service",
        "web",
        "spec: {selector: {a: b}, ports: [{port: 80}]}",
    );
    t.fir.within(&plain.ns).object("Endpoints", "web").appears();
    process.terminate();
    opted_out.1.label(MANAGED, "false");
    orphaned.0.annotate("kubefed.io/orphan", "true");
    restored.1.annotate("fedhub.io/owner", "an-earlier-uid");
    let there = t.fir.within(&mixed.ns);
    let stray = labelled(
        &there,
        "stray",
        doomed.1.get()["metadata"]["annotations"].take(),
    );
    t.federate(&mixed, "ConfigMap", "foreign", "{}");
    let untouched = [
        opted_out.1,
        labelled(&there, "foreign", json!({"fedhub.io/hub": "another"})),
    ];
    let before = untouched.each_ref().map(Object::get);

    let plan = t
        .verb("unjoin", &t.fir, &["--remove", "--dry-run"])
        .success();
    assert_has(&plan, &format!("namespaces/{} deleted (dry run)", plain.ns));
    let warnings = t.verb("unjoin", &t.fir, &["--remove"]);
    assert_has(
        &warnings.stderr,
        &format!("namespaces/{} stays: it holds", mixed.ns),
    );
    warnings.success();
    assert!(!doomed.1.exists() && !alone.1.exists());
    let emptied = t.fir.object("Namespace", &plain.ns).find();
    assert!(emptied.is_none_or(|namespace| namespace["status"]["phase"] == "Terminating"));
    for kept in [
        &stray,
        &orphaned.1,
        &restored.1,
        &t.fir.object("Namespace", &mixed.ns),
    ] {
        assert_released(kept);
    }
    assert_eq!(untouched.each_ref().map(Object::get), before);
}

#[test]
fn a_hub_that_is_its_own_member_keeps_its_namespaces() {
    let t = Stage::new("Cluster");
    let _process = t.start_hub();
    for _ in 0..2 {
        t.verb("join", &t.hub, &["--token-ttl", "1h"]).success();
    }
    let app = t.app();
    let (federated, copy) = t.config_map(&app, &t.hub, "prices");
    let said = t.verb("unjoin", &t.hub, &["--remove"]);
    assert_has(&said.stderr, "stays: nothing shows that the hub created it");
    said.success();
    assert!(federated.exists() && !copy.exists());
    assert_released(&t.hub.object("Namespace", &app.ns));
    assert_released(&t.hub.object("Namespace", &t.ns));
}

#[test]
fn an_interrupted_removal_resumes_and_respects_a_last_moment_opt_out() {
    let t = Stage::new("Cluster");
    let _process = t.start_hub();
    let proxy = Proxy::to(&t.oak);
    let file = scratch_file(proxy.kubeconfig());
    t.fedhub(&[
        "join",
        &t.name,
        "--use-kubeconfig",
        "--cluster-kubeconfig",
        &file,
    ])
    .success();
    let app = t.app();
    let [(_, first), (_, second)] =
        ["first", "second"].map(|name| t.config_map(&app, &t.oak, name));

    let (cluster, was_paused) = (t.cluster(), std::sync::Arc::new(AtomicBool::new(false)));
    let seen = was_paused.clone();
    proxy.intercept(move |method, path| {
        (method == "DELETE" && path.ends_with("/second")).then(|| {
            seen.store(
                condition(&cluster.get(), "Paused")["status"] == "True",
                Ordering::SeqCst,
            );
            Fault::Status(500)
        })
    });
    let unjoin = ["unjoin", &t.name, "--remove"];
    assert_has(&t.fedhub(&unjoin).failure(), "still a member, and paused");
    assert!(was_paused.load(Ordering::SeqCst) && t.cluster().exists());

    let opting_out = second.clone();
    proxy.intercept(move |method, path| {
        if method == "DELETE" && path.ends_with("/second") {
            opting_out.label(MANAGED, "false");
        }
        None
    });
    t.fedhub(&unjoin).success();
    assert!(!first.exists() && second.exists() && !t.cluster().exists());
}

#[test]
fn a_member_that_is_down_leaves_only_by_force_and_can_be_cleared_later() {
    let t = Stage::new("Cluster");
    t.verb("join", &t.oak, &["--token-ttl", "1h", "--timeout", "0s"])
        .success();
    t.oak.stop();
    let refusal = t.verb("unjoin", &t.oak, &[]).failure();
    assert_has(&refusal, "reachable from here");
    assert_has(&refusal, "add --force");
    assert!(t.cluster().exists());
    t.verb("unjoin", &t.oak, &["--force"]).success();
    assert!(!t.cluster().exists() && !t.secret().exists());

    t.oak.resume();
    t.verb("unjoin", &t.oak, &[]).success();
    assert!(!t.account_objects(&t.oak).iter().any(Object::exists));
}

#[test]
fn a_second_name_for_a_cluster_takes_no_copies_with_it() {
    let t = Stage::new("Cluster");
    let _process = t.start_hub();
    t.verb("join", &t.oak, USE_KUBECONFIG).success();
    let (_, copy) = t.config_map(&t.app(), &t.oak, "prices");
    t.hub
        .object("KubeFedConfig", "kubefed")
        .annotate("fedhub.io/paused", "true");
    t.cluster().wait_condition("Paused", "True");
    t.hub.join("twin", &t.oak);
    let before = copy.get();
    t.fedhub(&["unjoin", "twin", "--remove"]).success();
    assert_eq!(copy.get(), before);
}

#[test]
fn what_kubefedctl_made_is_deleted_once_kubefed_has_stopped() {
    let t = Stage::new("Cluster");
    let (account, ns, name) = (format!("{}-old", t.name), &t.ns, &t.name);
    let role = format!("kubefed-controller-manager:{account}");
    let made = t.fir.create_namespace(ns).apply_all(&format!(
        "
kind: ServiceAccount
metadata: {{name: {account}}}
---
kind: Secret
metadata: {{name: {account}, annotations: {{kubernetes.io/service-account.name: {account}}}}}
type: kubernetes.io/service-account-token
---
kind: ClusterRole
metadata: {{name: '{role}'}}
rules: [{{apiGroups: ['*'], resources: ['*'], verbs: ['*']}}]
---
kind: ClusterRoleBinding
metadata: {{name: '{role}'}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: '{role}'}}
subjects: [{{kind: ServiceAccount, name: {account}, namespace: {ns}}}]"
    ));
    let issued = made[1].wait(|secret| secret["data"]["token"].is_string())["data"].take();
    let secret = t.hub.create(json!({
        "kind": "Secret", "metadata": {"name": format!("{name}-x7k2p")}, "data": {"token": issued["token"]},
    }));
    t.hub.create(json!({
        "kind": "KubeFedCluster",
        "metadata": {"name": name},
        "spec": {"apiEndpoint": t.fir.server.access().url(), "caBundle": issued["ca.crt"], "secretRef": {"name": secret.name}},
    }));
    let federated = t.federate(&t.hub, "ConfigMap", "prices", "{}");
    federated.patch_status(json!({"clusters": [{"name": name}]}));
    let copy = labelled(&t.fir, "prices", json!({}));
    assert_has(
        &t.verb("unjoin", &t.fir, &[]).failure(),
        "--host-cluster-name old",
    );

    let flags = ["--host-cluster-name", "old", "--remove"];
    let lock = t
        .hub
        .apply("{kind: ConfigMap, metadata: {name: kubefed-controller-manager}}");
    let renew = || {
        let record = json!({"holderIdentity": "kubefed", "leaseDurationSeconds": 50, "renewTime": clock::now()});
        lock.annotate(
            "control-plane.alpha.kubernetes.io/leader",
            record.to_string(),
        );
    };
    renew();
    thread::scope(|scope| {
        let unjoin = scope.spawn(|| t.verb("unjoin", &t.fir, &flags).failure());
        eventually("the refusal", renew, |()| unjoin.is_finished());
        assert_has(&unjoin.join().unwrap(), "KubeFed is running");
    });

    lock.delete();
    t.verb("unjoin", &t.fir, &flags).success();
    for object in made.into_iter().chain([copy, secret, t.cluster()]) {
        assert!(!object.exists(), "{object:?}");
    }
    assert_eq!(
        t.fir.object("Namespace", ns).get()["status"]["phase"],
        "Active"
    );
}
