//! `fedhub import` and `fedhub release`.

use std::fs;

use super::*;
use crate::deploy::helm_on;
use crate::scheduling::kit::{Scheduled, assert_has, say};

const HOOK: &str = "helm.sh/hook";

/// Writes a chart, and returns its folder.
fn chart() -> String {
    let hook = |name, events| annotated(job(name, "chore:1"), HOOK, events);
    let lasting = |job| merged(job, "spec: {ttlSecondsAfterFinished: null}");
    let mut web = server("web");
    let container = &mut web["spec"]["template"]["spec"]["containers"][0];
    container["image"] = "kiosk:{{ .Values.tag }}".into();
    container["env"] = json!([{"name": "{{ .Values.flag }}", "value": "on"}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"key": "hazelnut"}});
    let notify = annotated(
        lasting(hook("notify", "post-install")),
        "helm.sh/hook-delete-policy",
        "hook-succeeded",
    );
    let templates = [
        ("true", settings("web", "{{ .Values.mode }}")),
        ("true", secret),
        ("true", web),
        ("true", service("web")),
        ("true", lasting(hook("migrate", "pre-install,pre-upgrade"))),
        ("true", notify),
        ("true", hook("check", "test")),
        (".Values.cleanup", hook("cleanup", "pre-delete")),
        (".Values.extra", settings("extra", "{{ .Values.mode }}")),
    ];
    let folder = sandbox().folder().join(unique("chart"));
    fs::create_dir_all(folder.join("templates")).unwrap();
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    write(
        "Chart.yaml",
        "{apiVersion: v2, name: kiosk, version: 1.0.0}",
    );
    write("values.yaml", "{tag: 1, flag: FIRST, mode: good}");
    for (number, (condition, resource)) in templates.iter().enumerate() {
        let yaml = fedhub_manifest::to_yaml(resource).unwrap();
        write(
            &format!("templates/{number}.yaml"),
            &format!("{{{{ if {condition} }}}}\n{yaml}\n{{{{ end }}}}\n"),
        );
    }
    folder.display().to_string()
}

/// The Pods, and what a restart or a second run would add to.
fn running(member: &Kube) -> Vec<Value> {
    let all = ["Pod", "Job", "ReplicaSet", "ControllerRevision"]
        .into_iter()
        .flat_map(|kind| member.list(kind));
    all.map(|it| {
        json!([
            it["metadata"]["name"],
            it["metadata"]["uid"],
            it["metadata"]["deletionTimestamp"]
        ])
    })
    .collect()
}

fn fedhub_in(t: &Test, words: &str) -> Output {
    t.hub.fedhub(&Vec::from_iter(words.split(' ')))
}

#[test]
fn a_helm_release_is_taken_over_with_no_restart_and_handed_back() {
    let t = shared();
    let (chart, ns, cedar) = (chart(), &t.ns, &t.cedar);
    helm_on(
        cedar,
        &format!("install kiosk {chart} --set cleanup=true --wait"),
    )
    .success();
    let before = running(cedar);
    let import = format!("import shop --from cedar -n {ns} --release kiosk");
    let shop = t.hub.object("FederatedApplication", "shop");

    let secret = cedar.object("Secret", "web");
    secret.patch("stringData: {key: walnut}");
    let refusal = fedhub_in(&t, &import).failure();
    assert_has(&refusal, "Secret web: it differs at /data/key");
    assert!(!refusal.contains("nut"), "{refusal}");
    assert_has(
        &say(&t, &format!("{import} --overwrite -o yaml")),
        "adopt: true",
    );
    secret.patch("stringData: {key: hazelnut}");
    assert_has(
        &fedhub_in(&t, &format!("{import}s")).failure(),
        &format!(
            "no Helm release kiosks in namespace {0}; see `helm list -n {0} --kube-context cedar`",
            t.ns
        ),
    );
    let notes = fedhub_in(&t, &format!("{import} --dry-run"));
    for name in ["notify", "check", "cleanup"] {
        assert_has(&notes.stderr, &format!("skipped Job {name}"));
    }
    assert_has(&notes.success(), "cedar: Job migrate taken over (dry run)");
    assert_has(
        &say(&t, &format!("{import} -o yaml")),
        "kind: FederatedApplication",
    );
    assert!(!shop.exists() && t.hub.list("ApplicationContent").is_empty());

    say(&t, &format!("{import} --wait"));
    let imported = shop.ready();
    assert_eq!(entry(&imported, "cedar")["resources"]["ready"], 5);
    assert!(imported["spec"]["adopt"].is_null());
    t.barrier();
    assert_eq!(running(cedar), before);
    assert!(!t.ash.object("Deployment", "web").exists());
    assert_has(&fedhub_in(&t, &import).failure(), "already exists");

    let migration = cedar.object("Job", "migrate").uid();
    let values = "--set extra=true,mode=better,flag=SECOND";
    let next = scratch_file(helm_on(cedar, &format!("template kiosk {chart} {values}")).success());
    say(&t, &format!("apply shop -n {ns} -f {next} --wait"));
    assert_eq!(cedar.object("Job", "migrate").uid(), migration);

    let web = cedar.object("Deployment", "web");
    let spec = web.get()["spec"].take();
    assert_has(
        &say(&t, &format!("release shop -n {ns}")),
        "cedar: released",
    );
    assert!(!shop.exists());
    let released = web.get();
    assert_eq!(released["spec"], spec);
    let marks = json!([
        released["metadata"]["labels"],
        released["metadata"]["annotations"]
    ])
    .to_string();
    assert!(
        !marks.contains("fedhub.io") && !marks.contains("kubefed.io"),
        "{marks}"
    );

    helm_on(
        cedar,
        &format!("upgrade kiosk {chart} --set extra=true,mode=best,flag=THIRD,tag=2 --wait"),
    )
    .success();
    let pod = web.get()["spec"]["template"].take();
    assert_eq!(pod["spec"]["containers"][0]["image"], "kiosk:2");
    assert_eq!(
        pod["spec"]["containers"][0]["env"],
        json!([{"name": "THIRD", "value": "on"}])
    );
    assert!(pod["metadata"]["annotations"].is_null(), "{pod:#}");
    assert_eq!(
        cedar.object("ConfigMap", "extra").get()["data"]["mode"],
        "best"
    );
}

