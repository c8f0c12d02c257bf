use fedhub_core::kinds;
use fedhub_manifest::Manifests;
use futures::executor::block_on;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::Preview;
use crate::loader::Loader;
use crate::verbs::render::copies::RenderedCopies;
use crate::verbs::validate::{FileProblem, validate};

const FLEET: &str = "
apiVersion: core.kubefed.io/v1beta1
kind: KubeFedCluster
metadata: {name: ash, labels: {region: eu}}
spec: {secretRef: {name: ash}}
---
apiVersion: core.kubefed.io/v1beta1
kind: KubeFedCluster
metadata: {name: birch}
spec: {secretRef: {name: birch}}
";

/// Four lines, so that `spec` starts on the fifth.
fn federated(kind: &str, spec: &str) -> String {
    format!(
        "apiVersion: types.kubefed.io/v1beta1\nkind: Federated{kind}\n\
         metadata: {{name: shop, namespace: shop}}\nspec:{spec}\n---\n"
    )
}

fn with<T>(text: &str, then: impl FnOnce(Preview<'_>) -> T) -> T {
    then(Preview {
        objects: &Manifests::parse("f", text.as_bytes()).complete().unwrap(),
        namespace: "default",
        system_namespace: "kube-federation-system",
    })
}

#[track_caller]
fn assert_finds(text: &str, expected: &[&str]) {
    let mut found = with(text, |preview| block_on(validate(&preview))).unwrap();
    found.sort();
    let line = |it: &FileProblem| {
        format!(
            "{}:{} {:?} {}",
            it.line.unwrap(),
            it.column.unwrap(),
            it.severity,
            it.message
        )
    };
    let found: Vec<_> = found.iter().map(line).collect();
    let fits = |(found, expected): (&String, &&str)| {
        let (start, rest) = expected.split_once('*').unwrap();
        found.starts_with(start) && found.contains(rest)
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(fits),
        "{found:#?}"
    );
}

fn render(text: &str) -> (Vec<(String, Value)>, Vec<String>) {
    let renderer = with(text, |preview| {
        block_on(RenderedCopies::of(&preview, None, &[]))
    });
    let (copies, failures): (Vec<_>, Vec<_>) = renderer.unwrap().unzip();
    let copies = copies.iter().flatten();
    let copies = copies.map(|it| (it.cluster.to_string(), it.rendering.body()));
    (copies.collect(), failures.concat())
}

#[test]
fn every_problem_is_found_once_and_in_its_place() {
    let spec = "
  placment: {}
  template:
    replicas: 2
    spec:
      selector: {}
      paused: 'yes'
      template:
        spec:
          containers:
          - {name: web, imagee: web}
  overrides:
  - clusterName: ash
    clusterOverrides:
    - {path: /spec/nowhere/a, value: 1}
    - {path: /spec/template/spec/containers/3/image, value: web}
    - {op: move, path: /spec/paused}
    - {path: /spec/replcas, value: 3}
    - path: /spec/template/spec/containers/-
      op: add
      value: {name: side, comand: [sh]}
  - clusterName: ash";
    assert_finds(
        &federated("Deployment", spec),
        &[
            r#"5:3 Error*did you mean "placement""#,
            r#"7:5 Error*belongs under "spec""#,
            "10:7 Error*must be true or false",
            r#"14:25 Error*did you mean "image""#,
            r#"18:7 Error*no key "nowhere" (for ash)"#,
            r#"19:7 Error*no item "3""#,
            "20:7 Error*op must be",
            r#"21:7 Error*did you mean "replicas""#,
            r#"24:27 Error*did you mean "command""#,
            "25:5 Error*more than one entry",
        ],
    );
}

#[test]
fn what_depends_on_unknown_labels_is_judged_only_with_the_clusters() {
    let spec = "
  placement: {clusterSelector: {}}
  overrides:
  - clusterSelector: {matchLabels: {region: eu}}
    clusterOverrides: [{path: /data, value: {}}]
  - clusterName: birch
    clusterOverrides:
    - {path: /data/a, value: b}
    - {path: /metadata/labels/r, valueTemplate: '{{ cluster.labels.region }}'}
    - {path: /metadata/labels/v, valueTemplate: '{{ cluster.kubernetesVersion }}'}";
    let map = federated("ConfigMap", spec);
    assert_finds(&map, &[]);
    assert_finds(
        &(map + FLEET),
        &["11:7 Error*(for birch)", "12:7 Error*valueTemplate"],
    );
}

#[test]
fn kinds_names_and_duplicates_are_checked_for_the_hubs_objects_alone() {
    let placed = federated("Role", " {placement: {clusters: [{name: brich}]}}");
    let other = "apiVersion: example.test/v1\nkind: FederatedJob\nspec: {a: 1, a: 2}\n---\n";
    let rest = [
        federated("Deploymnt", " {}"),
        federated("Widget", " {drift: 1, drift: Report}"),
    ];
    assert_finds(
        &format!("{placed}{placed}{}{other}{other}{FLEET}", rest.concat()),
        &[
            r#"4:32 Warning*did you mean "birch""#,
            "8:12 Error*replaces the one at f:1:1",
            "9:32 Warning*brich",
            "12:1 Error*did you mean FederatedDeployment",
            "17:1 Warning*do not show which type",
            "19:18 Error*repeated",
        ],
    );
}

#[test]
fn a_stage_after_one_that_takes_all_is_doubtful() {
    let spec = "
  placement: {clusterSelector: {}}
  rollout:
    stages:
    - {name: canary, clusterSelector: {matchLabels: {ring: canary}}}
    - {name: rest}
    - {name: late, clusterSelector: {matchLabels: {ring: late}}}";
    assert_finds(&federated("ConfigMap", spec), &["10:7 Warning*gets none"]);
}

#[test]
fn a_secrets_problem_does_not_quote_it() {
    let secret = federated("Secret", " {template: {data: {pin: hunter!}}}");
    assert_finds(&secret, &["4:26 Error*data.pin: must be base64"]);
    let found = with(&secret, |preview| block_on(validate(&preview)));
    assert!(!format!("{found:?}").contains("hunter"));
}

#[test]
fn a_federated_namespace_limits_placement_and_its_absence_does_not() {
    let map = federated("ConfigMap", " {placement: {clusterSelector: {}}}");
    let namespace = federated("Namespace", " {placement: {clusters: [{name: birch}]}}");
    let places = |text: String| -> Vec<_> {
        let copies = render(&text).0.into_iter();
        copies
            .map(|(cluster, body)| format!("{cluster} {}", body["kind"].as_str().unwrap()))
            .collect()
    };
    assert_eq!(
        places(format!("{map}{FLEET}")),
        ["ash ConfigMap", "birch ConfigMap"]
    );
    assert_eq!(
        places(format!("{map}{namespace}{FLEET}")),
        ["birch Namespace", "birch ConfigMap"]
    );
}

#[test]
fn other_kinds_and_sources_are_rendered_from_the_files() {
    let on_ash = "placement: {clusters: [{name: ash}]}";
    let text = [
        federated("ClusterRoleBinding", &format!(" {{{on_ash}}}")),
        federated("Secret", &format!(" {{{on_ash}, source: {{name: vault}}}}")),
        federated(
            "Widget",
            &format!(" {{{on_ash}, template: {{apiVersion: example.test/v2}}}}"),
        ),
        "apiVersion: v1\nkind: Secret\nstringData: {pin: first}\n\
         metadata: {name: vault, namespace: shop, labels: {fedhub.io/federate: 'true'}}\n---"
            .to_owned(),
    ];
    let text = text.concat() + FLEET;
    let (copies, failures) = render(&text);
    let facts = |(_, it): &(String, Value)| {
        json!([it["apiVersion"], it["metadata"]["namespace"], it["data"]])
    };
    assert_eq!(
        (Value::from_iter(copies.iter().map(facts)), failures),
        (
            json!([
                ["rbac.authorization.k8s.io/v1", null, null],
                ["v1", "shop", {"pin": "Zmlyc3Q="}],
                ["example.test/v2", "shop", null],
            ]),
            vec![]
        )
    );
    let (copies, failures) = render(&text.replace("'true'", "'false'"));
    assert_eq!(copies.len(), 2);
    assert!(
        failures.concat().contains("cannot take the data"),
        "{failures:?}"
    );
}

#[test]
fn a_preference_is_checked_in_any_namespace() {
    let preference = |name, spec: &str| {
        format!(
            "apiVersion: scheduling.kubefed.io/v1alpha1\nkind: ReplicaSchedulingPreference\n\
             metadata: {{name: {name}, namespace: shop}}\nspec:{spec}\n---\n"
        )
    };
    let wrong = "
  targetKind: Deploymnt
  totalReplicas: -1
  clusters:
    '*': {wieght: 1}
    ash: {minReplicas: 3, maxReplicas: 2}
    brich: {weight: 1}";
    let right =
        " {targetKind: FederatedDeployment, totalReplicas: 0, clusters: {'*': {weight: 1}}}";
    let unweighted =
        " {targetKind: FederatedDeployment, totalReplicas: 3, clusters: {ash: {minReplicas: 2}}}";
    assert_finds(
        &preference("c", unweighted),
        &["4:59 Warning*no entry has a weight"],
    );
    assert_finds(&preference("c", &unweighted.replace("ash", "'*'")), &[]);
    for (autoscale, expected) in [
        ("minReplicas: 0", "4:*must be at least 1"),
        ("minReplicas: 6", "4:*must not be above maxReplicas"),
        ("metrics: [{type: Resource}]", "4:*must have resource"),
    ] {
        let autoscale = format!("autoscale: {{maxReplicas: 5, {autoscale}}}");
        let spec = right.replace("totalReplicas: 0", &autoscale);
        assert_finds(&preference("c", &spec), &[expected]);
    }
    let tiered = " {targetKind: Deployment, totalReplicas: 3, clusterSelectors: [{priority: 1, clusterSelector: {matchLabels: {env: prod}}}]}";
    assert_finds(&preference("c", tiered), &[]);
    assert_finds(
        &preference("c", &tiered.replace("prod", "'pr od'")),
        &["4:*Error spec.clusterSelectors[0]"],
    );
    assert_finds(
        &(preference("a", wrong) + &preference("b", right) + FLEET),
        &[
            r#"5:3 Error*did you mean "FederatedDeployment""#,
            "6:3 Error*must be at least 0",
            r#"8:11 Error*did you mean "weight""#,
            "9:5 Error*must not be above maxReplicas",
            r#"10:5 Warning*did you mean "birch""#,
        ],
    );
}

#[test]
fn what_no_server_would_take_is_neither_valid_nor_rendered() {
    let good = federated("ConfigMap", " {placement: {clusterSelector: {}}}");
    for (right, wrong, expected) in [
        ("name: shop", "name: Shop", "3:12 Error*cannot be named"),
        ("space: shop", "space: a.b", "3:24 Error*a namespace cannot"),
        (
            "{name",
            "{labels: {v: 1+a}, name",
            "3:21 Error*not a valid value",
        ),
        (
            "types.kubefed.io/v1beta1",
            "v1",
            "1:1 Error*in types.kubefed.io/v1beta1",
        ),
    ] {
        let text = good.replace(right, wrong) + FLEET;
        assert_finds(&text, &[expected]);
        let rendered = with(&text, |it| {
            block_on(RenderedCopies::of(&it, None, &[])).is_ok()
        });
        assert!(!rendered, "{wrong}");
    }
}

/// Four lines, as with [`federated`].
fn deployable(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: core.hybridapp.io/v1alpha1\nkind: Deployable\n\
         metadata: {{name: {name}, namespace: shop}}\nspec:{spec}\n---\n"
    )
}

