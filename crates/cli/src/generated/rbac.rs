//! What the hub, and tenants, may do on the hub's cluster.

use std::collections::BTreeMap;

use fedhub_api::keys::{LEASE_NAME, SYSTEM_NAMESPACE};
use fedhub_client::KubeFedLock;
use fedhub_core::{MIRRORED_RESOURCES, selectable_kinds};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";
const CORE: &str = "core.kubefed.io";
const FEDERATED: &str = "types.kubefed.io";
const SCHEDULING: &str = "scheduling.kubefed.io";
const PREFERENCES: &str = "replicaschedulingpreferences";
const HYBRID: &str = "core.hybridapp.io";
const OWN: &str = "fedhub.io";
const LEASES: &str = "coordination.k8s.io";
const ACCOUNT: &str = "fedhub";
const READ: &str = "get list watch";

/// What a tenant may both read and write. A kind belongs here only if the built-in `edit` may write
/// its target and `view` may read it, so never FederatedNamespace, RBAC or quotas.
const WORKLOADS: &str = "federatedconfigmaps federateddeployments federatedingresses \
    federatedjobs federatedreplicasets federatedserviceaccounts federatedservices";

const SCALES: &str = "federateddeployments/scale federatedreplicasets/scale";

fn rule(group: &str, resources: &str, verbs: &str) -> Value {
    json!({
        "apiGroups": [group],
        "resources": resources.split(' ').collect::<Vec<_>>(),
        "verbs": verbs.split(' ').collect::<Vec<_>>(),
    })
}

fn only(name: &str, mut rule: Value) -> Value {
    rule["resourceNames"] = json!([name]);
    rule
}

/// What each operation needs wherever the hub federates, by the chart's name for its switch.
fn operations() -> Value {
    let served = |group, resource| {
        let status = format!("{resource}/status");
        vec![
            rule(group, resource, "get list watch patch"),
            rule(group, &status, "patch"),
        ]
    };
    let mut deployable = served(HYBRID, "deployables");
    deployable.push(rule(HYBRID, "deployers placementrules", READ));
    // The hub objects that a Deployable may depend on. Secrets come with `sourceSecrets`.
    let dependencies = "configmaps persistentvolumeclaims serviceaccounts services";
    deployable.push(rule("", dependencies, "list watch"));
    json!({
        "clusterAdoption": served("coordination.ensure-stack.org", "clusteradoptions"),
        "deployable": deployable,
        "evacuationPlan": served("golem.spot-os.io", "evacuationplans"),
        "nodeReload": served("clusterresources.instaclustr.com", "nodereloads"),
    })
}

/// What the inventory needs in each namespace that the chart's list of the same name has.
fn inventory() -> Value {
    let profiles = |resource, verbs| rule("multicluster.x-k8s.io", resource, verbs);
    let events = rule("", "events", "create");
    json!({
        "publishClusterProfiles": [
            profiles("clusterprofiles", "list watch create patch delete"),
            profiles("clusterprofiles/status", "patch"),
        ],
        "joinClusterProfiles": [profiles("clusterprofiles", "list watch"), events],
        "joinClusterAPI": [
            rule("cluster.x-k8s.io", "clusters", "list watch"),
            rule("", "secrets", "list watch"),
            events,
        ],
    })
}

/// A rule for each group of `resources`, which are like `deployments.apps`.
fn by_group(resources: &[&str], subresource: &str, verbs: &str) -> Vec<Value> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for resource in resources {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        groups
            .entry(group)
            .or_default()
            .push(format!("{plural}{subresource}"));
    }
    let rules = groups
        .iter()
        .map(|(group, plurals)| rule(group, &plurals.join(" "), verbs));
    rules.collect()
}

