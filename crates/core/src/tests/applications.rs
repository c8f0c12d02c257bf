//! What an application's manifests compile to.

use std::time::Duration;

use super::*;

const SYSTEM: &str = "system";

/// A hub with the application `shop/app`, whose revisions are stored as the engine would.
struct Hub {
    view: View,
    generation: i64,
}

impl Hub {
    fn new() -> Self {
        Self {
            view: View::watched(SYSTEM),
            generation: 0,
        }
    }

    fn store(&mut self, kind: &Kind, object: &Value) {
        let json = serde_json::value::to_raw_value(object).unwrap();
        self.view.store(&kind.resource, &json, true).unwrap();
    }

    fn apply(&mut self, spec: Value) -> &Binding {
        self.generation += 1;
        let metadata = json!({"namespace": "shop", "name": "app", "uid": "app-1", "generation": self.generation});
        self.store(
            &kinds::APPLICATION,
            &json!({"metadata": metadata, "spec": spec}),
        );
        self.view.compile_all();
        if let Some(revision) = self.view.missing_revision(self.binding()) {
            self.store(&kinds::APPLICATION_REVISION, &revision);
            self.view.compile_all();
        }
        self.binding()
    }

    /// Stores `resources` as `fedhub apply` does, and returns the spec that refers to them.
    fn store_content(&mut self, resources: &Value) -> Value {
        let (reference, parts) = content::store("shop", "app", &resources.to_string()).unwrap();
        for mut part in parts.iter().map(|it| json!(it)) {
            part["metadata"]["creationTimestamp"] = json!(NOW);
            self.store(&kinds::APPLICATION_CONTENT, &part);
        }
        json!({"content": reference})
    }

    fn binding(&self) -> &Binding {
        self.view
            .object(&ObjectKey::new(
                &kinds::APPLICATION.resource,
                Some("shop"),
                "app",
            ))
            .unwrap()
    }

    fn first_problem(&self) -> String {
        let problems = self.view.problems(self.binding());
        problems
            .first()
            .map(|it| format!("{} {}", it.at.as_deref().unwrap_or_default(), it.message))
            .unwrap_or_default()
    }
}

fn config_map(annotations: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: web, annotations: {annotations}}}}}"
    ))
}

#[test]
fn hooks_and_waves_order_a_resource_leave_it_out_or_are_refused() {
    for (annotations, expected) in [
        ("{}", "Main 0"),
        ("{helm.sh/hook: ''}", "Main 0"),
        ("{helm.sh/hook-weight: '5'}", "Main 0"),
        (
            "{helm.sh/hook: 'pre-install, pre-upgrade', helm.sh/hook-weight: '-5'}",
            "PreHook -5",
        ),
        (
            "{helm.sh/hook: 'post-install,pre-upgrade,pre-rollback'}",
            "PreHook 0",
        ),
        ("{helm.sh/hook: post-upgrade}", "PostHook 0"),
        ("{argocd.argoproj.io/sync-wave: '2'}", "Main 2"),
        (
            "{argocd.argoproj.io/hook: PostSync, helm.sh/hook: pre-install}",
            "PostHook 0",
        ),
        ("{helm.sh/hook: test-success}", "there are no resources"),
        (
            "{helm.sh/hook: 'pre-install,post-delete'}",
            "the hook \"post-delete\"",
        ),
        ("{helm.sh/hook: pre-rollback}", "the hook \"pre-rollback\""),
        (
            "{argocd.argoproj.io/hook: SyncFail}",
            "the hook \"SyncFail\"",
        ),
        (
            "{argocd.argoproj.io/sync-wave: early}",
            "must be a whole number",
        ),
    ] {
        let mut hub = Hub::new();
        let order = hub
            .apply(json!({"resources": [config_map(annotations)]}))
            .spec
            .main
            .order;
        let found = Some(hub.first_problem())
            .filter(|it| !it.is_empty())
            .unwrap_or(format!("{:?} {}", order.phase, order.weight));
        assert!(found.contains(expected), "{annotations}: {found}");
    }
}