#[test]
fn each_of_a_deployables_templates_and_dependencies_is_checked() {
    let spec = "
  hybridtemplates:
  - template: {apiVersion: v1, kind: ConfigMap, dtaa: {}}
  - template: {apiVersion: kubevirt.io/v1, kind: VirtualMachine}
  dependencies:
  - {kind: Secret, name: pin, namespace: other}";
    assert_finds(
        &deployable("app", spec),
        &[
            r#"6:49 Error*did you mean "data""#,
            "7:5 Warning*not enabled",
            "9:5 Error*only its own",
        ],
    );
}

#[test]
fn deployables_are_rendered_with_the_dependencies_in_the_files() {
    let spec = "
  placement: {deployers: [{name: ash}]}
  hybridtemplates: [{template: {apiVersion: v1, kind: ServiceAccount}}]
  dependencies: [{kind: Secret, name: pin}]";
    let apps = deployable("a", spec) + &deployable("b", spec) + FLEET;
    let secret = "apiVersion: v1\nkind: Secret\nstringData: {pin: first}\n\
        metadata: {name: pin, namespace: shop, labels: {fedhub.io/federate: 'true'}}\n---\n";

    let (copies, failures) = render(&format!("{secret}{apps}"));
    let names = Vec::from_iter(copies.iter().map(|(_, it)| &it["metadata"]["name"]));
    assert_eq!(names, ["pin", "a", "b"], "{failures:?}");
    assert_eq!(copies[0].1["data"]["pin"], "Zmlyc3Q=");
    assert!(failures.is_empty(), "{failures:?}");

    for (text, cause) in [
        (apps.clone(), "add it to the files"),
        (
            secret.replace("'true'", "'false'") + &apps,
            "with the label",
        ),
        (apps.replace("[{name: ash}]", "[{name: ahs}]"), "ahs"),
    ] {
        let failures = render(&text).1;
        assert!(failures.concat().contains(cause), "{failures:?}");
    }
}

