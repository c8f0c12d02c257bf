//! What a ClusterProfile offers, by way of the provider file.

use fedhub_client::{EXEC_EXTENSION, PluginPolicy};
use fedhub_core::json::{items, text};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::member::secret_name;
use super::offer::{KUBECONFIG, Offer, Problem, vet};
use crate::inventory::informer::Cached;

/// The content of a `--clusterprofile-provider-file`.
#[derive(Default, Deserialize)]
pub struct Providers {
    providers: Vec<Provider>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    name: String,
    exec_config: Map<String, Value>,
    /// Where the plugin's tokens may go: `HOST`, `HOST:PORT`, `*.DOMAIN` or `*`.
    #[serde(default)]
    allowed_hosts: Vec<String>,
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
}

impl Providers {
    /// Reads the file's JSON. An error quotes none of it, since a plugin's `env` may be secret.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(json).map_err(|error| {
            format!(
                "at line {}, column {}: it must be JSON with a list \"providers\", each with a \
                 \"name\" and an \"execConfig\"",
                error.line(),
                error.column()
            )
        })
    }

    /// Only the server, its CA and the plugin's extension come from the profile. The provider limits
    /// the first, and the plugin's rule the last.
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
        let extensions = items(&cluster["extensions"]).filter(|it| it["name"] == EXEC_EXTENSION);
        let extensions = Vec::from_iter(extensions);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {
                "server": cluster["server"],
                "certificate-authority-data": cluster["certificate-authority-data"],
                "extensions": extensions,
            }}],
            "users": [{"name": name, "user": {"exec": provider.exec_config}}],
        });
        let kubeconfig = ByteString(kubeconfig.to_string().into_bytes());
        let access = vet(&kubeconfig, &secret_name(name), KUBECONFIG, plugins)?;
        // The first request carries the token, which other clusters may accept too.
        let host = access.endpoint().host().unwrap_or_default();
        if !provider.allows(host, access.endpoint().port_u16().unwrap_or(443)) {
            return Err(Problem::refused(format!(
                "the hub's credentials may not be sent to {host}; if you trust it, add it to \
                 allowedHosts of the provider {}",
                provider.name
            )));
        }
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
    fn the_files_first_provider_is_used_with_only_the_server_its_authority_and_its_extension() {
        let extension = json!({"name": EXEC_EXTENSION, "extension": {"clusterName": "elm"}});
        let cluster = json!({
            "server": "https://elm.example",
            "certificate-authority": "ca.crt",
            "insecure-skip-tls-verify": true,
            "proxy-url": "http://proxy.example",
            "extensions": [{"name": "other", "extension": ["--verbose"]}, extension],
        });
        let made = kubeconfig(&["second", "first"], &cluster).unwrap();
        assert_eq!(made["users"][0]["user"]["exec"]["command"], "first");
        let kept = json!({
            "server": "https://elm.example",
            "certificate-authority-data": null,
            "extensions": [extension],
        });
        assert_eq!(made["clusters"][0]["cluster"], kept);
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
