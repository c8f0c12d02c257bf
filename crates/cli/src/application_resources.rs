//! Finding the applications that have a member's object among their resources.

use std::collections::BTreeSet;

use anyhow::Result;
use fedhub_client::api;
use fedhub_core::json::{items, text};
use fedhub_core::kinds;
use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::output::{self, printable};
use crate::request::During;
use crate::types::is_hub_group;

/// The resource and the name of each object that an application's status lists, and that stays.
pub fn resources(application: &DynamicObject) -> impl Iterator<Item = (&str, &str)> {
    items(&application.data["status"]["resources"])
        .filter(|it| it["leaving"] != true)
        .map(|it| (text(&it["resource"]), text(&it["name"])))
}

/// An application, and those of its resources that were asked for.
pub struct Holder {
    pub application: DynamicObject,
    /// Each as `RESOURCE/NAME`. There is at least one.
    pub resources: BTreeSet<String>,
}

/// The applications that hold objects of this resource that `filter` means. It warns of those that
/// it has to leave out.
pub async fn holders(
    reader: &StatusReader,
    filter: &ObjectFilter,
    resource: &str,
) -> Result<Vec<Holder>> {
    let Some(type_) = reader.served(&kinds::APPLICATION.resource) else {
        return Ok(Vec::new());
    };
    let in_namespace = ObjectFilter {
        namespace: filter.namespace.clone(),
        ..ObjectFilter::default()
    };
    let request = in_namespace.request(type_);
    let applications = match api::list::<DynamicObject>(&reader.hub.client, request).await {
        Err(error) if error.code() == Some(403) => {
            output::warning(format!(
                "any {resource} in applications are left out, since you may not list applications"
            ));
            return Ok(Vec::new());
        }
        listed => listed.during("list the applications")?,
    };
    let name = filter.name.as_deref();
    let mut found = Vec::new();
    for application in applications {
        let meant: BTreeSet<String> = resources(&application)
            .filter(|it| it.0 == resource && name.is_none_or(|name| name == it.1))
            .map(|it| format!("{resource}/{}", it.1))
            .collect();
        let is_deleting = application.metadata.deletion_timestamp.is_some();
        if meant.is_empty() || (name.is_none() && is_deleting) {
            continue;
        }
        if filter.labels.is_some() {
            output::warning(printable(format!(
                "left out, since -l does not look inside applications: {} of federatedapplication/{}",
                Vec::from_iter(meant).join(", "),
                application.name_any()
            )));
            continue;
        }
        found.push(Holder {
            application,
            resources: meant,
        });
    }
    Ok(found)
}

/// The applications that hold the members' objects that `filter` means, and a note that says so.
/// A name means the federated object, if there is one.
pub async fn standing_for(
    reader: &StatusReader,
    filter: &ObjectFilter,
) -> Result<Vec<ObjectFilter>> {
    let Some(type_name) = &filter.type_name else {
        return Ok(Vec::new());
    };
    let plain = reader.served(type_name);
    let Some(plain) = plain.filter(|it| !is_hub_group(&it.group)) else {
        return Ok(Vec::new());
    };
    // An application's resource need not be of an enabled type.
    if let (Some(_), Ok(federated)) = (&filter.name, reader.find(type_name)) {
        let request = filter.request(federated);
        let may_exist = match api::list::<DynamicObject>(&reader.hub.client, request).await {
            Ok(found) => !found.is_empty(),
            Err(error) => !matches!(error.code(), Some(403 | 404)),
        };
        if may_exist {
            return Ok(Vec::new());
        }
    }
    let mut found = Vec::new();
    for holder in holders(reader, filter, &plain.qualified_name()).await? {
        let own_name = holder.application.name_any();
        if let Some(resource) = holder.resources.first() {
            output::note(printable(format!(
                "{resource} is part of federatedapplication/{own_name}"
            )));
        }
        found.push(ObjectFilter {
            type_name: Some(kinds::APPLICATION.resource.to_string()),
            name: Some(own_name),
            namespace: holder.application.namespace(),
            labels: None,
        });
    }
    Ok(found)
}