#[test]
fn a_deployable_cannot_leave_a_cluster_that_has_its_claim() {
    let loader = Loader::without_hub("kube-federation-system");
    let mut view = with(FLEET, |it| block_on(it.apply(loader))).unwrap().0.view;
    let copies = json!([{"resource": "persistentvolumeclaims", "name": "data"}]);
    let app = json!({
        "metadata": {"name": "app", "namespace": "shop"},
        "spec": {
            "placement": {"deployerLabels": {}},
            "hybridtemplates": [{"template": {"kind": "Deployment"}}],
        },
        "status": {"perDeployerStatus": {
            "kube-federation-system/ash": {"cluster": "ash", "copies": copies},
        }},
    });
    let stored = view.store(
        &kinds::DEPLOYABLE.resource,
        &to_raw_value(&app).unwrap(),
        true,
    );
    let key = stored.unwrap().unwrap().key;
    view.compile_all();

    let app = view.object(&key).unwrap();
    assert!(
        view.can_leave(app, "ash")
            .unwrap_err()
            .contains("would remove it")
    );
    assert_eq!(view.can_leave(app, "birch"), Ok(()));
}

#[test]
fn a_deployer_that_the_files_lack_is_doubtful_if_they_have_clusters() {
    let app = deployable(
        "app",
        " {placement: {deployers: [{name: ash}, {name: brich}]}}",
    );
    assert_finds(&app, &[]);
    assert_finds(&(app + FLEET), &["4:45 Warning*brich"]);
}

