//! What stops a takeover, and carrying on afterwards.

use super::simulation::*;
use crate::harness::*;

#[test]
fn a_takeover_that_is_refused_or_interrupted_can_be_run_again() {
    let cluster = fresh_cluster();
    let refusal = cluster.fedhub(&["migrate"]).failure();
    assert!(refusal.contains("has no KubeFedConfig"), "{refusal}");
    let kubefed = KubeFed::install(&cluster, &cluster, "Namespaced", &["namespaces"]);
    unusable_members_need_acceptance(&kubefed);
    let parts = kubefed.deploy(&format!("-{SYSTEM_NAMESPACE}"));
    let [controller, _, validating, _] = &parts;
    let anothers = cluster.create(
        "{kind: ValidatingWebhookConfiguration, metadata: {name: validations.core.kubefed.io-b}}",
    );
    renew(&kubefed.system, "Endpoints", LONG_LEASE);
    let untouched = super::versions(&[&parts[1], &parts[3]]);

    gitops_must_be_detached(&kubefed, controller, validating);
    permissions_are_checked_first(&kubefed);
    assert_eq!(controller.get()["spec"]["replicas"], 2);
    assert_eq!(super::versions(&[&parts[1], &parts[3]]), untouched);

    let mut command = fedhub();
    (command.arg("--kubeconfig").arg(sandbox().kubeconfig_path())).args([
        "--context",
        cluster.name(),
        "migrate",
        "--yes",
    ]);
    let interrupted = sandbox().spawn(&unique("migrate"), &mut command).unwrap();
    let is_waiting = |log: &String| log.contains("==> wait");
    eventually("the wait for the lock", || interrupted.log(), is_waiting);
    interrupted.kill();
    assert_eq!(controller.get()["spec"]["replicas"], 0);

    let refusal = kubefed.migrate(&["--yes", "--timeout", "1ms"]).failure();
    assert!(refusal.contains("held by \"kubefed-0_1234\""), "{refusal}");
    assert!(validating.exists());

    renew(&kubefed.system, "Endpoints", 1);
    let finished = kubefed.migrate(&["--yes", "-o", "json"]).success();
    let finished: Value = serde_json::from_str(&finished).unwrap();
    assert_eq!(finished["steps"][0]["action"], "AwaitLock");
    assert!(!validating.exists() && anothers.exists());
    let annotations = &controller.get()["metadata"]["annotations"];
    assert_eq!(annotations["fedhub.io/replicas-before-migration"], "2");
    kubefed.system.object("Endpoints", CONTROLLER).delete();
    assert_eq!(kubefed.report()["steps"], json!([]));
}

fn unusable_members_need_acceptance(kubefed: &KubeFed) {
    let lost = "{kind: KubeFedCluster, metadata: {name: west}, spec: {secretRef: {name: none}}}";
    let lost = kubefed.system.create(lost);
    let refused = kubefed.migrate(&["--yes"]);
    let expected = "Could not be checked:\n  west: Secret \"none\" does not exist";
    assert!(refused.stdout.contains(expected), "{refused:#?}");
    assert!(refused.failure().contains("--accept-changes"));
    lost.delete();
}

fn gitops_must_be_detached(kubefed: &KubeFed, controller: &Object, webhooks: &Object) {
    let tracking = "kubefed:apps/Deployment:kube-federation-system/kubefed-controller-manager";
    controller.annotate("argocd.argoproj.io/tracking-id", tracking);
    let refusal = kubefed.migrate(&["--yes", "--accept-changes"]).failure();
    let expected = "Argo CD's Application kubefed would put KubeFed back";
    assert!(refusal.contains(expected), "{refusal}");

    // Argo CD's older way of tracking, which without Argo CD's write is only Helm's label.
    webhooks.label("app.kubernetes.io/instance", "team_hooks");
    assert_eq!(kubefed.report()["gitOps"].as_array().unwrap().len(), 1);
    let target = format!("{}/{}", webhooks.kind, webhooks.name);
    let as_argo = ["label", &target, "a=b", "--field-manager=argocd-controller"];
    kubefed.system.kubectl(&as_argo).success();
    for (tool, name) in [("helm", "kubefed"), ("kustomize", "platform")] {
        controller.label(&format!("{tool}.toolkit.fluxcd.io/name"), name);
        controller.label(&format!("{tool}.toolkit.fluxcd.io/namespace"), "flux");
    }

    let owners = kubefed.report()["gitOps"].take();
    let owners = owners.as_array().unwrap();
    let first: Vec<_> = owners.iter().map(|owner| &owner["detach"][0]).collect();
    assert_eq!(
        first,
        [
            "argocd app delete kubefed --cascade=false",
            "flux suspend kustomization platform -n flux",
            "flux suspend helmrelease kubefed -n flux",
            "argocd app delete hooks --cascade=false -N team",
        ]
    );
    let detach = |owner: &Value| {
        let command = owner["detach"][1].as_str().unwrap();
        let words: Vec<_> = command.split(' ').skip(1).collect();
        kubefed.system.kubectl(&words).success();
    };
    detach(&owners[0]);
    let refusal = kubefed.migrate(&["--yes"]).failure();
    assert!(
        refusal.contains("Flux's Kustomization flux/platform"),
        "{refusal}"
    );
    owners[1..].iter().for_each(detach);
    assert_eq!(kubefed.report()["gitOps"], json!([]));
}

/// Someone who may stop KubeFed, and may not finish the job, leaves it running.
fn permissions_are_checked_first(kubefed: &KubeFed) {
    let rules = "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}, \
                 {apiGroups: [apps], resources: [deployments], verbs: [patch]}]";
    let (kubeconfig, _) = limited_login(&kubefed.system, rules);
    let mut command = fedhub();
    command.args([
        "--kubeconfig",
        &scratch_file(kubeconfig),
        "migrate",
        "--yes",
    ]);
    let refusal = run(command, "").failure();
    assert!(
        refusal.contains("cannot delete validatingwebhook"),
        "{refusal}"
    );
}
