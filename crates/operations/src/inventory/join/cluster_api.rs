//! What a Cluster API Cluster offers.

use fedhub_client::api::Object;
use fedhub_client::{Kubeconfig, PluginPolicy};
use fedhub_core::json::items;
use k8s_openapi::api::core::v1::Secret;

use super::offer::{Offer, Problem, secret_value, vet};
use crate::inventory::informer::{Cached, Selection};

const NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const SUFFIX: &str = "-kubeconfig";
const KEY: &str = "value";

pub(super) fn kubeconfigs_in(namespace: &str) -> Selection {
    Selection {
        versions: vec![Secret::resource()],
        namespace: namespace.to_owned(),
        label_selector: Some(NAME_LABEL.to_owned()),
        metadata_only: false,
        suffix: SUFFIX,
    }
}

pub(super) fn offer(cluster: &Cached, secret: Option<&Cached>) -> Result<Offer, Problem> {
    let name = &*cluster.meta.name;
    // The kubeconfig is written long before the API server answers.
    let mut conditions = items(&cluster.body["status"]["conditions"]);
    if !conditions.any(|it| it["type"] == "ControlPlaneInitialized" && it["status"] == "True") {
        return Err(Problem::not_ready(
            "the Cluster's control plane is not initialized",
        ));
    }
    let secret_name = format!("{name}{SUFFIX}");
    // The name alone is ambiguous: `elm-user-kubeconfig` may be a second Secret of `elm`.
    let own = secret.filter(|it| it.meta.labels.get(NAME_LABEL).is_some_and(|of| of == name));
    let Some(kubeconfig) = own.and_then(|it| secret_value(it, KEY)) else {
        return Err(Problem::not_ready(format!(
            "there is no Secret {secret_name} with the key {KEY} and the label {NAME_LABEL}={name}"
        )));
    };
    // Even a permitted plugin would send the hub's own token to a server of the writer's choice.
    if has_plugin(&kubeconfig.0) == Some(true) {
        return Err(Problem::refused(format!(
            "the Secret {secret_name} has user.exec, which would run a program on the hub; use a \
             token or client certificate"
        )));
    }
    vet(&kubeconfig, &secret_name, KEY, &PluginPolicy::default())?;
    Ok(Offer {
        kubeconfig,
        labels: cluster.meta.labels.clone(),
        uses_hub_credentials: false,
    })
}

fn has_plugin(kubeconfig: &[u8]) -> Option<bool> {
    let kubeconfig = Kubeconfig::parse(kubeconfig).ok()?;
    let context = kubeconfig.context(kubeconfig.current_or_only_context()?)?;
    Some(context.ok()?.plugin_policy().is_some())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_initialized_cluster_with_its_own_harmless_kubeconfig_is_offered() {
        let token = json!({"token": "hunter2"});
        let (exec, file) = (
            json!({"exec": {"command": "sign"}}),
            json!({"tokenFile": "token"}),
        );
        for (initialized, owner, user, expected) in [
            ("True", "elm", &token, None),
            ("False", "elm", &token, Some("not initialized")),
            ("True", "oak", &token, Some("no Secret elm-kubeconfig")),
            ("True", "elm", &exec, Some("has user.exec")),
            ("True", "elm", &file, Some("user.tokenFile is refused")),
        ] {
            let cluster = Cached::of(&json!({
                "metadata": {"name": "elm"},
                "status": {"conditions": [{"type": "ControlPlaneInitialized", "status": initialized}]},
            }));
            let kubeconfig = json!({
                "contexts": [{"name": "elm", "context": {"cluster": "elm", "user": "elm"}}],
                "clusters": [{"name": "elm", "cluster": {"server": "https://elm.example"}}],
                "users": [{"name": "elm", "user": user}],
            });
            let secret = Cached::of(&json!({
                "metadata": {"name": "elm-kubeconfig", "labels": {NAME_LABEL: owner}},
                "data": {KEY: ByteString(kubeconfig.to_string().into_bytes())},
            }));
            let problem = offer(&cluster, Some(&secret)).err();
            match (&problem, expected) {
                (Some(it), Some(words)) if it.message.contains(words) => {}
                (None, None) => {}
                _ => panic!("{problem:?} in place of {expected:?}"),
            }
        }
    }
}
