mod assign;
mod proposal;
mod room;
mod staying;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::GoDuration;
use fedhub_api::federated::Condition;
use fedhub_api::operations::{EvacuationPlan, EvacuationPlanSpec, MovePhase, Phase};
use fedhub_manifest::Object;
use json_patch::jsonptr::Token;
use serde::Deserialize;
use serde_json::json;

use self::proposal::{EvacuationRequest, ProposedMove};
use crate::connection::Connection;
use crate::flags::{Files, Plugins, at_least_a_second, namespace_name, object_name};
use crate::hub::Hub;
use crate::operation::{Launch, Operation};
use crate::verbs::cordon::cordon;
use crate::verbs::uncordon::uncordon;
use crate::{output, screen};

/// Move the workloads out of a cluster, with no downtime
///
/// It cordons the cluster, chooses for each workload an eligible cluster that has room, creates an
/// EvacuationPlan and shows its progress. A workload stays within its own clusterSelector, and a
/// namespace's workloads stay together if they fit. Each is healthy in its new cluster before it
/// leaves the old one. With -f it runs a plan of your own instead, and moves the workloads in the
/// order in which the file lists them.
#[derive(clap::Args)]
pub struct Args {
    /// The name of the KubeFedCluster
    #[arg(value_parser = object_name, required_unless_present = "filename", conflicts_with = "filename")]
    cluster: Option<String>,
    #[command(flatten)]
    files: Files,
    /// Uncordon the cluster, and bring back what was moved out of it
    #[arg(long, conflicts_with = "filename")]
    undo: bool,
    /// Choose only among these clusters, even outside a workload's clusterSelector
    #[arg(long, value_name = "CLUSTER", value_delimiter = ',', conflicts_with_all = ["filename", "undo"])]
    to: Vec<String>,
    /// Move only this namespace's workloads; with -f, the namespace of a plan that names none
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Go on even though some workloads cannot be moved
    #[arg(long, conflicts_with = "filename")]
    partial: bool,
    /// Move workloads that have volume claims, whose data stays behind
    #[arg(long)]
    allow_data_loss: bool,
    /// How long each move may take before it is undone [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = at_least_a_second)]
    timeout: Option<GoDuration>,
    #[command(flatten)]
    plugins: Plugins,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        match (&self.cluster, self.files.read()?.unwrap_or_default()) {
            (Some(cluster), _) => self.run_for(&connection.hub().await?, cluster).await,
            (None, objects) => self.run_files(connection, &objects).await,
        }
    }

    fn adjust(&self, spec: &mut EvacuationPlanSpec) {
        spec.timeout = self.timeout.or(spec.timeout);
        if self.allow_data_loss {
            spec.allow_data_loss = Some(true);
        }
    }

    async fn run_files(&self, connection: &Connection, objects: &[Object]) -> Result<()> {
        let namespace = connection.namespace_or_default(&self.namespace).await?;
        let plans = objects.iter().map(|object| plan_in(object, &namespace));
        let plans = plans.collect::<Result<Vec<_>>>()?;
        let hub = connection.hub().await?;
        for mut plan in plans {
            self.adjust(&mut plan.spec);
            let (order, map) = (&plan.spec.order, &plan.spec.sequential_juggle_map);
            let unordered = map.keys().filter(|key| !order.contains(key));
            let row = |key: &String| [key.clone(), map.get(key).cloned().unwrap_or_default()];
            let rows = order.iter().chain(unordered).map(row);
            let preview = screen::table("", ["WORKLOAD", "TO"], rows);
            self.launch.run(&hub, &plan, &preview).await?;
        }
        Ok(())
    }

    async fn run_for(&self, hub: &Hub, cluster: &str) -> Result<()> {
        let evacuation = EvacuationRequest {
            cluster,
            is_undo: self.undo,
            destinations: &self.to,
            namespace: self.namespace.as_deref(),
            allows_data_loss: self.allow_data_loss,
            plugins: self.plugins.policy(),
        };
        let mut proposal = evacuation.propose(hub).await?;
        if !self.launch.dry_run && (self.partial || proposal.stuck.is_empty()) {
            if self.undo && uncordon(hub, cluster).await? {
                output::line(format!("{cluster} uncordoned"));
            } else if !self.undo && cordon(hub, cluster).await? {
                output::line(format!("{cluster} cordoned"));
                // Until now, more could arrive.
                proposal = evacuation.propose(hub).await?;
            }
        }
        for workload in &proposal.already_left {
            output::note(format!(
                "{workload} has already left {cluster}, so it needs no move"
            ));
        }
        for (object, why) in &proposal.staying {
            output::warning(format!("{object} stays: {why}"));
        }
        for (workload, why) in &proposal.stuck {
            output::warning(format!("{workload} cannot be moved: {why}"));
        }
        ensure!(
            proposal.stuck.is_empty() || self.partial,
            "not every workload can be moved, so none was; correct the problems above, or add \
             --partial to leave those workloads where they are"
        );
        if proposal.moves.is_empty() && self.launch.output.is_none() {
            output::line("there is nothing to move");
            return Ok(());
        }

        let mut plan = EvacuationPlan::default();
        let verb = if self.undo { "return" } else { "evacuate" };
        plan.metadata.generate_name = Some(format!("{verb}-{cluster}-"));
        plan.metadata.namespace = Some(hub.namespace.clone());
        plan.spec.undo = self.undo.then_some(true);
        plan.spec.from = (!self.undo).then(|| cluster.to_owned());
        self.adjust(&mut plan.spec);
        for ProposedMove { workload, to, .. } in &proposal.moves {
            plan.spec.order.push(workload.clone());
            (plan.spec.sequential_juggle_map).insert(workload.clone(), to.clone());
        }
        let rows = (proposal.moves.into_iter()).map(|it| [it.workload, it.to, it.why]);
        let preview = screen::table("", ["WORKLOAD", "TO", "NOTE"], rows);
        self.launch.run(hub, &plan, &preview).await
    }
}