#[test]
fn an_applications_resources_and_overrides_are_checked_in_their_places() {
    let application = |more: &str| {
        format!(
            "apiVersion: fedhub.io/v1alpha1
kind: FederatedApplication
metadata: {{name: shop, namespace: shop}}
spec:
  placement: {{clusterSelector: {{}}}}
  resources:
  - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: web}}, data: {{port: 80}}}}
  - {{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{}}}}
  - {{apiVersion: v1, kind: ResourceQuota, metadata: {{name: web}}}}
  overrides:
  - {{target: {{kind: Job}}, clusterOverrides: []}}
  - target: {{kind: Service}}
    clusterName: ash
    clusterOverrides: [{{op: add, path: /spec/tpye, value: NodePort}}]
---{FLEET}{more}"
        )
    };
    let port = r#"7:69 Error*ConfigMap "web": data.port: must be a string"#;
    assert_finds(
        &application(""),
        &[
            port,
            "9:5 Warning*may not hold this kind",
            "11:6 Warning*overrides[0].target matches no resource",
            r#"14:24 Error*did you mean "type"? (for ash)"#,
        ],
    );
    let namespace = federated("Namespace", " {placement: {clusterSelector: {}}}");
    assert_finds(
        &application(&format!("---\n{namespace}")),
        &[port, "9:5 Error*may not hold this kind"],
    );
}
