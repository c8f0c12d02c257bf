//! Trying an edit on the hub's own rules, before anything is written.

use anyhow::{Context, Result, bail};
use fedhub_api::federated::Rollout;
use fedhub_client::clock;
use fedhub_core::{Binding, Choice, ObjectKey, Placement, View, kinds};
use fedhub_manifest::{Object, Problems};
use serde::Deserialize;
use serde_json::json;

use super::Args;
use super::input::Input;
use super::surroundings::Surroundings;
use crate::application::{Edit, generation_of};
use crate::loader::store_value;
use crate::output;
use crate::preview::Empty;
use crate::preview::note::Severity;
use crate::preview::types::FileTypes;
use crate::verbs::validate::application::Check;

/// Gives `view` the application as the edit would leave it.
pub fn foresee(view: &mut View, key: &ObjectKey, edit: &Edit) -> Result<()> {
    for part in &edit.parts {
        store_value(view, &kinds::APPLICATION_CONTENT, part)?;
    }
    let mut object = edit.applied_to(edit.stored.as_ref(), key);
    let metadata = match &edit.stored {
        Some(stored) => {
            json!({"generation": generation_of(stored) + i64::from(stored["spec"] != edit.spec)})
        }
        None => json!({"generation": 1, "uid": format!("new {key}")}),
    };
    json_patch::merge(&mut object, &json!({"metadata": metadata}));
    store_value(view, &kinds::APPLICATION, &object)?;
    view.compile(key);
    Ok(())
}

/// Fails with every error, and warns of what is doubtful.
pub async fn check(
    args: &Args,
    input: &Input,
    key: &ObjectKey,
    edit: &Edit,
    surroundings: &Surroundings,
) -> Result<()> {
    let mut view = surroundings.load().await?.view;
    foresee(&mut view, key, edit)?;
    let manifests = Vec::from_iter(input.resources.iter().map(Object::value));
    let check = Check {
        key,
        spec: &edit.spec,
        manifests: &manifests,
        uses_schemas: args.validate,
    };
    let title = format!("federatedapplication/{}", key.name);
    let mut notes = check.run(&mut view, &mut FileTypes::in_files(&[]));
    for note in &mut notes {
        if note.message.ends_with("set spec.targetNamespace") {
            note.message += " with --target-namespace";
        }
    }
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for note in notes {
        match note.severity {
            Severity::Error => errors.push(input.locate(note, &title)),
            Severity::Warning => warnings.push(input.locate(note, &title)),
        }
    }
    warnings.iter().for_each(output::warning);
    errors.sort_by_key(|it| (it.location.file.clone(), it.location.position));
    Problems::check(errors)?;

    if surroundings.is_known {
        view.look_ahead(&Empty, clock::now());
        let application = view.object(key).context("the application cannot be read")?;
        check_clusters(args, &view, application, edit)?;
        check_stages(&view, edit);
    }
    Ok(())
}

/// With a misspelt selector, a stage's clusters would get a change at another stage's turn.
fn check_stages(view: &View, edit: &Edit) {
    let Ok(rollout) = Rollout::deserialize(&edit.spec["rollout"]) else {
        return;
    };
    for stage in rollout.stages {
        if let Some(Ok(selector)) = stage.cluster_selector.map(Placement::matching)
            && !view
                .fleet
                .values()
                .any(|it| selector.choose(it).is_selected())
        {
            output::warning(format!(
                "the rollout stage {:?} matches no cluster; see `fedhub clusters`",
                stage.name
            ));
        }
    }
}

/// Says which clusters will not get the application although it seems to ask for them.
fn check_clusters(args: &Args, view: &View, application: &Binding, edit: &Edit) -> Result<()> {
    for name in args.clusters.iter().flatten().map(|name| name.trim()) {
        if !view.fleet.contains_key(name) {
            bail!("--clusters: there is no cluster named {name:?}; see `fedhub clusters`");
        }
    }
    let Some(plan) = view.plan(application, &Empty, clock::now()) else {
        return Ok(());
    };
    // A dry run says these itself.
    if !args.dry_run {
        for name in &plan.unknown_clusters {
            output::warning(format!("there is no cluster named {name:?}"));
        }
        if let Some(mistake) = application
            .spec
            .placement()
            .ok()
            .and_then(Placement::mistake)
        {
            output::warning(format!("the {mistake}"));
        }
    }
    let choices = application.spec.clusters(&view.fleet).zip(&plan.choices);
    let outside = choices.filter(|(_, choice)| **choice == Choice::OutsideNamespace);
    let outside = Vec::from_iter(outside.map(|(cluster, _)| &*cluster.name));
    let was = edit.stored.as_ref().map(|it| &it["spec"]["placement"]);
    if !outside.is_empty() && was != Some(&edit.spec["placement"]) {
        let namespace = application.meta.namespace.as_deref().unwrap_or_default();
        output::warning(format!(
            "the FederatedNamespace keeps the application out of {}; widen its placement with \
             `kubectl edit federatednamespace {namespace} -n {namespace}`",
            outside.join(", ")
        ));
    }
    if let Some((_, cause)) = plan.halted.as_ref().filter(|_| !args.dry_run) {
        output::warning(cause);
    } else if plan.halted.is_none()
        && !plan.wants_nothing
        && !plan.choices.iter().any(|it| it.is_selected())
    {
        output::warning("the placement selects no cluster; see `fedhub clusters`");
    }
    Ok(())
}