/// The rules of each role.
pub fn rules() -> Value {
    let locks = KubeFedLock::RESOURCES.join(" ");
    let core_kinds = "federatedtypeconfigs kubefedclusters kubefedconfigs";
    let write = "create update patch delete deletecollection";
    let selectable = Vec::from_iter(selectable_kinds());
    let selectable = Vec::from_iter(selectable.iter().map(|it| &*it.resource));
    json!({
        // In the system namespace.
        "system": [
            rule(CORE, core_kinds, "get list watch patch"),
            rule(CORE, "federatedtypeconfigs/status kubefedclusters/status", "patch"),
            // A FederatedSecret's revisions are Secrets here.
            rule("", "secrets", "list watch create patch delete"),
            // RBAC cannot limit creation to a name.
            rule(LEASES, "leases", "create"),
            only(LEASE_NAME, rule(LEASES, "leases", "get list watch update")),
            only(KubeFedLock::NAME, rule("", &locks, "list watch")),
        ],
        // There too, if a Service selects the leader's Pod.
        "leaderLabel": [rule("", "pods", "list patch")],
        // There too, if the hub joins members from an inventory.
        "joining": [
            rule(CORE, "kubefedclusters", "create"),
            // For the `secretreader` plugins, which run as the hub.
            rule("", "secrets", "get"),
        ],
        "inventory": inventory(),
        // Wherever the hub federates. The wildcard covers `status`, and types enabled later.
        "federation": [
            rule(FEDERATED, "*", "get list watch patch"),
            rule(SCHEDULING, PREFERENCES, READ),
            rule(SCHEDULING, &format!("{PREFERENCES}/status"), "patch"),
            rule("apps", "controllerrevisions", "list watch create delete"),
            rule(OWN, "federatedapplications", "get list watch patch"),
            rule(OWN, "federatedapplications/status", "patch"),
            rule(OWN, "applicationcontents", "list watch delete"),
            rule(OWN, "applicationrevisions", "list watch create delete"),
            rule("", "namespaces", READ),
            rule("", "events", "create"),
        ],
        "operations": operations(),
        // Only if asked for: RBAC cannot limit this to the Secrets that are labelled as sources.
        "sourceSecrets": [rule("", "secrets", "list watch")],
        "resourceSelectors": by_group(&selectable, "", "list watch"),
        "mirrorStatus": by_group(&MIRRORED_RESOURCES, "/status", "patch"),
        "crds": [rule("apiextensions.k8s.io", "customresourcedefinitions", READ)],
        "view": [
            rule(FEDERATED, &format!("{WORKLOADS} federatednamespaces"), READ),
            rule(FEDERATED, SCALES, "get"),
            rule(SCHEDULING, PREFERENCES, READ),
            rule(SCHEDULING, &format!("{PREFERENCES}/scale"), "get"),
        ],
        "edit": [
            rule(FEDERATED, &format!("{WORKLOADS} federatedsecrets"), &format!("{READ} {write}")),
            rule(SCHEDULING, PREFERENCES, &format!("{READ} {write}")),
            rule(FEDERATED, SCALES, "get update patch"),
            rule(SCHEDULING, &format!("{PREFERENCES}/scale"), "get update patch"),
            // These may hold Secrets, so `view` has none of them.
            rule(OWN, "applicationcontents federatedapplications", &format!("{READ} {write}")),
            rule(OWN, "applicationrevisions", READ),
        ],
    })
}

/// The hub's ServiceAccount with its roles, for `Cluster` scope.
pub fn hub_objects() -> Vec<Value> {
    let own = json!({ "name": ACCOUNT, "namespace": SYSTEM_NAMESPACE });
    let cluster_wide = |rules| {
        let metadata = json!({ "name": format!("{ACCOUNT}-{rules}") });
        bound(role("ClusterRole", metadata, rules))
    };
    let mut objects =
        vec![json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": own })];
    objects.extend(bound(role("Role", own, "system")));
    objects.extend(["crds", "federation"].into_iter().flat_map(cluster_wide));
    objects
}

/// Additions to the built-in roles. Kubernetes aggregates `view` into `edit`, and that into `admin`.
pub fn tenant_objects() -> [Value; 2] {
    ["view", "edit"].map(|name| {
        let labels = json!({ format!("{RBAC}/aggregate-to-{name}"): "true" });
        let metadata = json!({ "name": format!("{ACCOUNT}-{name}"), "labels": labels });
        role("ClusterRole", metadata, name)
    })
}

fn role(kind: &str, metadata: Value, name: &str) -> Value {
    let mut rules = rules()[name].take();
    if let (Value::Array(rules), Value::Object(operations), "federation") =
        (&mut rules, operations(), name)
    {
        rules.extend(
            operations
                .values()
                .filter_map(Value::as_array)
                .flatten()
                .cloned(),
        );
    }
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": kind,
        "metadata": metadata,
        "rules": rules,
    })
}

fn bound(role: Value) -> [Value; 2] {
    let binding = json!({
        "apiVersion": role["apiVersion"],
        "kind": format!("{}Binding", role["kind"].as_str().unwrap()),
        "metadata": role["metadata"],
        "roleRef": { "apiGroup": RBAC, "kind": role["kind"], "name": role["metadata"]["name"] },
        "subjects": [{ "kind": "ServiceAccount", "name": ACCOUNT, "namespace": SYSTEM_NAMESPACE }],
    });
    [role, binding]
}