#[test]
fn a_bad_manifest_is_named_with_its_place() {
    for (manifest, expected) in [
        (
            "{kind: Service, metadata: {name: web}}",
            "/spec/resources/1 Service \"web\": it has no apiVersion",
        ),
        (
            "{apiVersion: v1, kind: Pod, metadata: {generateName: web-}}",
            "resource 2 (Pod): it has no metadata.name",
        ),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: ../web}}",
            "cannot be the name of an object",
        ),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: 7}}",
            "put it in quotes",
        ),
        (
            "{apiVersion: v1/../x, kind: Pod, metadata: {name: web}}",
            "cannot be an apiVersion",
        ),
        (
            "{apiVersion: example.test/v1, kind: Widget, metadata: {name: web}}",
            "no ready member serves",
        ),
        ("[1]", "resource 2: it has no apiVersion"),
    ] {
        let mut hub = Hub::new();
        assert_eq!(
            hub.apply(json!({"resources": [config_map("{}"), yaml(manifest)]}))
                .spec
                .templates()
                .count(),
            0
        );
        assert!(
            hub.first_problem().contains(expected),
            "{}",
            hub.first_problem()
        );
    }
}

#[test]
fn pods_restart_only_for_a_change_of_the_data_that_they_name() {
    let mut hub = Hub::new();
    let pod = "{containers: [{name: main, envFrom: [{secretRef: {name: web}}]}]}";
    let workload = yaml(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{template: {{spec: {pod}}}}}}}"
    ));
    for (fields, other, expected) in [
        ("stringData: {word: open}", "a", None),
        ("data: {word: b3Blbg==}", "a", None),
        ("data: {word: b3Blbg==}", "b", None),
        ("stringData: {word: shut}", "b", Some("4")),
        ("stringData: {word: shut}", "c", Some("4")),
        // The Pods that the first revision started are right again.
        ("stringData: {word: open}", "c", None),
    ] {
        let secret = yaml(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: web}}, {fields}}}"
        ));
        let mut unnamed = config_map("{}");
        unnamed["data"] = json!({"letter": other});
        let body = render(
            &hub.apply(json!({"resources": [workload, secret, unnamed]}))
                .spec,
            "ash",
        )
        .unwrap()
        .body();
        assert_eq!(
            body["spec"]["template"]["metadata"]["annotations"]["fedhub.io/config-revision"]
                .as_str(),
            expected,
            "{fields} {other}"
        );
    }
}

#[test]
fn overrides_of_whole_maps_neither_hide_nor_cancel_a_restart() {
    let mut hub = Hub::new();
    let workload = yaml(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
          spec: {template: {spec: {containers: [{name: main, envFrom: [{configMapRef: {name: web}}]}]}}}}",
    );
    for (colour, expected) in [("red", None), ("blue", Some("2"))] {
        let overrides = json!([
            {"target": {"kind": "ConfigMap"}, "clusterName": "ash",
             "clusterOverrides": [{"op": "merge", "path": "/", "value": {"data": {"colour": colour}}}]},
            {"target": {"kind": "Deployment"}, "clusterName": "ash",
             "clusterOverrides": [{"op": "add", "path": "/spec/template/metadata", "value": {"annotations": {"own": "1"}}}]},
        ]);
        let spec = json!({"resources": [workload, config_map("{}")], "overrides": overrides});
        let body = render(&hub.apply(spec).spec, "ash").unwrap().body();
        let annotations = &body["spec"]["template"]["metadata"]["annotations"];
        assert_eq!(annotations["own"], "1");
        assert_eq!(annotations["fedhub.io/config-revision"].as_str(), expected);
    }
}

