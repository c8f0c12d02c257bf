use anyhow::{Result, bail};
use fedhub_api::ApiResource;
use fedhub_api::keys::ORPHAN_ANNOTATION;
use fedhub_client::api;
use fedhub_core::kinds;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::namespace_name;
use crate::hub::Hub;
use crate::output;
use crate::request::During;
use crate::selecting::Subject;
use crate::types::{
    FEDERATED_GROUP, check_name, config_federated_as, config_named, no_such_object, served_name,
};

/// Choose whether a federated object's copies stay in the members when it is deleted
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: OrphaningAction,
    /// The object's namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Only say what would change
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum OrphaningAction {
    /// Leave the copies in members when the object is deleted
    Enable(ObjectArgs),
    /// Delete the copies with the object, as is usual
    Disable(ObjectArgs),
    /// Print Enabled or Disabled
    Status(ObjectArgs),
}

#[derive(clap::Args)]
struct ObjectArgs {
    /// The federated type, such as federateddeployment or fdeploy
    #[arg(value_name = "TYPE[/NAME]")]
    subject: Subject,
    /// The object's name, if that is not given with the type
    name: Option<String>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let (ObjectArgs { subject, name }, wanted) = match self.action {
            OrphaningAction::Enable(target) => (target, Some(true)),
            OrphaningAction::Disable(target) => (target, Some(false)),
            OrphaningAction::Status(target) => (target, None),
        };
        let one = subject.one(name, self.namespace)?;
        let namespace = connection.namespace_or_default(&one.namespace).await?;
        let (hub, name) = (connection.hub().await?, &one.name);
        check_name(name)?;
        let catalog = hub.catalog().await?;
        let type_ = &catalog.find(served_name(&one.type_name), None)?.resource;
        check_federated(&hub, type_).await?;

        let api = hub.objects(type_, &namespace);
        let object = api.get_opt(name).await;
        let object = object.during(format!("read the {} {name}", type_.kind))?;
        let object = object.ok_or_else(|| no_such_object(type_, &namespace, name))?;
        let is_enabled = api::annotation(&object.metadata, ORPHAN_ANNOTATION) == Some("true");
        let word = |enabled| if enabled { "Enabled" } else { "Disabled" };
        match wanted {
            None => output::line(word(is_enabled)),
            Some(wanted) if self.dry_run => output::change(true, word(wanted)),
            Some(wanted) => {
                let annotations = json!({ORPHAN_ANNOTATION: wanted.then_some("true")});
                let change = json!({"metadata": {"annotations": annotations}});
                (api.merge(name, &change).await).during(format!("annotate {name}"))?;
            }
        }
        Ok(())
    }
}

/// On any other object the annotation would protect nothing. The usual group needs no look at the
/// hub's namespace, which a tenant may not read.
async fn check_federated(hub: &Hub, type_: &ApiResource) -> Result<()> {
    if type_.group == FEDERATED_GROUP || *type_.qualified_name() == *kinds::APPLICATION.resource {
        return Ok(());
    }
    let (name, configs) = (type_.qualified_name(), hub.type_configs().await?);
    if config_federated_as(&configs, type_).is_some() {
        return Ok(());
    }
    let advice = match config_named(&configs, &name) {
        Some(it) => format!("name {} instead", it.spec.federated_type.qualified_name()),
        None => "name a federated type, such as federateddeployments".to_owned(),
    };
    bail!("{name} is not a federated type; {advice}")
}
