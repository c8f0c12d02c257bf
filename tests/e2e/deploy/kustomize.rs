//! The Kustomize base, and its component for `Namespaced` scope.

use std::fs;
use std::os::unix::fs::symlink;

use super::workout::workout;
use super::{CRD, ROOT, all_of, container, rendered, rights, the};
use crate::harness::*;

/// The commands of docs/installing.md. An empty namespace leaves it to the objects.
fn apply(cluster: &Kube, folder: &str) {
    let (cluster, crds) = (cluster.within(""), format!("{ROOT}/config/crds"));
    cluster.kubectl(&["apply", "-f", &crds]).success();
    (cluster.kubectl(&["wait", "--for=condition=Established", "-f", &crds])).success();
    cluster.kubectl(&["apply", "-k", folder]).success();
}

#[test]
fn the_base_gives_a_working_hub_like_the_charts() {
    let (system, base) = (fresh_cluster().system(), format!("{ROOT}/deploy/kustomize"));
    apply(&system, &base);
    assert_eq!(system.list("FederatedTypeConfig").len(), 10);
    workout(&system, &system.federate_namespace("shop").kube);

    let built = system.within("").kubectl(&["kustomize", &base]).success();
    let built: Vec<Value> = serde_saphyr::from_multiple(&built).unwrap();
    assert!(
        all_of(&built, CRD).is_empty(),
        "`kubectl delete -k` would delete them"
    );
    let chart = rendered("{}");
    for kind in ["Deployment", "PodDisruptionBudget", "Service"] {
        let [ours, charts] = [&built, &chart].map(|objects| {
            let mut spec = the(objects, kind)["spec"].clone();
            spec["template"]["metadata"].take();
            spec
        });
        assert_eq!(ours, charts);
    }
    let image = concat!("fedhub:", env!("CARGO_PKG_VERSION"));
    assert_eq!(container(the(&built, "Deployment"))["image"], image);
}

#[test]
fn an_overlay_confines_the_hub_to_a_namespace_of_its_choice() {
    let folder = tempfile::tempdir().unwrap();
    symlink(ROOT, folder.path().join("fedhub")).unwrap();
    let overlay = json!({
        "namespace": "team",
        "resources": ["fedhub/deploy/kustomize"],
        "components": ["fedhub/deploy/kustomize/namespaced"],
    });
    let file = folder.path().join("kustomization.yaml");
    fs::write(file, overlay.to_string()).unwrap();

    let system = fresh_cluster().within("team");
    apply(&system, folder.path().to_str().unwrap());
    workout(&system, &system);
    rights::assert_confined(&system);
}
