//! Fields that a member fills in survive the hub's writes, whether it applies or replaces.

use fedhub_api::{ApiResource, Scope};

use crate::copies::{
    IMAGE, assert_goes_quiet, author, container, deployment, override_in, revise, set,
};
use crate::harness::*;
use crate::stock::{CustomType, Federated, assert_says, workload};

/// One propagated object for each policy that writes over a member's edits.
fn under_both_policies(t: &Test, kind: &str, spec: impl Document) -> [Object; 2] {
    let mut spec = spec.into_value();
    ["Correct", "Overwrite"].map(|drift| {
        spec["drift"] = drift.into();
        author(t, kind, &drift.to_lowercase(), spec.clone()).landed()
    })
}

/// Makes the hub write every copy again, and returns the one in `ash`.
#[track_caller]
fn rewrite(t: &Test, federated: &Object) -> Value {
    let round = unique("round");
    revise(
        federated,
        "/metadata",
        json!({ "labels": { "round": round } }),
    )
    .propagated();
    let copy = federated.copy_at(&t.ash).get();
    assert_eq!(copy["metadata"]["labels"]["round"], round);
    copy
}

#[test]
fn an_edit_is_one_write_that_keeps_what_a_members_controller_added() {
    const REVISION: &str = "deployment.kubernetes.io/revision";
    let t = shared();
    let mut template = deployment();
    container(&mut template)["resources"] = json!({ "requests": { "cpu": "0.5" } });
    let spec = json!({ "template": template, "placement": { "clusterSelector": {} } });

    for kiosk in under_both_policies(&t, "Deployment", spec) {
        let copy = kiosk.copy_at(&t.ash);
        let audits = [t.ash.audit(), t.birch.audit()];
        copy.annotate(REVISION, "1")
            .patch("metadata: {finalizers: [example.test/hold]}");
        t.barrier();

        revise(&kiosk, IMAGE, "kiosk:2").propagated();

        t.barrier();
        for writes in audits.map(|audit| audit.writes()) {
            assert_eq!(writes.len(), 1, "{writes:#?}");
        }
        let copy = copy.get();
        assert_eq!(copy.pointer(IMAGE).unwrap(), "kiosk:2");
        assert_eq!(copy["metadata"]["annotations"][REVISION], "1");
        assert_eq!(copy["metadata"]["finalizers"], json!(["example.test/hold"]));
        // In cedar the controller is real.
        kiosk
            .copy_at(&t.cedar)
            .wait(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
        kiosk.wait(|it| entry(it, "cedar")["health"] == "Healthy");
    }
    assert_goes_quiet(&t);
}

#[test]
fn a_service_keeps_its_addresses_and_node_ports() {
    let t = shared();
    let spec = "
        template:
          spec:
            type: LoadBalancer
            externalTrafficPolicy: Local
            ports: [{name: web, port: 80}, {name: dns, port: 53, protocol: UDP}]";

    for service in under_both_policies(&t, "Service", spec) {
        let copy = service.copy_at(&t.ash);
        let allocated = copy.get()["spec"].take();
        assert!(allocated["healthCheckNodePort"].is_number());
        assert_eq!(rewrite(&t, &service)["spec"], allocated);

        revise(
            &service,
            "/spec/ports/0",
            json!({ "name": "tls", "port": 443 }),
        )
        .propagated();
        let mut widened = copy.get()["spec"].take();
        assert_eq!(
            widened["ports"].as_array_mut().unwrap().remove(0)["port"],
            443
        );
        assert_eq!(widened, allocated);

        let internal = "{type: ClusterIP, ports: [{name: web, port: 80}]}";
        revise(&service, "/spec", internal.into_value()).propagated();
        let internal = copy.get()["spec"].take();
        assert_eq!(internal["clusterIP"], allocated["clusterIP"]);
        assert_eq!(internal["ports"][0]["nodePort"], Value::Null);
    }
    assert_goes_quiet(&t);
}

#[test]
fn a_service_account_keeps_its_secrets() {
    let t = shared();
    for account in under_both_policies(&t, "ServiceAccount", "template: {secrets: []}") {
        let added = "{secrets: [{name: token}], imagePullSecrets: [{name: registry}]}";
        account.copy_at(&t.ash).patch(added);

        let copy = rewrite(&t, &account);

        assert_eq!(copy["secrets"], json!([{ "name": "token" }]));
        assert_eq!(copy["imagePullSecrets"], json!([{ "name": "registry" }]));
    }
    assert_goes_quiet(&t);
}

#[test]
fn retain_replicas_leaves_scaling_to_the_member_unless_overridden() {
    let t = shared();
    let spec = json!({ "retainReplicas": true, "template": deployment() });

    for kiosk in under_both_policies(&t, "Deployment", spec) {
        let [scaled, unscaled] = [&t.ash, &t.birch].map(|member| kiosk.copy_at(member));
        let replicas = || [&scaled, &unscaled].map(|copy| copy.get()["spec"]["replicas"].take());
        assert_eq!(replicas(), [2, 2]);

        set(&scaled, "/spec/replicas", 7);
        revise(&kiosk, "/spec/replicas", 3);
        rewrite(&t, &kiosk);
        assert_eq!(replicas(), [7, 2]);

        override_in(&kiosk, "birch", "[{path: /spec/replicas, value: 4}]").propagated();
        assert_eq!(replicas(), [7, 4]);

        kiosk.patch("spec: {retainReplicas: false}").propagated();
        assert_eq!(replicas(), [3, 4]);

        kiosk.patch("spec: {retainReplicas: true}");
        rewrite(&t, &kiosk);
        assert_eq!(replicas(), [3, 4]);
    }
    assert_goes_quiet(&t);
}

#[test]
fn a_job_keeps_its_generated_selector_and_a_rejected_update_is_reported() {
    let t = shared();
    let spec = json!({ "template": workload("Never", json!({})) });

    for tally in under_both_policies(&t, "Job", spec) {
        let copy = tally.copy_at(&t.ash);
        let original = copy.get();
        assert_eq!(rewrite(&t, &tally)["spec"], original["spec"]);

        revise(&tally, IMAGE, "kiosk:2");
        assert_says(
            &tally.wait_code("ash", "UpdateFailed"),
            "field is immutable",
        );
        assert_eq!(tally.wait_reason("CheckClusters")["status"], "False");

        revise(&tally, IMAGE, "kiosk:1").propagated();
        assert_eq!(copy.uid(), original["metadata"]["uid"]);
    }
    assert_goes_quiet(&t);
}

#[test]
fn an_aggregated_cluster_role_keeps_its_rules() {
    let t = shared();
    let rules = json!([{ "apiGroups": [""], "resources": ["pods"], "verbs": ["get"] }]);
    let template = "{aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, rules: []}";
    for drift in ["Correct", "Overwrite"] {
        let name = format!("{}-{}", t.ns, drift.to_lowercase());
        let spec = json!({ "drift": drift, "template": template.into_value() });
        let role = author(&t, "ClusterRole", &name, spec).landed();
        set(&role.copy_at(&t.ash), "/rules", rules.clone());

        assert_eq!(rewrite(&t, &role)["rules"], rules);
    }
    assert_goes_quiet(&t);
}

#[test]
fn a_bound_claim_is_resized_and_keeps_its_volume() {
    const KIND: &str = "PersistentVolumeClaim";
    const SIZE: &str = "/spec/resources/requests/storage";
    let t = exclusive();
    let claims = CustomType::new(
        ApiResource::new("", "v1", KIND, "persistentvolumeclaims", Scope::Namespaced),
        ApiResource::new(
            "types.kubefed.io",
            "v1beta1",
            "FederatedPersistentVolumeClaim",
            "federatedpersistentvolumeclaims",
            Scope::Namespaced,
        ),
    );
    claims.define_on(&t.hub);
    claims.enable_on(&t.hub);
    let members = [&t.ash, &t.birch];
    for member in members {
        member.apply(json!({
            "kind": "StorageClass",
            "metadata": { "name": t.ns },
            "provisioner": "example.test/disks",
            "allowVolumeExpansion": true,
        }));
    }
    let claim = json!({ "spec": {
        "storageClassName": t.ns,
        "accessModes": ["ReadWriteOnce"],
        "resources": { "requests": { "storage": "2Gi" } },
    }});

    for ledger in under_both_policies(&t, KIND, json!({ "template": claim })) {
        let uids = members.map(|member| {
            let copy = ledger.copy_at(member);
            set(&copy, "/spec/volumeName", member.name());
            copy.patch_status("{phase: Bound, capacity: {storage: 2Gi}}")
                .uid()
        });

        revise(&ledger, SIZE, "3Gi").propagated();

        for (member, uid) in members.into_iter().zip(uids) {
            let copy = ledger.copy_at(member).get();
            assert_eq!(copy.pointer(SIZE).unwrap(), "3Gi");
            assert_eq!(copy["spec"]["volumeName"], member.name());
            assert_eq!(copy["metadata"]["uid"], uid);
        }
    }
    assert_goes_quiet(&t);
    assert_eq!(t.hub.list("Event"), [] as [Value; 0]);
}
