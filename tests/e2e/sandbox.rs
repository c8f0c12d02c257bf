//! What the sandbox promises, with no hub involved.

use std::process::Command;

use fedhub_sandbox::{BROKEN_IMAGE_TAG, ClusterSpec, Login};

use crate::harness::*;

fn workload(kind: &str, name: &str, tag: &str) -> Value {
    let mut spec = json!({ "template": {
        "metadata": { "labels": { "app": name } },
        "spec": { "containers": [{ "name": "main", "image": format!("shop:{tag}") }] },
    }});
    if kind == "Job" {
        spec["backoffLimit"] = 0.into();
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
    } else {
        spec["replicas"] = 2.into();
        spec["selector"] = json!({ "matchLabels": { "app": name } });
    }
    json!({ "kind": kind, "metadata": { "name": name }, "spec": spec })
}

#[test]
fn real_controllers_run_workloads_on_simulated_nodes() {
    let cluster = start_cluster(ClusterSpec::new(unique("nodes")).nodes(2).region("north"));
    assert!(
        cluster.server.runs_pods(),
        "this needs kube-controller-manager and kube-scheduler"
    );
    let shop = cluster.create_namespace("shop");
    let zones: Vec<_> = cluster
        .list("Node")
        .iter()
        .map(|node| node["metadata"]["labels"]["topology.kubernetes.io/zone"].clone())
        .collect();
    assert_eq!(zones, ["north-a", "north-b"]);
    let lease = format!("{}-node-1", cluster.name());
    cluster
        .within("kube-node-lease")
        .object("Lease", &lease)
        .appears();

    let broken = shop.apply(workload("Deployment", "broken", BROKEN_IMAGE_TAG));
    let is_crashing = |pod: &Value| {
        pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    };
    let both_crash = |pods: &Vec<Value>| pods.len() == 2 && pods.iter().all(is_crashing);
    eventually("both Pods to crash", || shop.list("Pod"), both_crash);
    let kiosk = shop.apply(workload("Deployment", "kiosk", "1"));
    kiosk.wait_for("/status/availableReplicas", 2);
    broken.wait_for("/status/unavailableReplicas", 2);
    broken.wait_condition("Available", "False");

    let tally = shop.apply(workload("Job", "tally", "1"));
    let botch = shop.apply(workload("Job", "botch", BROKEN_IMAGE_TAG));
    tally.wait_condition("Complete", "True");
    botch.wait_condition("Failed", "True");

    for workload in [kiosk, broken, tally, botch] {
        workload.delete();
    }
    eventually("the Pods to go", || shop.list("Pod"), Vec::is_empty);
}

#[test]
fn a_stopped_or_frozen_server_comes_back_with_its_data_and_port() {
    let cluster = fresh_cluster();
    let note = cluster.apply("{kind: ConfigMap, metadata: {name: note}}");
    let uid = note.uid();

    cluster.stop();
    let refusal = cluster.kubectl(&["get", "configmap", "note"]).failure();
    assert!(refusal.contains("refused"), "{refusal}");
    cluster.resume();
    assert_eq!(note.uid(), uid);

    cluster.freeze();
    let silence = cluster.kubectl(&["get", "--raw=/readyz", "--request-timeout=200ms"]);
    let silence = silence.failure();
    assert!(!silence.contains("refused"), "{silence}");
    cluster.resume();
    assert_eq!(note.uid(), uid);
}

#[test]
fn requests_are_authorized_and_counted_by_user() {
    let cluster = fresh_cluster();
    let kubectl = block_on(fedhub_sandbox::kubectl()).unwrap();
    let proxy = Proxy::to(&cluster);
    let as_hub = |kubeconfig: Value, args: &str| {
        let mut command = Command::new(&kubectl);
        command.env("HOME", sandbox().folder());
        command.env("KUBECONFIG", scratch_file(kubeconfig));
        command.args(args.split(' '));
        run(command, "")
    };
    let [token, certificate] =
        [Login::Token, Login::Certificate].map(|login| cluster.hub_kubeconfig(login));
    as_hub(token.clone(), "create configmap early").success();

    let audit = cluster.audit();
    cluster.apply("{kind: ConfigMap, metadata: {name: by-admin}}");
    as_hub(token, "create configmap note").success();
    as_hub(certificate, "delete configmap note --cascade=background").success();
    as_hub(proxy.kubeconfig(), "create configmap relayed").success();
    proxy.intercept(|method, _| (method == "POST").then_some(Fault::Status(403)));
    as_hub(proxy.kubeconfig(), "create configmap refused").failure();

    let writes = audit.writes();
    let seen: Vec<_> = writes
        .iter()
        .map(|it| (&*it.verb, &*it.name, it.code))
        .collect();
    let expected = [
        ("create", "note", Some(201)),
        ("delete", "note", Some(200)),
        ("create", "relayed", Some(201)),
    ];
    assert_eq!(seen, expected);
    assert_eq!(writes[1].delete_options["propagationPolicy"], "Background");
    let refusal = cluster
        .kubectl(&["get", "secrets", "--as=stranger"])
        .failure();
    assert!(refusal.contains("Forbidden"), "{refusal}");
}