/// The plan in a file, with the written order of its map as `spec.order` unless it has one.
fn plan_in(object: &Object, default_namespace: &str) -> Result<EvacuationPlan> {
    let (at, advice) = (object.location(), "correct it and try again");
    let kind = object.kind();
    if kind != "EvacuationPlan" {
        bail!("{at}: this is a {kind}, not an EvacuationPlan; {advice}");
    }
    if let Some(repeated) = object.repeated_keys().first() {
        bail!("{repeated}: this key is repeated; keep one of them");
    }
    let plan = EvacuationPlan::deserialize(object.value());
    let mut plan = plan.map_err(|error| anyhow!("{at}: {error}; {advice}"))?;
    // A misspelt `from` or map would otherwise make another plan than was meant.
    let known = json!(plan.spec);
    for (field, value) in object.value()["spec"].as_object().into_iter().flatten() {
        let is_empty = value.is_null() || *value == json!({}) || *value == json!([]);
        if known.get(field).is_none() && !is_empty {
            bail!("{at}: spec.{field} is not a field of an EvacuationPlan; {advice}");
        }
    }
    if plan.spec.order.is_empty() {
        plan.spec.order = plan.spec.sequential_juggle_map.keys().cloned().collect();
        plan.spec.order.sort_by_cached_key(|key| {
            let pointer = format!("/spec/sequential-juggle-map/{}", Token::new(key).encoded());
            object.locate(&pointer).position
        });
    }
    (plan.metadata.namespace).get_or_insert_with(|| default_namespace.to_owned());
    plan.status = None;
    Ok(plan)
}

impl Operation for EvacuationPlan {
    fn summary(&self) -> Option<(Phase, i64, &[Condition])> {
        let it = self.status.as_ref()?;
        Some((it.phase?, it.observed_generation?, &it.conditions))
    }

    fn progress(&self) -> Vec<(String, String)> {
        let status = self.status.clone().unwrap_or_default();
        let (mut lines, total) = (Vec::new(), status.moves.len());
        for (number, entry) in (1..).zip(status.moves) {
            if entry.phase != MovePhase::Pending {
                let subject = format!("[{number}/{total}] {}", entry.workload);
                lines.push((subject, entry.message.unwrap_or_default()));
            }
        }
        if let Some(ready) = status.conditions.into_iter().next()
            && let Some(reason @ ("Queued" | "Checking")) = ready.reason.as_deref()
        {
            lines.push((reason.to_owned(), ready.message.unwrap_or_default()));
        }
        lines
    }
}
