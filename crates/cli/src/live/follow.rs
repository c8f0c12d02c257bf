//! Keeping up with federated objects, by one watch for each type.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fedhub_api::{ApiResource, Scope};
use fedhub_client::{ApiError, Resource, WatchEvent, WatchRequest, api};
use fedhub_core::standing::ResourceState;
use fedhub_core::{Name, is_other_source, standing};
use futures::StreamExt;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::lookout::{Absence, Lookout, Sighting};
use super::reader::StatusReader;
use super::resource::ResourceStatus;
use super::running_types::RunningTypes;
use crate::types::{check_name, no_such_object};

/// Changes this close together are reported as one.
const BURST: Duration = Duration::from_millis(100);
const LOST: &str = "the connection is lost";

/// Which federated objects are meant.
#[derive(Clone, Default)]
pub struct ObjectFilter {
    /// Any name of one federated type or of its target; otherwise every type.
    pub type_name: Option<String>,
    pub name: Option<String>,
    /// With one, cluster-scoped types are left out, unless named.
    pub namespace: Option<String>,
    pub labels: Option<String>,
}

/// The selected objects at one moment.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    /// The worst first, and then by namespace, kind and name.
    pub resources: Vec<ResourceStatus>,
    pub skipped: Vec<Skipped>,
    /// Why changes are being missed, while they are.
    pub connection_error: Option<String>,
    /// That no hub is running, and how that shows.
    pub no_hub: Absence,
    /// The kinds among `resources` that are not propagated, and why.
    #[serde(skip)]
    pub idle_kinds: BTreeMap<String, String>,
    /// The kinds that may not be listed, with those that `skipped` does not mention.
    #[serde(skip)]
    pub forbidden_kinds: BTreeSet<String>,
}

/// A type that cannot be listed.
#[derive(Clone, PartialEq, Serialize)]
pub struct Skipped {
    pub kind: String,
    /// `Forbidden` or `NotServed`.
    pub reason: &'static str,
}

/// The selected objects, kept up to date for as long as [`Self::next`] is called.
pub struct Follower {
    watches: Vec<TypeWatch>,
    events: SelectAll<BoxStream<'static, Event>>,
    /// `None` until the first look.
    hub: Option<Result<Sighting, ApiError>>,
    last: Option<StatusReport>,
}

enum Event {
    /// From the watch that has this index.
    Watched(usize, WatchEvent),
    Looked(Result<Sighting, ApiError>),
}

struct TypeWatch {
    type_: ApiResource,
    system_namespace: String,
    objects: BTreeMap<Name, ResourceStatus>,
    listing: Vec<ResourceStatus>,
    /// `None` until the first answer.
    link: Option<Result<(), ApiError>>,
    has_synced: bool,
    ends_when_synced: bool,
    stop: AbortHandle,
}

impl StatusReader {
    /// The selected objects, now. It needs the right to list them, but not to watch.
    pub async fn status(&self, filter: &ObjectFilter) -> Result<StatusReport> {
        let report = self.start(slice::from_ref(filter), true)?.next().await?;
        if let Some(cause) = &report.connection_error {
            bail!("{cause}; try again");
        }
        if report.resources.is_empty() && filter.name.is_some() {
            return Err(self.absent(filter));
        }
        Ok(report)
    }

    pub fn follow(&self, filter: &ObjectFilter) -> Result<Follower> {
        self.follow_all(slice::from_ref(filter))
    }

    /// Follows the objects that pass any of these filters.
    pub fn follow_all(&self, filters: &[ObjectFilter]) -> Result<Follower> {
        self.start(filters, false)
    }

    pub fn absent(&self, filter: &ObjectFilter) -> anyhow::Error {
        let name = filter.name.as_deref().unwrap_or_default();
        let type_ = self.find(filter.type_name.as_deref().unwrap_or_default());
        match (type_, &filter.namespace) {
            (Err(error), _) => error,
            (Ok(type_), Some(namespace)) => no_such_object(type_, namespace, name),
            (Ok(ApiResource { kind, .. }), None) => {
                anyhow!("there is no {kind} {name} in any namespace; check the name")
            }
        }
    }

