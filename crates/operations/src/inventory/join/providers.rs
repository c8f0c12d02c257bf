//! What a ClusterProfile offers, by way of the provider file.

use std::collections::BTreeMap;

use fedhub_client::{Access, EXEC_EXTENSION, PluginPolicy};
use fedhub_core::json::{items, text};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::member::secret_name;
use super::offer::{KUBECONFIG, Offer, Problem, vet};
use crate::inventory::informer::Cached;

/// Stands for the profile's name in a provider's extension.
const NAME: &str = "{name}";

/// The content of a `--clusterprofile-provider-file`.
#[derive(Default, Deserialize)]
pub struct Providers {
    providers: Vec<Provider>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Provider {
    name: String,
    exec_config: Map<String, Value>,
    /// Where the plugin's tokens may go: `HOST`, `HOST:PORT`, `*.DOMAIN` or `*`.
    #[serde(default)]
    allowed_hosts: Vec<String>,
    /// What the plugin is told of the cluster. It selects credentials, so no profile may write it.
    #[serde(default)]
    extension: BTreeMap<String, String>,
}

impl Provider {
    fn allows(&self, host: &str, port: u16) -> bool {
        let address = format!("{host}:{port}");
        self.allowed_hosts.iter().any(|pattern| {
            if pattern == "*" || pattern.starts_with("*.") {
                return host.ends_with(&pattern[1..]) || address.ends_with(&pattern[1..]);
            }
            pattern == host || *pattern == address
        })
    }

    fn check_server(&self, cluster: &Value) -> Result<(), String> {
        let access = Access::anonymous(text(&cluster["server"])).map_err(|it| it.to_string())?;
        let host = access.endpoint().host().unwrap_or_default();
        if self.allows(host, access.endpoint().port_u16().unwrap_or(443)) {
            return Ok(());
        }
        Err(format!(
            "the hub's credentials may not be sent to {host}; if you trust it, add it to \
             allowedHosts of the provider {}",
            self.name
        ))
    }

    /// Takes only the server and its CA from `cluster`. The user is named after the provider.
    pub(super) fn kubeconfig(&self, name: &str, cluster: &Value) -> ByteString {
        let mut extensions = Vec::new();
        if !self.extension.is_empty() {
            let mut fields = self.extension.clone();
            for value in fields.values_mut() {
                *value = value.replace(NAME, name);
            }
            extensions.push(json!({"name": EXEC_EXTENSION, "extension": fields}));
        }
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": self.name}}],
            "clusters": [{"name": name, "cluster": {
                "server": cluster["server"],
                "certificate-authority-data": cluster["certificate-authority-data"],
                "extensions": extensions,
            }}],
            "users": [{"name": self.name, "user": {"exec": self.exec_config}}],
        });
        ByteString(kubeconfig.to_string().into_bytes())
    }

    /// Whether two names could select the same credentials, as `eu-ash` in `fleet-{name}` and `ash`
    /// in `fleet-eu-{name}` do.
    fn overlaps(&self, other: &Self) -> bool {
        let mut differing = Vec::new();
        for (field, own) in &self.extension {
            if let Some(theirs) = other.extension.get(field).filter(|it| *it != own) {
                differing.push((own, theirs));
            }
        }
        self.exec_config.get("command") == other.exec_config.get("command")
            && !differing.is_empty()
            && differing.iter().all(|(a, b)| may_be_equal(a, b))
    }
}

/// Whether some names could make two values of an extension equal.
fn may_be_equal(a: &str, b: &str) -> bool {
    let [a_start, b_start] = [a, b].map(|it| it.split_once(NAME).map_or(it, |parts| parts.0));
    let [a_end, b_end] = [a, b].map(|it| it.rsplit_once(NAME).map_or(it, |parts| parts.1));
    (a.contains(NAME) || b.contains(NAME))
        && (a_start.starts_with(b_start) || b_start.starts_with(a_start))
        && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
}

impl Providers {
    /// Reads the file's JSON. An error quotes none of it, since a plugin's `env` may be secret.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let file: Self = serde_json::from_slice(json).map_err(|error| {
            format!(
                "at line {}, column {}: it must be JSON with a list \"providers\", each with a \
                 \"name\" and an \"execConfig\"",
                error.line(),
                error.column()
            )
        })?;
        for (index, provider) in file.providers.iter().enumerate() {
            let mut earlier = file.providers.iter().take(index);
            if let Some(other) = earlier.find(|it| it.overlaps(provider)) {
                return Err(format!(
                    "in the providers {} and {}: their extensions could select the same \
                     credentials for two profiles; give them distinct prefixes",
                    other.name, provider.name
                ));
            }
        }
        Ok(file)
    }

    /// The provider of this name, if its token may go to this cluster.
    pub(super) fn allowing(&self, name: &str, cluster: &Value) -> Result<&Provider, String> {
        let Some(provider) = self.providers.iter().find(|it| it.name == name) else {
            return Err(format!("the hub's provider file has no provider {name}"));
        };
        provider.check_server(cluster)?;
        Ok(provider)
    }

    /// Only the server and its CA come from the profile, and the provider limits the server.
    pub(super) fn offer(&self, profile: &Cached, plugins: &PluginPolicy) -> Result<Offer, Problem> {
        let Some((provider, cluster)) = self.first_match(&profile.body["status"]) else {
            return Err(Problem::not_ready(
                "the ClusterProfile has no access provider that the hub's provider file names",
            ));
        };
        if !text(&cluster["server"]).starts_with("https://") {
            return Err(Problem::refused(format!(
                "the server of the access provider {} must be an https URL",
                provider.name
            )));
        }
        let name = &*profile.meta.name;
        let kubeconfig = provider.kubeconfig(name, cluster);
        vet(&kubeconfig, &secret_name(name), KUBECONFIG, plugins)?;
        // The first request carries the token, which other clusters may accept too.
        provider.check_server(cluster).map_err(Problem::refused)?;
        Ok(Offer {
            kubeconfig,
            labels: profile.meta.labels.clone(),
            uses_hub_credentials: true,
        })
    }

    /// The file's order counts. `credentialProviders` is the older name of `accessProviders`.
    fn first_match<'a>(&'a self, status: &'a Value) -> Option<(&'a Provider, &'a Value)> {
        self.providers.iter().find_map(|provider| {
            let mut named =
                items(&status["accessProviders"]).chain(items(&status["credentialProviders"]));
            let found = named.find(|it| it["name"] == provider.name.as_str())?;
            Some((provider, &found["cluster"]))
        })
    }
}

