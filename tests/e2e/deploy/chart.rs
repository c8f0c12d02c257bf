//! The chart, without a cluster.

use super::{CHART, CRD, ROOT, all_of, container, helm, rendered, template, the};
use crate::harness::*;

#[test]
fn it_lints_and_its_archive_holds_the_crds() {
    helm(&["lint", "--strict", CHART]).success();

    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    helm(&["package", CHART, "--destination", folder]).success();
    let archive = format!("{folder}/fedhub-{}.tgz", env!("CARGO_PKG_VERSION"));
    let crds = helm(&["show", "crds", &archive]).success();
    let crds: Vec<Value> = serde_saphyr::from_multiple(&crds).unwrap();
    let mut install = fedhub();
    install.args(["install", "-o", "yaml"]);
    let installed: Vec<Value> = serde_saphyr::from_multiple(&run(install, "").success()).unwrap();
    let is_crd = |object: &&Value| object["kind"] == "CustomResourceDefinition";
    assert_eq!(crds.len(), installed.iter().filter(is_crd).count());
}

/// The archive that Flux makes of a repository leaves links out.
#[test]
fn it_has_no_symbolic_link() {
    let mut find = std::process::Command::new("find");
    find.current_dir(ROOT).args([CHART, "-type", "l"]);
    assert_eq!(run(find, "").success(), "");
}

#[test]
fn the_schema_refuses_bad_values() {
    let refusal = template(
        "
        replicaCount: 3
        scope: cluster
        image: {digest: latest}
        listen: {port: 80}
        rbac: {extraRules: [{apiGroups: [acme.example], resources: ['*']}]}",
    )
    .failure();
    for named in ["replicaCount", "scope", "digest", "port", "verbs"] {
        assert!(refusal.contains(named), "{named}: {refusal}");
    }
}

#[test]
fn a_hub_without_an_election_is_refused() {
    let refusal = template("extraArgs: [--leader-elect=false]").failure();
    assert!(refusal.contains("two Pods write at once"), "{refusal}");
}

#[test]
fn the_config_leaves_adoption_to_the_default() {
    let objects = rendered("{}");
    assert_eq!(
        the(&objects, "KubeFedConfig")["spec"],
        json!({"scope": "Cluster"})
    );
}

#[test]
fn for_gitops_tools_nothing_that_holds_state_is_pruned_or_a_hook() {
    let objects = rendered("scope: Namespaced");
    assert_eq!(all_of(&objects, "FederatedTypeConfig").len(), 10);
    assert_eq!(
        the(&objects, "KubeFedConfig")["spec"]["scope"],
        "Namespaced"
    );
    assert!(!all_of(&objects, CRD).is_empty());
    for kind in [CRD, "FederatedTypeConfig", "KubeFedConfig"] {
        for object in all_of(&objects, kind) {
            let expected = json!({
                "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
                "helm.sh/resource-policy": "keep",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            });
            assert_eq!(object["metadata"]["annotations"], expected, "{kind}");
        }
    }
}

#[test]
fn an_operation_that_is_switched_off_has_no_rights() {
    let switches = [
        (
            "clusterAdoption",
            "--cluster-adoptions=false",
            "clusteradoptions",
        ),
        ("deployable", "--deployables=false", "core.hybridapp.io"),
        (
            "evacuationPlan",
            "--evacuation-plans=false",
            "evacuationplans",
        ),
        ("nodeReload", "--node-reloads=false", "nodereloads"),
    ];
    for off in [&switches[..2], &switches[2..]] {
        let values: serde_json::Map<_, _> = (off
            .iter()
            .map(|(name, ..)| (name.to_string(), json!(false))))
        .collect();
        let objects = rendered(json!({ "operations": values }));
        let args = container(the(&objects, "Deployment"))["args"].to_string();
        let roles = json!(all_of(&objects, "ClusterRole")).to_string();
        for switch @ (_, flag, granted) in &switches {
            assert_eq!(args.contains(flag), off.contains(switch), "{args}");
            assert_eq!(roles.contains(granted), !off.contains(switch), "{granted}");
        }
    }
}

