//! What a member's kubeconfig may not do, checked before anything is made of it.

use serde_json::{Value, json};

use super::context::Context;
use super::credentials::exec_command;
use super::kubeconfig::Kubeconfig;
use super::offer::{Authorization, Offer};
use super::policy::{PluginCommand, PluginPolicy};

const READS_A_FILE: &str =
    "it names a file on the hub; inline it with `kubectl config view --minify --flatten`";
const IMPERSONATES: &str = "impersonation is not supported; use that user's own credentials";
const BASIC_AUTH: &str = "basic authentication is not supported; use a token or client certificate";

/// Fields that kubectl would act on, so ignoring them would surprise the author.
const REFUSED: [(&str, &str); 11] = [
    (
        "auth-provider",
        "it can run a program on the hub; use a token or client certificate",
    ),
    (
        "tokenFile",
        "it names a file on the hub; put the token itself in user.token",
    ),
    ("certificate-authority", READS_A_FILE),
    ("client-certificate", READS_A_FILE),
    ("client-key", READS_A_FILE),
    ("username", BASIC_AUTH),
    ("password", BASIC_AUTH),
    ("as", IMPERSONATES),
    ("as-uid", IMPERSONATES),
    ("as-groups", IMPERSONATES),
    ("as-user-extra", IMPERSONATES),
];

/// What the kubeconfig in a member's Secret offers, if it asks nothing of the hub's machine.
pub(super) fn read(content: &[u8], plugins: &PluginPolicy) -> Result<Offer, String> {
    let kubeconfig = Kubeconfig::parse(content).map_err(|error| error.to_string())?;
    let name = (kubeconfig.current_or_only_context())
        .ok_or("set current-context, or leave exactly one context")?;
    let context = (kubeconfig.context(name))
        .ok_or("current-context names no entry in contexts")?
        .map_err(|error| error.to_string())?;
    vet(&context, plugins)?;

    let mut offer = context.offer()?;
    // The extension can tell a plugin which token to give, so a rule has to name it.
    offer
        .plugin_config
        .take_if(|config| match &offer.authorization {
            Some(Authorization::Plugin(command)) => !plugins.permits_config(command, config),
            _ => true,
        });
    if offer.identity.is_none() && offer.authorization.is_none() {
        return Err("the user has neither a token nor a client certificate".into());
    }
    Ok(offer)
}

fn vet(context: &Context, plugins: &PluginPolicy) -> Result<(), String> {
    let user = (context.user.as_ref()).ok_or("the context's user names no entry in users")?;
    for (section, fields) in [("cluster", json!(context.cluster)), ("user", json!(user))] {
        if let Some((field, why)) = REFUSED.iter().find(|(field, _)| is_set(&fields[*field])) {
            return Err(format!("{section}.{field} is refused: {why}"));
        }
    }
    match &user.exec {
        Some(exec) => Ok(vet_plugin(
            &exec_command(exec),
            context.plugin_config(),
            plugins,
        )?),
        None => Ok(()),
    }
}

/// Generated kubeconfigs spell out unset fields as null or empty.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

fn vet_plugin(
    command: &PluginCommand,
    config: Option<&Value>,
    plugins: &PluginPolicy,
) -> Result<(), &'static str> {
    if !plugins.permits(command, config) {
        return Err(
            "user.exec is refused: it would run a program on the hub; use a token or client \
             certificate, or have the hub's operator permit its whole command line and env with \
             --allow-credential-plugin",
        );
    }
    match (command.api_version).strip_prefix("client.authentication.k8s.io/") {
        Some("v1" | "v1beta1") => Ok(()),
        _ => Err("user.exec.apiVersion must be client.authentication.k8s.io/v1 or v1beta1"),
    }
}