#[test]
fn content_is_checked_and_is_collected_only_when_nothing_uses_it() {
    let mut hub = Hub::new();
    let resources = |note: &str| json!([config_map(&format!("{{note: {note}}}"))]);
    let (first, second, stray) = ["first", "second", "stray"]
        .map(|it| hub.store_content(&resources(it)))
        .into();
    hub.apply(first.clone());
    hub.apply(second.clone());
    let unused = |hub: &Hub, is_gone| {
        Vec::from_iter(
            hub.view
                .unused_content(hub.binding(), is_gone)
                .into_iter()
                .map(|(meta, due)| (json!(meta.name), due)),
        )
    };
    assert_eq!(
        unused(&hub, false),
        [(
            stray["content"]["parts"][0].clone(),
            NOW + Duration::from_secs(600)
        )]
    );
    assert_eq!(unused(&hub, true).len(), 3);

    // However the same manifests are given, they are the same revision.
    assert_eq!(
        hub.apply(json!({"resources": resources("first")}))
            .spec
            .revision()
            .unwrap()
            .0,
        "1"
    );
    hub.apply(json!({"content": {"digest": first["content"]["digest"].as_str().unwrap().replace('a', "b"), "parts": second["content"]["parts"]}}));
    assert!(hub.first_problem().contains("does not have the digest"));

    let bomb = content::pack(&" ".repeat(33 << 20)).unwrap();
    assert!(
        content::unpack(&bomb)
            .unwrap_err()
            .contains("more than the limit of 32 MiB")
    );
}

/// Like the values in `stored.rs`, these may not change.
#[test]
fn what_is_stored_of_an_application() {
    let mut hub = Hub::new();
    let job = yaml(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {parallelism: 1, ttlSecondsAfterFinished: 0}}",
    );
    let spec = &hub.apply(json!({"resources": [job]})).spec;
    assert_eq!(
        spec.content_hash(),
        Some("10e09e4b9cbbbc86acea86d9a5a08dbe")
    );
    let copy = render(spec, "ash").unwrap().body();
    assert_eq!(
        copy["metadata"]["annotations"]["fedhub.io/job-spec"],
        "be3606bf3d13f098af0c1d31c9b5b0bf"
    );
    assert_eq!(content::unpack("KLUv/SAEIQAAW3t9XQ==").unwrap(), "[{}]");
    assert_eq!(
        Cluster::named("ash").fingerprint(),
        "12ae32cb000000007a389052"
    );
}

#[test]
fn a_dependencys_edit_restarts_its_workload_even_if_the_history_arrives_later() {
    let given = yaml("{withDependencies: true, rollout: {}, template: {spec: {template: {}}}}");
    let pins =
        |revision: &str| BTreeMap::from([("configmaps/web".to_owned(), revision.to_owned())]);
    let mut before = parse_spec("Deployment", &given);
    before.set_pins(pins("old"), None);
    let (name, content) = (before.content_hash().unwrap(), before.revision().unwrap().1);

    let mut after = parse_spec("Deployment", &given);
    after.set_pins(pins("new"), Some(name));
    after.set_named_history(
        after.content_hash().unwrap().to_owned(),
        [(name.to_owned(), content)].into_iter(),
    );
    assert!(after.set_pins(pins("new"), Some(name)));
    assert_ne!(
        render(&after, "ash").unwrap().hash(),
        render(&before, "ash").unwrap().hash()
    );
    assert!(!after.is_like(name));
}

