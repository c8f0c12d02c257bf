//! `fedhub enable`. Each test has kinds of its own, since CRDs are shared.

use super::*;

#[test]
fn a_type_can_be_used_at_once_and_enabling_again_keeps_its_settings() {
    let system = idle_hub();
    let (crd, config) = (
        "federatedstatefulsets.types.kubefed.io",
        "statefulsets.apps",
    );
    let lines = |change: &str, suffix: &str| {
        format!(
            "customresourcedefinition.apiextensions.k8s.io/{crd} {change}{suffix}\n\
             federatedtypeconfig.core.kubefed.io/{config} {change} in namespace {}{suffix}\n",
            system.ns
        )
    };
    let (crd, config) = (system.object(CRD, crd), system.object(FTC, config));
    assert_eq!(
        verb(&system, "enable sts --dry-run").success(),
        lines("created", " (dry run)")
    );
    assert!(!crd.exists() && !config.exists());

    assert_eq!(
        verb(&system, "enable StatefulSet").success(),
        lines("created", "")
    );
    system.kubectl(&["get", "fsts"]).success();
    let set = "{kind: FederatedStatefulSet, metadata: {name: db}, spec: {retainReplicas: true}}";
    assert_eq!(system.apply(set).get()["spec"]["retainReplicas"], true);

    let spec = config.patch("spec: {statusCollection: Enabled}").get()["spec"].take();
    config.patch("spec: {propagation: Disabled}");
    assert_eq!(
        verb(&system, "enable statefulsets.apps").success(),
        lines("updated", "")
    );
    assert_eq!(config.get()["spec"], spec);
    assert_eq!(spec["propagation"], "Enabled");
}

#[test]
fn a_crd_file_needs_no_cluster_and_gives_what_the_cluster_would() {
    let crd = target_crd("Gear", "gears.example").to_string();
    let printed = offline("enable -f - -o yaml", &crd).success();
    assert!(printed.starts_with("---\n"));
    let [config, federated] = &documents(&printed)[..] else {
        panic!("{printed}");
    };
    assert_eq!(config["spec"]["targetType"]["version"], "v1");
    assert_eq!(federated["spec"]["names"]["shortNames"], json!(["fgearx"]));
    assert_says(&printed, "retainReplicas");

    let system = idle_hub();
    serve(&system, "Gear", "gears.example");
    let online = verb(&system.system(), "enable gearx -o yaml").success();
    assert_eq!(online, printed);
    assert!(
        !system
            .object(CRD, "federatedgears.types.kubefed.io")
            .exists()
    );
}

#[test]
fn a_directive_chooses_group_and_versions_which_then_stay() {
    let system = idle_hub();
    serve(&system, "Pulley", "pulleys.example");
    let directive = |spec| {
        let head = "apiVersion: core.kubefed.io/v1beta1\nkind: EnableTypeDirective";
        let file = scratch_file(format!("{head}\nmetadata: {{name: pulley}}\nspec: {spec}"));
        verb(&system, &format!("enable -f {file}"))
    };
    assert_says(
        &directive("{targetVerison: v1}").failure(),
        ":4:8: use targetVersion",
    );
    let enabled =
        directive("{targetVersion: v1beta1, federatedGroup: own.example, federatedVersion: v2}");
    assert_says(&enabled.stderr, "in the group own.example");
    enabled.success();
    system
        .kubectl(&["get", "federatedpulleys.v2.own.example"])
        .success();

    verb(&system, "enable pulley").success();
    let moved = verb(&system, "enable pulley --federated-group types.kubefed.io");
    assert_says(
        &moved.failure(),
        "already federated as FederatedPulley in own.example/v2",
    );
    let spec = &system.object(FTC, "pulleys.pulleys.example").get()["spec"];
    assert_eq!(spec["targetType"]["version"], "v1beta1");
    assert_eq!(spec["federatedType"]["group"], "own.example");
}

#[test]
fn what_would_clash_is_refused_before_anything_is_written() {
    let system = idle_hub();
    let file = |kind, group| scratch_file(target_crd(kind, group));
    serve(&system, "Lever", "one.example");
    serve(&system, "Lever", "two.example");
    serve(&system, "FederatedLever", "taken.example");
    let before = system.list(FTC);
    for (arguments, cause) in [
        ("daemonsets lever", "use one of levers."),
        (
            "levers.one.example levers.two.example",
            "which levers.one.example uses",
        ),
        (
            "levers.one.example --federated-group taken.example",
            "exists, but does not serve",
        ),
        (
            "levers.one.example --federated-group nodot",
            "use a domain of your own",
        ),
        ("levers.one.example --version v9", "has no version \"v9\""),
        (
            "events events.events.k8s.io --federated-group own.example",
            "has the same objects as events",
        ),
        (
            &format!("-f {}", file("Service", "k.example")),
            "which services uses",
        ),
        ("tokenreviews", "cannot be created, listed and watched"),
        ("fdeploy", "one of the hub's own types"),
        ("nothing", "has no type \"nothing\""),
    ] {
        assert_says(
            &verb(&system, &format!("enable {arguments}")).failure(),
            cause,
        );
    }
    assert_eq!(system.list(FTC), before);
    assert!(
        !system
            .object(CRD, "federatedlevers.types.kubefed.io")
            .exists()
    );
    assert_says(
        &verb(&system.within("absent"), "enable pods").failure(),
        "has no hub",
    );
}

#[test]
fn a_short_name_that_is_taken_is_done_without() {
    let system = idle_hub();
    let mut crd = target_crd("Cam", "cams.example");
    crd["spec"]["names"]["shortNames"] = json!(["cm", "ca"]);
    verb(&system, &format!("enable -f {}", scratch_file(crd))).success();
    let federated = system.object(CRD, "federatedcams.types.kubefed.io").get();
    assert_eq!(federated["spec"]["names"]["shortNames"], json!(["fca"]));
}

#[test]
fn a_crd_file_with_a_name_that_no_server_takes_is_refused() {
    for (field, name) in [
        ("kind", json!("Cog ")),
        ("plural", json!("Cogs")),
        ("shortNames", json!(["c.g"])),
    ] {
        let mut crd = target_crd("Cog", "parts.example");
        crd["spec"]["names"][field] = name;
        let refusal = offline("enable -o yaml -f -", &crd.to_string()).failure();
        assert_says(&refusal, "a CRD cannot have this name");
    }
}
