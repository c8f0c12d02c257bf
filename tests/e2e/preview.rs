//! `fedhub render`, `validate` and `diff`.

mod diff;

use std::fs;
use std::path::Path;

use fedhub_manifest::Manifests;

use crate::harness::*;
use crate::stock::{Federated, PRICE, on, price_list};

fn file(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "types.kubefed.io/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn prices(clusters: &[&str], data: Value) -> Value {
    let spec = json!({"placement": on(clusters), "template": {"data": data}});
    file("FederatedConfigMap", "prices", spec)
}

fn kubectl_apply(t: &Test, object: &Value) -> Object {
    t.hub
        .kubectl(&["apply", "-f", &scratch_file(object)])
        .success();
    let name = object["metadata"]["name"].as_str().unwrap();
    t.hub
        .object(object["kind"].as_str().unwrap(), name)
        .landed()
}

fn offline(args: &[&str], input: &str) -> Output {
    let mut command = fedhub();
    command.args(args).args(["-f", "-"]);
    run(command, input)
}

#[test]
fn what_render_prints_is_what_the_hub_then_writes() {
    let t = shared();
    let mut object = prices(
        &["ash", "birch"],
        json!({"apple": "3", "note": "0644\nyes\n"}),
    );
    object["spec"]["overrides"] = "
        - clusterSelector: {matchLabels: {ring: early}}
          clusterOverrides:
          - {path: /data/where, valueTemplate: '{{ cluster.labels.region }} {{ cluster.kubernetesVersion }}'}
        - clusterName: birch
          clusterOverrides: [{op: merge, path: /metadata/annotations, value: {tier: 'on'}}]"
        .into_value();
    let arguments = ["render", "-n", &t.ns];
    let printed = t
        .hub
        .fedhub(&[&arguments[..], &["-f", &scratch_file(&object)]].concat())
        .success();
    let mut files: Vec<_> = t.members().map(|it| t.cluster(it.name()).get()).into();
    files.push(object.clone());
    let files = json!({"apiVersion": "v1", "kind": "List", "items": files});
    assert_eq!(offline(&arguments, &files.to_string()).success(), printed);

    let applied = kubectl_apply(&t, &object);
    let written = [&t.ash, &t.birch].map(|member| {
        let mut copy = applied.copy_at(member).get();
        let metadata = copy["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| {
            ![
                "uid",
                "resourceVersion",
                "creationTimestamp",
                "managedFields",
            ]
            .contains(&&**key)
        });
        let annotations = metadata["annotations"].as_object_mut().unwrap();
        annotations.retain(|key, _| !key.starts_with("fedhub.io/"));
        metadata.retain(|_, value| *value != json!({}));
        copy
    });
    let rendered = Manifests::parse("", printed.as_bytes()).complete().unwrap();
    assert_eq!(
        Vec::from_iter(rendered.iter().map(|it| it.value().clone())),
        written
    );
    assert!(printed.starts_with("---\n# cluster: ash\n") && printed.contains("# cluster: birch\n"));
}

#[test]
fn no_name_leads_out_of_the_output_folder() {
    let folder = tempfile::tempdir().unwrap();
    let render = |cluster, role: &str| {
        let role = file(
            "FederatedClusterRole",
            role,
            json!({"placement": on(&[cluster])}),
        );
        let cluster = json!({
            "apiVersion": "core.kubefed.io/v1beta1",
            "kind": "KubeFedCluster",
            "metadata": {"name": cluster},
            "spec": {"secretRef": {"name": "a"}},
        });
        let arguments = ["render", "--output-dir", folder.path().to_str().unwrap()];
        offline(&arguments, &format!("{cluster}{role}"))
    };
    for (cluster, role) in [("..", "a"), ("ash", "../../x")] {
        assert!(render(cluster, role).failure().contains("cannot be named"));
    }
    assert_eq!(render("ash", &"n".repeat(253)).success(), "");
    let roles = "ash/_cluster/clusterroles.rbac.authorization.k8s.io";
    assert_eq!(fs::read_dir(folder.path().join(roles)).unwrap().count(), 1);
    assert!(render("ash", "a").failure().contains("not empty"));
}

#[test]
fn validate_passes_the_samples_and_goes_on_after_a_syntax_error() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    offline(
        &["validate", "--strict", "-f", samples.to_str().unwrap()],
        "",
    )
    .success();
    assert!(offline(&["validate"], "").failure().contains("no object"));
    let misspelt = file("FederatedJob", "a", json!({"templat": {}}));
    let broken = scratch_file("a: [");
    let output = offline(&["validate", "-f", &broken], &misspelt.to_string());
    assert_eq!(output.code, Some(1));
    assert!(
        output.stdout.contains(&format!("{broken}:1:")),
        "{output:#?}"
    );
    assert!(
        output
            .stdout
            .contains("<stdin>:1:96: error: spec: unknown field \"templat\""),
        "{output:#?}"
    );
}

#[test]
fn a_warning_cannot_steer_the_terminal() {
    let owner = json!({"kind": "Job", "name": "\x1b[2J", "controller": true});
    let metadata = json!({"name": "a", "ownerReferences": [owner]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
    let warning = offline(&["federate"], &pod.to_string()).stderr;
    assert_eq!(warning, "warning: skipped Pod a: Job  [2J controls it\n");
}