#[cfg(test)]
mod tests {
    use fedhub_client::PluginRule;

    use super::*;

    /// The kubeconfig that a profile with these access providers gets.
    fn kubeconfig(named: &[&str], cluster: &Value) -> Result<Value, Problem> {
        let provider = |name: &str| {
            let version = "client.authentication.k8s.io/v1";
            json!({
                "name": name,
                "execConfig": {"apiVersion": version, "command": name},
                "allowedHosts": ["elm.example", "oak.example:6443", "*.fleet.example"],
            "extension": {"clusterName": "fleet-{name}"},
            })
        };
        let listed = ["first", "second", "forbidden"].map(provider);
        let file = json!({"providers": listed});
        let providers = Providers::parse(file.to_string().as_bytes()).unwrap();
        let rules = ["first", "second"].map(|line| line.parse::<PluginRule>().unwrap());
        let named = Vec::from_iter(
            named
                .iter()
                .map(|it| json!({"name": it, "cluster": cluster})),
        );
        let profile = json!({"metadata": {"name": "elm"}, "status": {"accessProviders": named}});
        let offer = providers.offer(&Cached::of(&profile), &PluginPolicy::from_iter(rules))?;
        Ok(serde_json::from_slice(&offer.kubeconfig.0).unwrap())
    }

    #[test]
    fn the_files_first_provider_is_used_with_only_the_profiles_name_server_and_authority() {
        let extension =
            |name: &str| json!({"name": EXEC_EXTENSION, "extension": {"clusterName": name}});
        let cluster = json!({
            "server": "https://elm.example",
            "certificate-authority": "ca.crt",
            "insecure-skip-tls-verify": true,
            "proxy-url": "http://proxy.example",
            "extensions": [{"name": "other", "extension": ["--verbose"]}, extension("fleet-ash")],
        });
        let made = kubeconfig(&["second", "first"], &cluster).unwrap();
        assert_eq!(made["users"][0]["user"]["exec"]["command"], "first");
        let kept = json!({
            "server": "https://elm.example",
            "certificate-authority-data": null,
            "extensions": [extension("fleet-elm")],
        });
        assert_eq!(made["clusters"][0]["cluster"], kept);
    }

    #[test]
    fn two_providers_cannot_give_two_names_the_same_credentials() {
        for (first, second, is_accepted) in [
            ("fleet-{name}", "fleet-{name}", true),
            ("eu-{name}", "us-{name}", true),
            ("fleet", "fleet-fleet", true),
            ("fleet-{name}", "fleet-eu-{name}", false),
            ("fleet-{name}", "{name}-token", false),
            ("fleet-{name}", "fleet-ash", false),
        ] {
            let listed = [first, second].map(|it| {
                json!({"name": it, "execConfig": {"command": "read"}, "extension": {"name": it}})
            });
            let file = json!({"providers": listed}).to_string();
            let outcome = Providers::parse(file.as_bytes());
            assert_eq!(outcome.is_ok(), is_accepted, "{first} {second}");
        }
    }

    #[test]
    fn a_token_goes_only_to_an_allowed_host() {
        for (address, is_allowed) in [
            ("elm.example:6443/k8s", true),
            ("oak.example:6443", true),
            ("eu.ash.fleet.example", true),
            ("oak.example", false),
            ("myfleet.example", false),
            ("elm.example.other.example", false),
            ("other.example/.fleet.example", false),
        ] {
            let cluster = json!({"server": format!("https://{address}")});
            let problem = kubeconfig(&["first"], &cluster).err();
            let names_remedy = problem.map(|it| it.message.contains("allowedHosts"));
            assert_eq!(names_remedy, (!is_allowed).then_some(true), "{address}");
        }
        let unlisted = br#"{"providers": [{"name": "first", "execConfig": {}}]}"#;
        assert!(!Providers::parse(unlisted).unwrap().providers[0].allows("elm.example", 443));
    }

    #[test]
    fn a_profile_needs_a_known_and_permitted_provider_and_tls() {
        for (provider, server, words) in [
            ("other", "https://elm.example", "no access provider"),
            (
                "forbidden",
                "https://elm.example",
                "--allow-credential-plugin",
            ),
            ("first", "http://elm.example", "https URL"),
        ] {
            let problem = kubeconfig(&[provider], &json!({"server": server})).unwrap_err();
            assert!(problem.message.contains(words), "{problem:?}");
        }
    }
}