#[test]
fn a_namespace_is_imported_as_it_runs_if_the_application_may_hold_it() {
    let t = shared();
    let ns = format!("{}-old", t.ns);
    let cedar = t.cedar.create_namespace(&ns);
    let mut store = merged(server("store"), "{kind: StatefulSet, spec: {replicas: 0}}");
    store["spec"]["volumeClaimTemplates"] = json!([volume_claim("data")]);
    for resource in [
        settings("web", "good"),
        service("web"),
        store,
        volume_claim("data-store-0"),
    ] {
        cedar.create(resource);
    }
    let role = cedar.create("{kind: Role, metadata: {name: reader}}");
    cedar
        .create(server("web"))
        .wait_for("/status/readyReplicas", 1);
    let before = running(&cedar);
    let address = cedar.object("Service", "web").get()["spec"]["clusterIP"].take();

    let import = format!("import shop --from cedar -n {ns}");
    assert_has(&fedhub_in(&t, &import).failure(), "Role \"reader\"");
    assert!(!t.hub.object("Namespace", &ns).exists());
    let elsewhere = format!("import shop --from cedar -n {ns}-typo");
    assert_has(&fedhub_in(&t, &elsewhere).failure(), "nothing to import");

    say(&t, &format!("{import} --skip-api-resources roles --wait"));
    let shop = t.hub.within(&ns).object("FederatedApplication", "shop");
    let kinds = |it: &Value| {
        Vec::from_iter(
            it["status"]["resources"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["kind"].clone()),
        )
    };
    assert_eq!(
        kinds(&shop.ready()),
        ["ConfigMap", "Deployment", "Service", "StatefulSet"]
    );
    assert_eq!(running(&cedar), before);
    assert_eq!(
        cedar.object("Service", "web").get()["spec"]["clusterIP"],
        address
    );
    assert!(!t.ash.object("Namespace", &ns).exists());

    // In the system namespace it may hold anything, and takes what no other has.
    say(
        &t,
        &format!("import {ns} --from cedar -n {SYSTEM_NAMESPACE} --target-namespace {ns} --wait"),
    );
    assert_eq!(
        kinds(&t.hub.system().object("FederatedApplication", &ns).ready()),
        ["Role"]
    );
    assert_eq!(
        role.get()["metadata"]["labels"]["kubefed.io/managed"],
        "true"
    );
}

#[test]
fn a_client_side_release_keeps_what_the_member_added() {
    let t = shared();
    let (chart, ns, cedar) = (chart(), &t.ns, &t.cedar);
    helm_on(
        cedar,
        &format!("install kiosk {chart} --server-side=false --no-hooks"),
    )
    .success();
    let web = cedar.object("Deployment", "web");
    cedar
        .kubectl(&["rollout", "restart", "deployment/web"])
        .success();
    cedar
        .kubectl(&["set", "env", "deployment/web", "LOCAL=on"])
        .success();
    let spec = web.get()["spec"].take();

    say(
        &t,
        &format!("import shop --from cedar -n {ns} --release kiosk --wait"),
    );
    assert_eq!(
        t.hub.object("FederatedApplication", "shop").get()["spec"]["adopt"],
        true
    );
    assert_eq!(web.get()["spec"], spec);
    assert_eq!(cedar.list("Job"), [Value::Null; 0]);
    say(&t, &format!("release shop -n {ns}"));
    helm_on(
        cedar,
        &format!("upgrade kiosk {chart} --set tag=2 --no-hooks"),
    )
    .success();
    web.wait_for("/spec/template/spec/containers/0/image", "kiosk:2");
}