#[test]
fn a_restart_is_a_revision_that_reaches_its_workloads_past_any_override() {
    let workload = |kind: &str, name: &str| {
        let pod = yaml("spec: {template: {spec: {containers: [{name: main}]}}}");
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": pod["spec"]})
    };
    let mut spec = yaml(
        "overrides:
- clusterName: ash
  clusterOverrides: [{op: add, path: /spec/template/metadata, value: {annotations: {a: b}}}]",
    );
    spec["resources"] = json!([
        workload("Deployment", "api"),
        workload("Deployment", "web"),
        workload("ReplicaSet", "web"),
    ]);
    let (early, late) = ("2026-05-01T10:00:00Z", "2026-05-01T11:00:00Z");
    let mut hub = Hub::new();
    for (restarted_at, revision, expected) in [
        (json!(null), "1", json!([null, null, null])),
        (json!({}), "1", json!([null, null, null])),
        (
            json!({"deployments.apps/web": late}),
            "2",
            json!([null, late, null]),
        ),
        (
            json!({"deployments.apps/web": late, "*": early}),
            "3",
            json!([early, late, null]),
        ),
        (
            json!({"deployments.apps/web": early, "*": late}),
            "4",
            json!([late, late, null]),
        ),
    ] {
        spec["restartedAt"] = restarted_at;
        let compiled = &hub.apply(spec.clone()).spec;
        assert_eq!(compiled.revision().unwrap().0, revision);
        let times = compiled.copies().into_iter().map(|copy| {
            let template = compiled.template_of("ash", copy).unwrap();
            let body = template.rendering(&Cluster::named("ash")).unwrap().body();
            json!(pods::restarted_at(&body))
        });
        assert_eq!(Value::from_iter(times), expected);
    }
}

/// The Deployments `db` and `web`, and an autoscaler for one of them that reads only a queue.
fn with_autoscaler(of: &str) -> Value {
    let workload = |name: &str| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}});
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "queue"},
        "spec": {
            "scaleTargetRef": {"kind": "Deployment", "name": of},
            "maxReplicas": 5,
            "metrics": [{"type": "External"}],
        },
    });
    json!({"resources": [workload("db"), workload("web"), autoscaler]})
}

#[test]
fn only_an_autoscaler_of_the_scheduled_workload_counts_as_its_own() {
    for (of, expected) in [("db", true), ("web", false)] {
        let mut hub = Hub::new();
        let spec = &hub.apply(with_autoscaler(of)).spec;
        assert_eq!((&*spec.key().name, spec.templates().count()), ("db", 3));
        assert_eq!(spec.has_autoscaler_in("ash"), expected, "{of}");
    }
}

#[test]
fn an_autoscaler_that_the_hub_cannot_follow_halts_nothing_while_the_total_is_0() {
    for (total, is_usable) in [(1, false), (0, true)] {
        let mut hub = Hub::new();
        let config = json!({
            "apiVersion": "core.kubefed.io/v1beta1",
            "kind": "KubeFedConfig",
            "metadata": {"namespace": SYSTEM, "name": "kubefed", "annotations": {"fedhub.io/hub": "h"}},
            "spec": {"scope": "Cluster"},
        });
        hub.store(&kinds::CONFIG, &config);
        hub.view.reload_settings().unwrap();
        let preference = json!({
            "metadata": {"namespace": "shop", "name": "web", "uid": "web-1"},
            "spec": {"targetKind": "Deployment", "totalReplicas": total},
        });
        hub.store(&kinds::PREFERENCE, &preference);
        hub.apply(with_autoscaler("web"));
        let found = hub.view.preference_of(hub.binding()).unwrap();
        assert_eq!(found.is_ok(), is_usable, "{total}: {:?}", found.err());
    }
}

#[test]
fn a_split_that_outlives_its_preference_stays_with_its_workload() {
    for (split, expected) in [(None, "db"), (Some("deployments.apps/web"), "web")] {
        let mut hub = Hub::new();
        let schedule = json!({"split": {"basis": "", "workload": split}});
        let application = json!({
            "metadata": {"namespace": "shop", "name": "app", "uid": "app-1"},
            "spec": with_autoscaler("db"),
            "status": {"schedule": schedule},
        });
        hub.store(&kinds::APPLICATION, &application);
        hub.view.compile_all();
        assert_eq!(&*hub.binding().spec.key().name, expected);
    }
}