    fn start(&self, filters: &[ObjectFilter], ends_when_synced: bool) -> Result<Follower> {
        let mut selected = Vec::new();
        for filter in filters {
            if let Some(name) = &filter.name {
                check_name(name)?;
            }
            let types = self.selected_types(filter)?;
            selected.extend(types.into_iter().map(|type_| (filter, type_)));
        }
        let (mut watches, mut events) = (Vec::new(), SelectAll::new());
        for (index, (filter, type_)) in selected.into_iter().enumerate() {
            let (stream, stop) = stream::abortable(self.hub.client.watch(filter.request(type_)));
            events.push(
                stream
                    .map(move |event| Event::Watched(index, event))
                    .boxed(),
            );
            watches.push(TypeWatch {
                type_: type_.clone(),
                system_namespace: self.hub.namespace.clone(),
                objects: BTreeMap::new(),
                listing: Vec::new(),
                link: None,
                has_synced: false,
                ends_when_synced,
                stop,
            });
        }
        let looks = Lookout::new(&self.hub).keep_looking();
        events.push(looks.map(Event::Looked).boxed());
        Ok(Follower {
            watches,
            events,
            hub: None,
            last: None,
        })
    }

    /// The federated types that the filter means.
    pub fn selected_types(&self, filter: &ObjectFilter) -> Result<Vec<&ApiResource>> {
        if let Some(name) = &filter.type_name {
            return Ok(vec![self.find(name)?]);
        }
        let mut types: Vec<_> = self.federated_types().collect();
        types.retain(|type_| filter.namespace.is_none() || type_.scope == Scope::Namespaced);
        if types.is_empty() {
            bail!("the cluster has no federated types; check --context, or run `fedhub install`");
        }
        Ok(types)
    }
}

impl ObjectFilter {
    /// The request for the objects of one type that pass the rest of the filter.
    pub fn request(&self, type_: &ApiResource) -> WatchRequest {
        let namespace = (self.namespace.as_deref()).filter(|_| type_.scope == Scope::Namespaced);
        let path = Resource::from(type_).collection(namespace);
        let mut request = match &self.name {
            Some(name) => api::having(path, "metadata.name", name),
            None => WatchRequest {
                path,
                ..WatchRequest::default()
            },
        };
        request.label_selector = self.labels.clone();
        request
    }
}

impl Follower {
    /// The first report, or the next that differs. A lost connection is a report, not an error.
    pub async fn next(&mut self) -> Result<StatusReport> {
        loop {
            let event = self.events.next().await;
            self.take(event.context("every watch on the hub's cluster has ended; try again")?);
            let end = Instant::now() + BURST;
            while let Ok(Some(event)) = timeout_at(end, self.events.next()).await {
                self.take(event);
            }
            if self.hub.is_none() || self.watches.iter().any(|it| it.link.is_none()) {
                continue;
            }
            self.check_refusals()?;
            let report = self.report();
            if self.last.as_ref() != Some(&report) {
                return Ok(self.last.insert(report).clone());
            }
        }
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Looked(found) => self.hub = Some(found),
            Event::Watched(index, event) => {
                if let Some(watch) = self.watches.get_mut(index) {
                    watch.take(event);
                }
            }
        }
    }

    /// Fails if no type at all can be listed, since an empty report would be a lie.
    fn check_refusals(&self) -> Result<()> {
        let refusals: Option<Vec<_>> = self.watches.iter().map(TypeWatch::refusal).collect();
        let Some(error) = refusals.and_then(|all| all.first().copied()) else {
            return Ok(());
        };
        let advice = match error.code() {
            Some(400) => "check the selector",
            Some(404) => "enable the type with `fedhub enable`",
            _ => "check -n, or use a --context that has this permission",
        };
        bail!("cannot list federated objects: {error}; {advice}")
    }

    fn report(&self) -> StatusReport {
        let mut report = StatusReport::default();
        for watch in &self.watches {
            let first = report.resources.len();
            watch.add_to(&mut report);
            if let Some(Ok(Sighting {
                types: Some(types), ..
            })) = &self.hub
            {
                report.mind_idle_type(first, &watch.type_, types);
            }
        }
        let objects = report.resources.iter_mut().map(|it| &mut it.assessment);
        match &self.hub {
            Some(Ok(Sighting { absence, .. })) => {
                objects.for_each(|it| it.mind_absence(absence.as_deref()));
                report.no_hub.clone_from(absence);
            }
            Some(Err(error)) => {
                objects.for_each(|it| it.forget(LOST));
                report
                    .connection_error
                    .get_or_insert_with(|| unreadable(error));
            }
            None => {}
        }
        report.resources.sort_by(|a, b| {
            (a.assessment.state, &a.namespace, &a.kind, &a.name).cmp(&(
                b.assessment.state,
                &b.namespace,
                &b.kind,
                &b.name,
            ))
        });
        // Two filters may mean one object.
        let mut seen = BTreeSet::new();
        report.resources.retain(|it| seen.insert(it.uid.clone()));
        report
    }
}

