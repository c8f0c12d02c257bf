//! `fedhub apply`: an application from plain manifests.

mod args;
mod check;
mod dry_run;
mod edit;
mod input;
mod namespace;
mod surroundings;

use std::pin::pin;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::application::ContentReference;
use fedhub_api::federated::reasons;
use fedhub_core::{Kind, ObjectKey, View, kinds};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::args::Args;
use self::check::{check, foresee};
use self::dry_run::DryRun;
use self::edit::{PLACING, edit, gives_placement};
pub use self::input::Input;
use self::namespace::{SetUp, federated_namespace};
use self::surroundings::{Namespace, Surroundings};
use crate::application::{ApplicationApi, Edit};
use crate::connection::Connection;
use crate::hub::Hub;
use crate::live::follow::ObjectFilter;
use crate::output::{self, Format};
use crate::signals;
use crate::verbs::wait::wait_for;

/// What client-side `kubectl apply` can keep of an object in an annotation, less some room.
const LAST_APPLIED_BYTES: usize = 250 * 1024;

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let objects = self.files.read()?.unwrap_or_default();
        let mut input = Input::of(objects, &self.name, connection.namespace())?;
        let namespace = self.namespace(&input, connection).await?;
        if namespace != "default" && namespace != connection.namespace() {
            input.leave_default_namespace()?;
        }
        self.submit(&input, &namespace, connection).await
    }

    /// Does what the flags say with `input`, in place of the files.
    pub async fn submit(
        &self,
        input: &Input,
        namespace: &str,
        connection: &Connection,
    ) -> Result<()> {
        match self.output {
            Some(format) => self.print(input, namespace, connection, format).await,
            None => self.apply(input, namespace, &connection.hub().await?).await,
        }
    }

    /// The hub's rules, with the new application that `input` makes and its key. Nothing is checked.
    pub async fn foresee(
        &self,
        input: &Input,
        namespace: &str,
        hub: &Hub,
    ) -> Result<(View, ObjectKey)> {
        let key = ObjectKey::new(&kinds::APPLICATION.resource, Some(namespace), &self.name);
        let edit = edit(self, input, &key, None)?;
        let mut surroundings = Surroundings::read(hub, namespace).await?;
        assume_federated(&mut surroundings, namespace, &edit);
        let mut view = surroundings.load().await?.view;
        foresee(&mut view, &key, &edit)?;
        Ok((view, key))
    }

    async fn namespace(&self, input: &Input, connection: &Connection) -> Result<String> {
        let Some((header, written)) =
            (input.header.as_ref()).and_then(|it| Some((it, it.namespace()?)))
        else {
            return connection.namespace_or_default(&self.namespace).await;
        };
        if let Some(given) = self.namespace.as_ref().filter(|it| *it != written) {
            let at = header.locate("/metadata/namespace");
            bail!("{at}: the application is in {written}, but -n says {given}; correct one");
        }
        Ok(written.to_owned())
    }

    /// Git has to hold all of the spec, so nothing is taken from a hub.
    async fn print(
        &self,
        input: &Input,
        namespace: &str,
        connection: &Connection,
        format: Format,
    ) -> Result<()> {
        let key = ObjectKey::new(&kinds::APPLICATION.resource, Some(namespace), &self.name);
        let edit = edit(self, input, &key, None)?;
        let surroundings = Surroundings::assumed(connection.namespace());
        check(self, input, &key, &edit, &surroundings).await?;
        if input
            .resources
            .iter()
            .any(|it| it.kind() == kinds::SECRET.kind)
        {
            output::warning("the stored content holds Secrets' values, and is not encrypted");
        }
        if edit
            .parts
            .iter()
            .any(|it| it.spec.data.len() > LAST_APPLIED_BYTES)
        {
            output::warning("content of this size needs `kubectl apply --server-side`");
        }
        let parts = edit.parts.iter().map(|part| json!(part));
        format.objects(&Vec::from_iter(parts.chain([edit.applied_to(None, &key)])))
    }

    async fn apply(&self, input: &Input, namespace: &str, hub: &Hub) -> Result<()> {
        let api = ApplicationApi::new(hub, namespace, &self.name);
        let (stored, title) = (api.get().await?, api.title());
        if self.is_import && stored.is_some() {
            return Err(api.already_exists());
        }
        ensure!(
            stored
                .as_ref()
                .is_none_or(|it| it["metadata"]["deletionTimestamp"].is_null()),
            "{title} is being deleted; apply it again once it has gone"
        );
        let mut surroundings = Surroundings::read(hub, namespace).await?;
        let is_first =
            stored.is_none() && matches!(surroundings.namespace, Namespace::NotFederated(_));
        // No default may open every cluster to a namespace's tenants.
        ensure!(
            !is_first || gives_placement(self, input)?,
            "namespace {namespace} is not federated yet, so it needs clusters; {PLACING}"
        );
        let mut edit = edit(self, input, &api.key, stored)?;
        let missing = assume_federated(&mut surroundings, namespace, &edit);
        check(self, input, &api.key, &edit, &surroundings).await?;
        keep_stored_content(&api, &mut edit).await?;

        let mut set_up = None;
        if let Some((kind, object)) = missing {
            set_up = Some(SetUp::prepare(hub, &kind, namespace, object).await?);
        }
        let generation = api.try_out(&edit).await?;
        if let Some(set_up) = &set_up {
            set_up.carry_out(self.dry_run).await?;
        }
        let done = match (generation, &edit.stored) {
            (None, _) => format!("{title} unchanged"),
            (Some(_), None) => format!("{title} created"),
            (Some(_), Some(_)) => format!("{title} configured"),
        };
        if self.dry_run {
            output::change(true, done);
            if self.is_import {
                return Ok(());
            }
            let dry_run = DryRun {
                hub,
                api: &api,
                surroundings,
                federates_namespace: set_up.is_some(),
                edit,
            };
            let diff = dry_run.diff().await?;
            diff.print(None)?;
            ensure!(!diff.has_failures(), "some of this would fail; see above");
            return Ok(());
        }

        let mut stop = pin!(signals::stop()?);
        let written = tokio::select! {
            written = write(&api, &edit, generation) => written,
            () = &mut stop => Err(anyhow!("interrupted; run it again")),
        };
        if written.is_err()
            && edit.stored.is_none()
            && let Err(error) = api.discard(&edit.parts).await
        {
            output::warning(format!(
                "some unused ApplicationContents could not be deleted: {error}"
            ));
        }
        written?;
        output::line(done);
        if !self.wait {
            // The same content is not tried again, so a retry must not pass for a success.
            if let Some(cause) = edit
                .stored
                .as_ref()
                .filter(|_| generation.is_none())
                .and_then(rollout_failure)
            {
                bail!("{title} does not run this content: {cause}");
            }
            return Ok(());
        }
        let filters = [ObjectFilter {
            type_name: Some(kinds::APPLICATION.resource.to_string()),
            name: Some(self.name.clone()),
            namespace: Some(namespace.to_owned()),
            labels: None,
        }];
        // The hub may hear of the application before it hears of the FederatedNamespace.
        let passing = set_up.map(|_| reasons::NAMESPACE_NOT_FEDERATED);
        tokio::select! {
            outcome = wait_for(hub.clone(), &filters, self.timeout.get(), passing) => outcome,
            () = &mut stop => bail!("interrupted; the rollout goes on"),
        }
    }
}

