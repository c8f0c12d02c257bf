//! KubeFed's own example manifests, read from the folder that `KUBEFED_FILES` names.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use fedhub_sandbox::Login;

use super::{assert_settled, create_all, documents};
use crate::harness::*;
use crate::stock::{CRD, Federated, assert_nothing_deleted, assert_says};

/// The samples that can propagate, each in the file of its kind's name.
const KINDS: [&str; 8] = [
    "Namespace",
    "ClusterRole",
    "ConfigMap",
    "Deployment",
    "Job",
    "Secret",
    "Service",
    "ServiceAccount",
];
/// Their sample uses fields that Kubernetes has removed.
const INGRESSES: &str = "ingresses";

fn read(file: &str) -> Vec<Value> {
    let folder = std::env::var_os("KUBEFED_FILES")
        .expect("set KUBEFED_FILES to a folder with KubeFed's crds.yaml, config.yaml and samples/");
    let path = PathBuf::from(folder).join(file);
    let text = fs::read_to_string(&path);
    documents(&text.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display())))
}

/// Joins as kubefedctl does: a token in the Secret, and the rest in the spec.
fn join_by_token(system: &Kube, name: &str, member: &Kube) {
    let kubeconfig = member.hub_kubeconfig(Login::Token);
    let (cluster, user) = (
        &kubeconfig["clusters"][0]["cluster"],
        &kubeconfig["users"][0]["user"],
    );
    let metadata = json!({ "name": name });
    let token = json!({ "token": user["token"] });
    system.create(json!({ "kind": "Secret", "metadata": metadata, "stringData": token }));
    let spec = json!({
        "apiEndpoint": cluster["server"],
        "caBundle": cluster["certificate-authority-data"],
        "secretRef": metadata,
        "proxyURL": "",
    });
    let joined =
        system.create(json!({ "kind": "KubeFedCluster", "metadata": metadata, "spec": spec }));
    joined.wait_condition("Ready", "True");
}

/// A running hub with the samples propagated to two members.
struct Federation {
    process: Hub,
    hub: Kube,
    members: [Kube; 2],
    samples: Vec<Object>,
    ingress: Object,
}

impl Federation {
    fn on(hub: Kube) -> Self {
        create_all(&hub, read("samples/namespace.yaml"));
        hub.system().speed_up_probes();
        let members = [fresh_cluster(), fresh_cluster()];
        let process = Hub::start(&hub, &[]);
        join_by_token(&hub.system(), "cluster1", &members[0]);
        join_by_token(&hub.system(), "cluster2", &members[1]);
        let create = |kind: &str| {
            hub.create(read(&format!("samples/federated{}.yaml", kind.to_lowercase())).remove(0))
        };
        let samples = KINDS.map(create).map(Object::landed).into();
        let ingress = create("Ingress");
        for name in ["cluster1", "cluster2"] {
            ingress.wait_code(name, "CreationFailed");
        }
        Self {
            process,
            hub,
            members,
            samples,
            ingress,
        }
    }

    fn assert_landed(&self) {
        let image = "/spec/template/spec/containers/0/image";
        let expected = [
            ("ClusterRole", "/rules/0/verbs", json!([["*"], ["*"]])),
            (
                "ConfigMap",
                "/data",
                json!([{ "A": "ala ma kota" }, { "foo": "bar" }]),
            ),
            ("Deployment", "/spec/replicas", json!([3, 5])),
            ("Deployment", image, json!(["nginx", "nginx:1.17.0-alpine"])),
            (
                "Deployment",
                "/metadata/annotations/foo",
                json!([null, null]),
            ),
            ("Job", "/spec/parallelism", json!([1, 2])),
            ("Secret", "/data/A", json!(["YWxhIG1hIGtvdGE=", ""])),
            ("Service", "/spec/type", json!(["NodePort", "NodePort"])),
            (
                "ServiceAccount",
                "/automountServiceAccountToken",
                json!([true, true]),
            ),
        ];
        for (kind, pointer, values) in expected {
            let sample = &self.samples[KINDS.iter().position(|it| *it == kind).unwrap()];
            let found = self
                .members
                .each_ref()
                .map(|member| sample.copy_at(member).get().pointer(pointer).cloned());
            assert_eq!(json!(found), values, "{kind} at {pointer}");
        }
    }

    fn assert_settled(&self) {
        let [first, second] = &self.members;
        assert_settled(
            &self.process,
            &self.hub,
            &[("cluster1", first), ("cluster2", second)],
            INGRESSES,
        );
    }

    /// The UID and spec of all that users and KubeFed's chart have put on the hub.
    fn contents(&self) -> Vec<[Value; 2]> {
        let settings = ["KubeFedConfig", "KubeFedCluster", "FederatedTypeConfig"];
        let settings = settings
            .into_iter()
            .flat_map(|kind| self.hub.system().list(kind));
        let all = settings.chain(self.samples.iter().map(Object::get));
        all.map(|mut it| [it["metadata"]["uid"].take(), it["spec"].take()])
            .collect()
    }
}

#[test]
#[ignore = "needs KUBEFED_FILES"]
fn the_samples_propagate_on_our_crds() {
    let hub = fresh_cluster();
    hub.fedhub(&["install"]).success();

    let federation = Federation::on(hub);

    federation.assert_landed();
    assert_says(
        &federation.ingress.wait_code("cluster1", "CreationFailed"),
        "spec.rules",
    );
    federation.assert_settled();
}

#[test]
#[ignore = "needs KUBEFED_FILES"]
fn the_samples_propagate_on_kubefeds_crds_and_an_upgrade_loses_nothing() {
    let hub = fresh_cluster();
    create_all(&hub, read("crds.yaml"));
    create_all(&hub, read("config.yaml"));
    let federation = Federation::on(hub.clone());
    federation.assert_landed();
    federation.assert_settled();
    let crds = || {
        BTreeSet::from_iter(
            hub.list(CRD)
                .iter()
                .map(|it| it["metadata"]["uid"].to_string()),
        )
    };
    let (contents, crds_before) = (federation.contents(), crds());
    let audits = federation.members.each_ref().map(Kube::audit);

    hub.fedhub(&["install"]).success();

    // The running hub notices that messages can now be stored.
    for object in federation.samples.iter().chain([&federation.ingress]) {
        object.wait(|it| condition(it, "Propagation")["message"].is_string());
    }
    for sample in &federation.samples {
        sample.propagated();
    }
    assert_eq!(federation.contents(), contents);
    assert!(crds().is_superset(&crds_before));
    federation.assert_landed();
    federation.assert_settled();
    assert_nothing_deleted(&audits);
    let mut writes: Vec<_> = audits.iter().flat_map(Audit::all_writes).collect();
    writes.retain(|write| write.resource != INGRESSES);
    assert!(writes.is_empty(), "the upgrade rewrote copies: {writes:#?}");
}
