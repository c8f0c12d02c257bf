//! The flags that several verbs take, and the checks of flags' values.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use fedhub_api::GoDuration;
use fedhub_client::{PluginPolicy, PluginRule};
use fedhub_core::names::{is_dns_label, is_subdomain};
use fedhub_manifest::{Manifests, Object};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

#[derive(clap::Args, Default)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. Takes several, and may be repeated
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
}

impl Files {
    /// Their objects and all that could not be read, provided that there is either.
    pub fn manifests(&self) -> Result<Manifests> {
        let manifests = Manifests::read(&self.filename, self.recursive);
        ensure!(
            !manifests.objects.is_empty() || !manifests.problems.is_empty(),
            "the input holds no object; check the files, or the command that feeds -f -"
        );
        Ok(manifests)
    }

    /// Their objects, or `None` if no file was named.
    pub fn read(&self) -> Result<Option<Vec<Object>>> {
        if self.filename.is_empty() {
            return Ok(None);
        }
        for path in &self.filename {
            ensure!(
                !path.join("Chart.yaml").is_file(),
                "{0} is a Helm chart; pipe the output of `helm template NAME {0} -n NAMESPACE` to \
                 this command, with -f -",
                path.display()
            );
        }
        Ok(Some(self.manifests()?.complete()?))
    }
}

/// How members' stored credentials may be used on this machine.
#[derive(clap::Args, Clone)]
pub struct Plugins {
    /// A credential plugin that members' kubeconfigs may run on this machine. Give its whole
    /// command line, with {placeholders} for the words that vary. May be repeated
    #[arg(long, value_name = "COMMAND")]
    allow_credential_plugin: Vec<PluginRule>,
}

impl Plugins {
    pub fn policy(&self) -> PluginPolicy {
        self.allow_credential_plugin.iter().cloned().collect()
    }
}

pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    if !is_dns_label(text) {
        return Err(
            "a namespace's name may have up to 63 lower-case letters, digits and hyphens, and \
             must not begin or end with a hyphen",
        );
    }
    Ok(text.to_owned())
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    if !is_subdomain(text) {
        return Err(
            "a name may have up to 253 lower-case letters, digits, hyphens and dots, and must \
             begin and end with a letter or digit",
        );
    }
    Ok(text.to_owned())
}

pub fn at_least(text: &str, least: Duration) -> Result<GoDuration, String> {
    match text.parse::<GoDuration>() {
        Ok(duration) if duration.get() >= least => Ok(duration),
        Ok(_) => Err(format!("it must be at least {least:?}")),
        Err(error) => Err(error.to_string()),
    }
}

pub fn at_least_a_second(text: &str) -> Result<GoDuration, String> {
    at_least(text, Duration::from_secs(1))
}

/// Fails unless an object can have this label.
pub fn check_label(key: &str, value: &str) -> Result<(), String> {
    let selector = LabelSelector {
        match_labels: Some([(key.to_owned(), value.to_owned())].into()),
        match_expressions: None,
    };
    let checked = fedhub_core::Placement::matching(selector).map(drop);
    checked.map_err(|cause| {
        format!(
            "{cause}; use up to 63 letters, digits, hyphens, dots and underscores, with a letter \
             or digit at each end"
        )
    })
}
