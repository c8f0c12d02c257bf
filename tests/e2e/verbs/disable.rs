//! `fedhub disable`.

use fedhub_api::keys::TYPE_CONFIG_FINALIZER;

use super::*;

/// Enables a kind that the hub's cluster does not serve, and returns its config and federated CRD.
fn enabled(system: &Kube, kind: &str) -> (Object, Object) {
    let file = scratch_file(target_crd(kind, "parts.example"));
    verb(system, &format!("enable -f {file}")).success();
    let plural = kind.to_lowercase() + "s";
    (
        system.object(FTC, &format!("{plural}.parts.example")),
        system.object(CRD, &format!("federated{plural}.types.kubefed.io")),
    )
}

#[test]
fn a_running_hub_takes_up_a_type_and_lets_go_of_it_without_touching_copies() {
    let t = exclusive();
    let system = t.hub.system();
    serve(&t.ash, "Cog", "parts.example");
    let (config, crd) = enabled(&system, "Cog");
    let cog = t.hub.apply(
        "
        kind: FederatedCog
        metadata: {name: big}
        spec: {placement: {clusters: [{name: ash}]}, template: {spec: {replicas: 2}}}",
    );
    cog.propagated();
    let copy = t.ash.object("Cog", "big").get();

    let warnings = verb(&system, "disable cog");
    assert!(!warnings.stderr.contains("no hub said"), "{warnings:?}");
    assert_says(
        &warnings.stderr,
        "the FederatedCog objects and their copies stay",
    );
    warnings.success();
    assert!(!config.exists() && crd.exists());
    cog.patch("spec: {template: {spec: {replicas: 3}}}");
    t.barrier();
    assert_eq!(t.ash.object("Cog", "big").get(), copy);
}

#[test]
fn a_crd_is_deleted_only_when_it_is_empty_and_unshared() {
    let (system, neighbour) = (idle_hub(), idle_hub());
    let (config, crd) = enabled(&system, "Bolt");
    let (neighbours_config, _) = enabled(&neighbour, "Bolt");
    let before = config.get();
    let disable = |flags| {
        verb(
            &system,
            &format!("disable bolts.parts.example --delete-crd{flags}"),
        )
    };

    assert_says(
        &disable("").failure(),
        &format!("in {} also uses the CRD", neighbour.ns),
    );
    neighbours_config.delete();
    let bolt = neighbour.apply("{kind: FederatedBolt, metadata: {name: m8}, spec: {}}");
    assert_says(&disable("").failure(), "it still has objects");
    bolt.delete();
    assert_eq!(
        disable(" --dry-run").success().matches("(dry run)").count(),
        2
    );
    assert_eq!((config.get(), crd.exists()), (before, true));

    disable("").success();
    assert!(!config.exists() && !crd.exists());
}

#[test]
fn it_ends_without_a_hub_and_finds_the_crd_without_the_config() {
    let system = idle_hub();
    let (config, crd) = enabled(&system, "Nut");
    config.patch(json!({ "metadata": { "finalizers": [TYPE_CONFIG_FINALIZER] } }));
    let unanswered = verb(&system, "disable Nut");
    assert_says(&unanswered.stderr, "no hub said that it has stopped");
    unanswered.success();
    assert!(!config.exists() && crd.exists());

    let again = verb(&system, "disable nuts.parts.example --delete-crd");
    assert_says(
        &again.stderr,
        "there is no FederatedTypeConfig nuts.parts.example",
    );
    again.success();
    assert!(!crd.exists());
}

#[test]
fn a_crd_that_is_not_a_federated_kind_s_is_never_deleted() {
    let system = idle_hub();
    let stranger = system.apply(target_crd("FederatedPin", "other.example"));
    let line = "disable pins.parts.example --delete-crd --federated-group other.example";
    assert_says(
        &verb(&system, line).failure(),
        "does not belong to a federated kind",
    );
    assert!(stranger.exists());
}

#[test]
fn the_federated_type_s_name_will_do() {
    let system = idle_hub();
    let (config, crd) = enabled(&system, "Rivet");
    verb(&system, "disable FederatedRivet").success();
    assert!(!config.exists() && crd.exists());
    verb(&system, "disable federatedrivets --delete-crd").success();
    assert!(!crd.exists());
}

#[test]
fn the_last_status_of_a_disabled_type_is_not_taken_at_its_word() {
    let system = idle_hub();
    let key = system.apply("{kind: FederatedSecret, metadata: {name: key}, spec: {}}");
    key.patch_status("{observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}");
    let ask = |line| verb(&system, &format!("{line} -n {}", system.ns));
    ask("wait secret key").success();
    assert_eq!(ask("status").stderr, "");

    let config = system.object("KubeFedConfig", "kubefed");
    config.patch("spec: {featureGates: [{name: PushReconciler, configuration: Disabled}]}");
    assert_says(
        &ask("wait secret key").failure(),
        "PushReconciler is disabled",
    );
    config.patch("spec: {featureGates: null}");
    let secrets = system.object(FTC, "secrets");
    secrets.patch("spec: {ignoreFields: [/kind]}");
    assert_says(
        &ask("wait secret key").failure(),
        "no usable FederatedTypeConfig",
    );
    secrets.patch("spec: {ignoreFields: null}");
    ask("wait secret key").success();

    verb(&system, "disable secrets").success();
    assert_says(&ask("wait secret key").failure(), "is not enabled");
    assert_says(
        &ask("status").stderr,
        "may be out of date: FederatedSecret\n",
    );
}