impl StatusReport {
    /// The resources from `first` on are of `type_`.
    fn mind_idle_type(&mut self, first: usize, type_: &ApiResource, running: &RunningTypes) {
        let name = type_.qualified_name();
        for resource in self.resources.iter_mut().skip(first) {
            if let Some(cause) = running.idle(&name, resource.namespace.as_deref())
                && resource.assessment.state != ResourceState::PlacementOnly
            {
                resource.assessment.mind_idle_type(cause);
                self.idle_kinds.insert(type_.kind.clone(), cause.to_owned());
            }
        }
    }
}

fn unreadable(error: &ApiError) -> String {
    format!("cannot read from the hub's cluster: {error}")
}

impl TypeWatch {
    fn take(&mut self, event: WatchEvent) {
        let (type_, system) = (&self.type_, &self.system_namespace);
        let read = |json: &RawValue| {
            let (meta, status) = standing::read(&type_.qualified_name(), json)?;
            Some(ResourceStatus::new(type_, &meta, &status, system, None))
        };
        let keyed = |resource: ResourceStatus| (resource.uid.clone(), resource);
        match event {
            WatchEvent::Listing => self.listing.clear(),
            WatchEvent::Page(items) => self.listing.extend(items.iter().filter_map(|it| read(it))),
            WatchEvent::Synced => {
                self.objects = self.listing.drain(..).map(keyed).collect();
                (self.link, self.has_synced) = (Some(Ok(())), true);
            }
            WatchEvent::Changed(json) => self.objects.extend(read(&json).map(keyed)),
            WatchEvent::Removed(json) => {
                if let Some(gone) = read(&json) {
                    self.objects.remove(&gone.uid);
                }
            }
            WatchEvent::Failed(error) => self.link = Some(Err(error)),
        }
        if self.refusal().is_some() || (self.has_synced && self.ends_when_synced) {
            self.stop.abort();
        }
    }

    /// A lasting answer to the first list. Later ones may come from a server that is starting.
    fn refusal(&self) -> Option<&ApiError> {
        let error = self.link.as_ref()?.as_ref().err()?;
        (!self.has_synced && matches!(error.code(), Some(400 | 403 | 404))).then_some(error)
    }

    fn add_to(&self, report: &mut StatusReport) {
        let objects = self.objects.values().cloned();
        let Some(Err(error)) = &self.link else {
            return report.resources.extend(objects);
        };
        let kind = self.type_.kind.clone();
        // Tenants get no right to the other sources, and a hub may not have them.
        let is_optional = is_other_source(&self.type_.qualified_name());
        let mut skip = |kind, reason| {
            if !is_optional {
                report.skipped.push(Skipped { kind, reason });
            }
        };
        match error.code() {
            Some(403) if !self.has_synced => {
                report.forbidden_kinds.insert(kind.clone());
                skip(kind, "Forbidden");
            }
            Some(404) if self.objects.is_empty() => skip(kind, "NotServed"),
            _ => {
                report
                    .connection_error
                    .get_or_insert_with(|| unreadable(error));
                report.resources.extend(objects.map(|mut resource| {
                    resource.assessment.forget(LOST);
                    resource
                }));
            }
        }
    }
}