/// Gives `surroundings` the FederatedNamespace that a first run creates, and returns it.
fn assume_federated(
    surroundings: &mut Surroundings,
    namespace: &str,
    edit: &Edit,
) -> Option<(Kind, Value)> {
    // Someone who takes it away from under an application means to.
    let (Namespace::NotFederated(kind), None) = (surroundings.namespace.clone(), &edit.stored)
    else {
        return None;
    };
    let object = federated_namespace(&kind, namespace, &edit.spec["placement"]);
    surroundings.namespace = Namespace::Federated(object.clone());
    Some((kind, object))
}

/// Another release may compress the same manifests into other parts, and that is no edit.
async fn keep_stored_content(api: &ApplicationApi, edit: &mut Edit) -> Result<()> {
    let Some(stored) = edit.stored.as_ref().map(|it| &it["spec"]["content"]) else {
        return Ok(());
    };
    if let Ok(content) = ContentReference::deserialize(stored)
        && *stored != edit.spec["content"]
        && stored["digest"] == edit.spec["content"]["digest"]
        && api.has_parts(&content).await?
    {
        edit.spec["content"] = stored.clone();
        edit.parts = api.parts(&content).await?;
    }
    Ok(())
}

/// An application that is unchanged may still have lost its content.
async fn write(api: &ApplicationApi, edit: &Edit, generation: Option<i64>) -> Result<()> {
    match generation {
        Some(generation) => api.write(edit, generation).await,
        None => api.create_missing(&edit.parts).await.map(drop),
    }
}

fn rollout_failure(application: &serde_json::Value) -> Option<&str> {
    let (status, rollout) = (&application["status"], &application["status"]["rollout"]);
    let has_failed = rollout["phase"] == "RolledBack" || rollout["phase"] == "Halted";
    let is_current = status["observedGeneration"] == application["metadata"]["generation"];
    rollout["message"]
        .as_str()
        .filter(|_| has_failed && is_current)
}