#[test]
fn values_reach_their_objects() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let objects = rendered(format!(
        "
        image: {{repository: team/fedhub, digest: '{digest}'}}
        createSettings: false
        listen: {{address: '::', port: 9000}}
        credentialPlugins: ['sign --as \"a: $(b)\" {{cluster}}']
        podLabels: {{team: fruit, app.kubernetes.io/name: other}}
        nodeSelector: {{pool: system}}
        volumeMounts: [{{name: tools, mountPath: /tools}}]
        serviceMonitor: {{enabled: true, labels: {{release: watchers}}}}
        alerts: {{enabled: true}}"
    ));
    assert!(all_of(&objects, "KubeFedConfig").is_empty());

    let deployment = the(&objects, "Deployment");
    let (pod, container) = (&deployment["spec"]["template"], container(deployment));
    assert_eq!(container["image"], format!("team/fedhub@{digest}"));
    assert_eq!(container["args"][2], "--listen=[::]:9000");
    assert_eq!(
        container["args"][6],
        r#"--allow-credential-plugin=sign --as "a: $$(b)" {cluster}"#
    );
    assert_eq!(container["volumeMounts"][0]["mountPath"], "/tools");
    assert_eq!(pod["spec"]["nodeSelector"]["pool"], "system");
    assert_eq!(pod["metadata"]["labels"]["team"], "fruit");
    assert_eq!(
        pod["metadata"]["labels"]["app.kubernetes.io/name"],
        "fedhub"
    );

    let (monitor, service) = (the(&objects, "ServiceMonitor"), the(&objects, "Service"));
    assert_eq!(monitor["metadata"]["labels"]["release"], "watchers");
    assert_eq!(
        monitor["spec"]["endpoints"][0]["port"],
        service["spec"]["ports"][0]["name"]
    );
    let alert = &the(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"][0];
    let own_series = format!(r#"{{job="fedhub", namespace="{SYSTEM_NAMESPACE}"}}"#);
    let expression = alert["expr"].as_str().unwrap();
    assert!(expression.contains(&own_series), "{expression}");
}

#[test]
fn an_inventory_gives_rights_in_its_own_namespaces_only() {
    let may_join = |objects: &[Value]| {
        let joining = json!({
            "apiGroups": ["core.kubefed.io"], "resources": ["kubefedclusters"], "verbs": ["create"],
        });
        json!(all_of(objects, "Role"))
            .to_string()
            .contains(&joining.to_string())
    };
    assert!(!may_join(&rendered(
        "inventory: {publishClusterProfiles: [queue]}"
    )));

    let objects = rendered(
        "
        inventory:
          publishClusterProfiles: [queue]
          joinClusterProfiles: [fleet]
          joinClusterAPI: [machines]
          followLabels: true
          providers: [{name: cloud, execConfig: {command: sign}, allowedHosts: [elm.example]}]",
    );
    assert!(may_join(&objects));
    let for_plugins = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]});
    let roles = json!(all_of(&objects, "Role")).to_string();
    assert!(roles.contains(&for_plugins.to_string()), "{roles}");
    assert!(
        !json!(all_of(&objects, "ClusterRole"))
            .to_string()
            .contains("x-k8s.io")
    );
    let container = container(the(&objects, "Deployment"));
    for (namespace, flag, granted) in [
        (
            "queue",
            "--publish-cluster-profiles",
            "clusterprofiles/status",
        ),
        ("fleet", "--join-cluster-profiles", "clusterprofiles"),
        ("machines", "--join-cluster-api", "secrets"),
    ] {
        assert!(
            container["args"]
                .to_string()
                .contains(&format!("{flag}={namespace}"))
        );
        let mut roles = all_of(&objects, "Role");
        roles.retain(|role| role["metadata"]["namespace"] == namespace);
        assert_eq!(roles.len(), 1, "{namespace}");
        assert!(roles[0]["rules"].to_string().contains(granted), "{granted}");
    }
    assert_eq!(container["volumeMounts"][0]["name"], "fedhub-providers");
    let args = container["args"].to_string();
    assert!(args.contains("--follow-inventory-labels"), "{args}");
}
