//! The hub objects whose copies are compared, as far as the user may read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use fedhub_api::ApiResource;
use fedhub_api::keys::MANAGED_LABEL;
use fedhub_client::gateway::VIEWABLE;
use fedhub_client::{Client, api};
use fedhub_core::json::text;
use fedhub_core::{Binding, Cluster, FederatedType, Kind, ObjectKey, Summariser, View, kinds};
use serde_json::Value;

use crate::inspect::target::as_kind;
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::loader::{Loader, bindings};
use crate::output;
use crate::request::{During, status_code};
use crate::types::is_hub_group;

pub struct Owners {
    pub view: View,
    /// Whether the user may read the KubeFedClusters.
    pub knows_labels: bool,
    /// The types whose copies only the members can name, since the user may not list their owners.
    unlisted: Vec<ApiResource>,
    /// The kind of the copies that are meant, if a member's type was named.
    only: Option<Arc<Kind>>,
    filter: ObjectFilter,
}

/// One object to compare.
pub struct Subject<'a> {
    pub kind: Arc<Kind>,
    pub owner: Option<&'a Binding>,
}

impl Owners {
    pub async fn load(
        reader: &StatusReader,
        filter: ObjectFilter,
        clusters: [&str; 2],
    ) -> Result<Self> {
        let mut loader = Loader::of(&reader.hub);
        let configured = loader.configuration().await.ok();
        let knows_labels = configured.is_some();
        let mut view = configured.unwrap_or_else(|| View::new(&reader.hub.namespace));
        if view.reload_settings().is_ok() {
            for found in view.check_types().into_values().flatten() {
                view.add_type(Arc::new(found));
            }
        }
        // The hub has judged which kinds an application may hold.
        view.assumes_namespaces = true;
        for name in clusters {
            view.fleet
                .entry(name.into())
                .or_insert_with(|| Cluster::named(name));
        }

        let served = filter.type_name.as_ref().and_then(|it| reader.served(it));
        let only =
            served.filter(|it| !is_hub_group(&it.group) && !it.kind.starts_with("Federated"));
        let mut wanted = match reader.selected_types(&filter) {
            Ok(types) => Vec::from_iter(types.into_iter().map(|it| (it, filter.clone()))),
            Err(_) if only.is_some() => Vec::new(),
            Err(error) => return Err(error),
        };
        // A member's object may also be one of an application's resources.
        if only.is_some() {
            let any_name = ObjectFilter {
                name: None,
                ..filter.clone()
            };
            wanted.extend(
                reader
                    .served(&kinds::APPLICATION.resource)
                    .map(|it| (it, any_name)),
            );
        }
        // A name or a selector is that of a hub object, which a copy need not share.
        let means_all = filter.name.is_none() && filter.labels.is_none();
        let (mut forbidden, mut unlisted) = (Vec::new(), Vec::new());
        for (type_, filter) in wanted {
            let Some(kind) = source_kind(&mut view, reader, type_) else {
                continue;
            };
            let (request, namespace) = (filter.request(type_), filter.namespace.as_deref());
            match loader
                .load_listed(&mut view, &kind, request, namespace)
                .await
            {
                Err(error) if status_code(&error) == Some(403) => match reader.target_of(type_) {
                    Some(target) if means_all && is_viewable(target) => {
                        unlisted.push(target.clone());
                    }
                    _ => forbidden.push(kind.kind),
                },
                loaded => loaded.during(format!("list {}", kind.resource))?,
            }
        }
        loader.compile(&mut view, filter.namespace.as_deref()).await;
        let is_one_copy = only.is_some() && filter.name.is_some();
        if !forbidden.is_empty() && !is_one_copy {
            let kinds = forbidden.join(", ");
            output::warning(format!("left out, since you may not list them: {kinds}"));
        }
        if !unlisted.is_empty() {
            let kinds = Vec::from_iter(unlisted.iter().map(|it| it.kind.as_str())).join(", ");
            output::warning(format!(
                "overrides and drift are not named as causes, since you may not list their \
                 federated kinds: {kinds}"
            ));
        }
        Ok(Self {
            view,
            knows_labels,
            unlisted,
            only: only.map(|it| Arc::new(as_kind(it))),
            filter,
        })
    }

    pub fn subjects(&self) -> BTreeMap<ObjectKey, Subject<'_>> {
        let mut subjects = BTreeMap::new();
        for binding in bindings(&self.view) {
            for template in binding.spec.templates() {
                let key = template.key();
                if binding.federated_type().is_some() || self.is_meant(key) {
                    subjects.entry(key.clone()).or_insert_with(|| Subject {
                        kind: template.target().clone(),
                        owner: Some(binding),
                    });
                }
            }
        }
        // The members may have it all the same.
        if let Some((kind, name)) = self.only.as_ref().zip(self.filter.name.as_ref())
            && subjects.is_empty()
        {
            let namespace = self.filter.namespace.as_deref().filter(|_| kind.namespaced);
            let subject = Subject {
                kind: kind.clone(),
                owner: None,
            };
            subjects.insert(ObjectKey::new(&kind.resource, namespace, name), subject);
        }
        subjects
    }

    /// The hub's copies in one member, of the types whose owners the user may not list.
    pub async fn unlisted_in(&self, client: &Client) -> Result<Vec<(ObjectKey, Subject<'_>)>> {
        let copies = ObjectFilter {
            labels: Some(format!("{MANAGED_LABEL}=true")),
            ..self.filter.clone()
        };
        let mut subjects = Vec::new();
        for type_ in &self.unlisted {
            let kind = Arc::new(as_kind(type_));
            let listed = api::found(api::list::<Value>(client, copies.request(type_)).await);
            let listed = listed.during(format!("list {}", kind.resource))?;
            for copy in listed.unwrap_or_default() {
                let metadata = &copy["metadata"];
                let (namespace, name) = (metadata["namespace"].as_str(), text(&metadata["name"]));
                let subject = Subject {
                    kind: kind.clone(),
                    owner: None,
                };
                subjects.push((ObjectKey::new(&kind.resource, namespace, name), subject));
            }
        }
        Ok(subjects)
    }

    fn is_meant(&self, copy: &ObjectKey) -> bool {
        let Some(kind) = &self.only else {
            return true;
        };
        copy.resource == kind.resource
            && self
                .filter
                .name
                .as_ref()
                .is_none_or(|it| **it == *copy.name)
    }
}

fn is_viewable(type_: &ApiResource) -> bool {
    VIEWABLE.iter().any(|(group, plurals)| {
        *group == type_.group && plurals.contains(&type_.plural_name.as_str())
    })
}

/// For someone who may not read the FederatedTypeConfigs, a type goes by its conventional names.
fn source_kind(view: &mut View, reader: &StatusReader, type_: &ApiResource) -> Option<Kind> {
    if let Some(known) = view.source_kind(&type_.qualified_name()) {
        return Some(known.clone());
    }
    let target = Arc::new(as_kind(reader.target_of(type_)?));
    view.add_type(Arc::new(FederatedType {
        federated: as_kind(type_),
        target: target.clone(),
        confined_to: None,
        summariser: Summariser {
            target,
            collects_status: false,
            health_rule: None,
        },
        idle: None,
    }));
    Some(as_kind(type_))
}
