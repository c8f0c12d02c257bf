//! What the CRDs admit, default and refuse.

use fedhub_api::federated::{MAX_OVERRIDE_ENTRIES, MAX_OVERRIDE_OPERATIONS};
use fedhub_api::{KubeFedCluster, KubeFedConfig};

use super::with_crds;
use crate::harness::*;

const ADMITTED: &str = "";

/// Tries each merge patch on `spec`, and expects a refusal with these words, or [`ADMITTED`].
#[track_caller]
fn check<D: Document>(object: &Object, cases: impl IntoIterator<Item = (D, &'static str)>) {
    let original = object.get()["spec"].clone();
    let mut wrong = Vec::new();
    for (patch, words) in cases {
        let patch = patch.into_value();
        match object.try_patch(json!({ "spec": patch })) {
            Ok(_) if words == ADMITTED => {}
            Err(it) if words != ADMITTED && it.code == 422 && it.message.contains(words) => {}
            other => wrong.push(format!("{:.200}: {:?}", patch.to_string(), other.map(drop))),
        }
        object.patch(json!([{ "op": "replace", "path": "/spec", "value": original }]));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn clusters() {
    let cluster = with_crds().apply(
        "
        kind: KubeFedCluster
        metadata: {name: ash}
        spec: {secretRef: {name: ash}, proxyURL: '', disabledTLSValidations: []}",
    );
    let read: KubeFedCluster = serde_json::from_value(cluster.get()).unwrap();
    assert_eq!(read.spec.proxy_url, None);
    let (endpoint, proxy) = ("a host or a host:port", "socks5 URL");
    check(
        &cluster,
        [
            ("apiEndpoint: 'https://ash.example:65535/k8s/c-1'", ADMITTED),
            ("apiEndpoint: 'http://ash.example'", ADMITTED),
            ("apiEndpoint: ash", ADMITTED),
            ("apiEndpoint: '192.0.2.1:6443'", ADMITTED),
            ("apiEndpoint: 'https://[2001:db8::1]:6443'", ADMITTED),
            ("apiEndpoint: 'ftp://ash.example'", endpoint),
            ("apiEndpoint: 'ash.example:0'", endpoint),
            ("apiEndpoint: 'ash.example:65536'", endpoint),
            ("apiEndpoint: 'https://'", endpoint),
            ("apiEndpoint: 'two words'", endpoint),
            ("proxyURL: 'socks5://me:pw@proxy.example:1080'", ADMITTED),
            ("proxyURL: 'proxy.example:3128'", proxy),
            ("proxyURL: 'ftp://proxy.example'", proxy),
            ("secretRef: {name: ash.token-1}", ADMITTED),
            ("secretRef: {name: ../ash}", "the name of a Secret"),
            ("secretRef: null", "Required"),
            ("caBundle: UEVN", ADMITTED),
            ("caBundle: '-----BEGIN'", "byte"),
            ("disabledTLSValidations: ['*']", ADMITTED),
            (
                "disabledTLSValidations: [SubjectName, ValidityPeriod]",
                ADMITTED,
            ),
            (
                "disabledTLSValidations: [SubjectName, '*']",
                "the only entry",
            ),
            ("disabledTLSValidations: [Issuer]", "Unsupported value"),
        ],
    );
}

#[test]
fn type_configs() {
    let config = with_crds().apply(
        "
        kind: FederatedTypeConfig
        metadata: {name: pods}
        spec:
          propagation: Enabled
          targetType: {version: v1, kind: Pod, pluralName: pods, scope: Namespaced}
          federatedType: {group: a.example, version: v2, kind: Any, pluralName: anys, scope: Namespaced}",
    );
    let (name, dot, label) = ("the name must be", "at least one dot", "lower-case letters");
    check(
        &config,
        [
            ("targetType: {group: ''}", ADMITTED),
            ("targetType: {group: apps}", name),
            ("targetType: {pluralName: jobs}", name),
            ("targetType: {version: 1v}", label),
            ("targetType: {kind: 'A Pod'}", "starting with a letter"),
            ("targetType: {scope: Global}", "Unsupported value"),
            ("federatedType: {pluralName: Anys}", label),
            ("federatedType: {group: example}", dot),
            ("federatedType: {group: null}", dot),
            ("federatedType: {group: A.example}", "lower-case domain"),
            (
                "statusType: {group: a.b, version: v1, kind: S, pluralName: s, scope: Cluster}",
                ADMITTED,
            ),
            (
                "statusType: {group: a, version: v1, kind: S, pluralName: s, scope: Cluster}",
                dot,
            ),
            (
                "{propagation: Disabled, statusCollection: Enabled}",
                ADMITTED,
            ),
            ("propagation: Paused", "Unsupported value"),
            ("propagation: null", "Required"),
            ("statusCollection: Sometimes", "Unsupported value"),
        ],
    );
}

#[test]
fn hub_configs() {
    let config = with_crds()
        .apply("{kind: KubeFedConfig, metadata: {name: kubefed}, spec: {scope: Cluster}}");
    let stored = config.get();
    assert_eq!(stored["spec"]["clusterHealthCheck"]["period"], "10s");
    assert_eq!(stored["spec"]["featureGates"].as_array().unwrap().len(), 3);
    serde_json::from_value::<KubeFedConfig>(stored).unwrap();
    let (duration, gate) = (
        "a duration above zero",
        "{name: PushReconciler, configuration: Enabled}",
    );
    check(
        &config,
        [
            ("scope: Namespaced", "cannot be changed"),
            (
                "clusterHealthCheck: {period: 1m0s, timeout: 0.5s}",
                ADMITTED,
            ),
            ("clusterHealthCheck: null", ADMITTED),
            ("clusterHealthCheck: {period: 0s}", duration),
            ("clusterHealthCheck: {timeout: -1s}", duration),
            ("controllerDuration: {availableDelay: 1d}", duration),
            (
                "controllerDuration: {cacheSyncTimeout: 99999999999999h}",
                duration,
            ),
            (
                "clusterHealthCheck: {failureThreshold: 0}",
                "greater than or equal to 1",
            ),
            (
                "statusController: {maxConcurrentReconciles: 0}",
                "greater than or equal to 1",
            ),
            ("leaderElect: {leaseDuration: 10001ms}", ADMITTED),
            (
                "leaderElect: {leaseDuration: 10s}",
                "longer than renewDeadline",
            ),
            ("leaderElect: {renewDeadline: 6001ms}", ADMITTED),
            ("leaderElect: {renewDeadline: 6s}", "1.2 times"),
            ("leaderElect: {resourceLock: endpoints}", ADMITTED),
            ("leaderElect: {resourceLock: padlock}", "Unsupported value"),
            (
                "syncController: {adoptResources: Maybe}",
                "Unsupported value",
            ),
            (&format!("featureGates: [{gate}]"), ADMITTED),
            (
                &format!("featureGates: [{gate}, {gate}]"),
                "Duplicate value",
            ),
            (
                "featureGates: [{name: Warp, configuration: Enabled}]",
                "Unsupported value",
            ),
        ],
    );
}

fn federated() -> Object {
    with_crds().apply("{kind: FederatedConfigMap, metadata: {name: prices}, spec: {}}")
}

fn overrides(entries: usize, operations: usize, operation: impl Document) -> Value {
    let entry = json!({ "clusterName": "ash", "clusterOverrides": vec![operation.into_value(); operations] });
    json!({ "overrides": vec![entry; entries] })
}

#[test]
fn federated_objects() {
    let identity = "cannot change the kind, name";
    let operations = [
        ("{path: /data/a, op: ''}", ADMITTED),
        ("{path: /apiVersion, op: add, value: v2}", ADMITTED),
        ("{path: /metadata/labels/name, op: remove}", ADMITTED),
        ("{path: /data/a, op: move}", "add|remove|replace"),
        ("{path: data/a}", "should match '^/'"),
        ("{op: add}", "Required"),
        ("{path: /kind}", identity),
        ("{path: /metadata/name}", identity),
        ("{path: /metadata/namespace}", identity),
        ("{path: /metadata/generateName}", identity),
    ];
    let object = federated();
    check(
        &object,
        operations.map(|(it, words)| (overrides(1, 1, it), words)),
    );
    check(
        &object,
        [
            ("drift: Report", ADMITTED),
            ("drift: Ignore", "Unsupported value"),
            ("template: text", "must be of type object"),
            ("placement: {clusters: [{}]}", "Required"),
            (
                "placement: {clusterSelector: {matchExpressions: [{key: a, operator: Near}]}}",
                ADMITTED,
            ),
            ("null", "Required"),
        ],
    );
}

#[test]
fn the_limits_on_overrides() {
    let sized = |entries, operations| overrides(entries, operations, "path: /a");
    check(
        &federated(),
        [
            (sized(MAX_OVERRIDE_ENTRIES, 1), ADMITTED),
            (sized(MAX_OVERRIDE_ENTRIES + 1, 1), "at most 5000 entries"),
            (sized(1, MAX_OVERRIDE_OPERATIONS), ADMITTED),
            (sized(1, MAX_OVERRIDE_OPERATIONS + 1), "at most 1000 items"),
        ],
    );
}

#[test]
fn free_form_fields_are_stored_as_written() {
    let anything = json!({ "list": [{ "deep": 1 }], "nothing": null });
    let mut spec = overrides(1, 1, json!({ "path": "/a", "value": anything }));
    spec["template"] = anything;
    let object = federated();
    object.patch(json!([{ "op": "replace", "path": "/spec", "value": spec }]));
    let clusters =
        json!([{ "name": "ash", "status": "Novel", "remoteStatus": { "a": { "b": 1 } } }]);
    object.patch_status(json!({ "clusters": clusters }));

    let stored = object.get();
    assert_eq!(
        (&stored["spec"], &stored["status"]["clusters"]),
        (&spec, &clusters)
    );
}
