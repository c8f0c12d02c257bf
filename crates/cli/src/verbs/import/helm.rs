//! Reading Helm's record of a release.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use fedhub_api::keys::HELM_RELEASE_ANNOTATION;
use fedhub_client::api::Object;
use fedhub_core::json::text;
use fedhub_manifest::{Manifests, limits};
use flate2::read::GzDecoder;
use json_patch::jsonptr::PointerBuf;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::membership::item::Item;
use crate::membership::remote::Remote;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The latest revision of a release. It has no `Debug`, since it holds Secrets' values.
#[derive(Deserialize)]
pub struct Release {
    name: String,
    namespace: String,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Deserialize)]
struct Hook {
    manifest: String,
}

impl Release {
    pub async fn read(member: &Remote, namespace: &str, name: &str) -> Result<Self> {
        let (cluster, selector) = (&member.name, format!("owner=helm,name={name}"));
        let mut records = member
            .list(Secret::resource(), Some(namespace), &selector)
            .await?;
        if records.is_empty() {
            records = member
                .list(ConfigMap::resource(), Some(namespace), &selector)
                .await?;
        }
        let number = |record: &&Item| record.label("version")?.parse::<u64>().ok();
        let Some(latest) = records.iter().max_by_key(number) else {
            bail!(
                "{cluster} has no Helm release {name} in namespace {namespace}; see \
                 `helm list -n {namespace} --kube-context {cluster}`"
            );
        };
        // What runs may then be partly of one revision, and partly of another.
        let status = latest.label("status").unwrap_or("unknown");
        ensure!(
            status == "deployed",
            "the release {name} in {cluster} is {status}; upgrade it or roll it back first"
        );
        decode(
            text(&latest.body["data"]["release"]),
            latest.is_a::<Secret>(),
        )
        .with_context(|| format!("{cluster}: {latest} is not a release as Helm stores it"))
    }

    /// Its resources, and then its hooks.
    pub fn manifests(&self) -> Result<Vec<Value>> {
        let hooks = self.hooks.iter().flatten().map(|hook| &hook.manifest);
        let mut all = Vec::new();
        for yaml in [&self.manifest].into_iter().chain(hooks) {
            let objects = Manifests::parse("its manifest", yaml.as_bytes()).complete();
            let objects =
                objects.map_err(|it| anyhow!("cannot read the release {}: {it}", self.name))?;
            all.extend(objects.iter().map(|it| it.value().clone()));
        }
        Ok(all)
    }

    /// The overrides that mark each resource as Helm does. Helm refuses to take over one without
    /// these marks, such as one that a later revision of the application adds.
    pub fn overrides(&self) -> Value {
        let marks = [
            ("labels", "app.kubernetes.io/managed-by", "Helm"),
            ("annotations", HELM_RELEASE_ANNOTATION, &self.name),
            (
                "annotations",
                "meta.helm.sh/release-namespace",
                &self.namespace,
            ),
        ];
        let operations = marks.map(|(map, key, value)| {
            let path = PointerBuf::from_tokens(["metadata", map, key]);
            json!({"op": "add", "path": path.as_str(), "value": value})
        });
        json!([{"clusterOverrides": operations}])
    }
}

/// It gives no cause, since a parser's words could quote a Secret.
fn decode(stored: &str, is_in_secret: bool) -> Option<Release> {
    let mut bytes = BASE64_STANDARD.decode(stored).ok()?;
    if is_in_secret {
        bytes = BASE64_STANDARD.decode(bytes).ok()?;
    }
    if !bytes.starts_with(&GZIP_MAGIC) {
        return serde_json::from_slice(&bytes).ok();
    }
    let mut json = Vec::new();
    let mut limited = GzDecoder::new(&bytes[..]).take(limits::FILE_BYTES as u64);
    limited.read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
