//! `fedhub import`: an application from what runs in a member.

mod args;
mod helm;
mod source;
mod trial;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fedhub_client::clock;
use fedhub_core::{Marks, kinds};
use fedhub_manifest::Manifests;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

pub use self::args::Args;
use self::helm::Release;
use self::source::{Source, is_hook, skipped};
use self::trial::{Takeover, try_on};
use crate::application::ApplicationApi;
use crate::connection::Connection;
use crate::flags::Files;
use crate::hub::Hub;
use crate::membership::copies::AT_ONCE;
use crate::membership::installation::Installation;
use crate::membership::remote::Remote;
use crate::output;
use crate::verbs::apply::{self, Input};
use crate::verbs::federate::wrapper::describe;

/// The application that is being made.
struct Draft<'a> {
    args: &'a Args,
    hub: &'a Hub,
    namespace: &'a str,
    resources: Vec<Value>,
    /// Its spec, without the content and the placement.
    spec: Value,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let namespace = connection.namespace_or_default(&self.namespace).await?;
        let origin = self.target_namespace.as_ref().unwrap_or(&namespace);
        let hub = connection.hub().await?;
        ensure!(
            *origin == namespace || namespace == hub.namespace,
            "only an application in {} reaches other namespaces; use -n {origin}",
            hub.namespace
        );
        ensure!(
            *origin != hub.namespace || self.release.is_some(),
            "{origin} holds the hub's credentials; name a Helm release with --release, or another \
             namespace with --target-namespace"
        );
        let api = ApplicationApi::new(&hub, &namespace, &self.name);
        if api.get().await?.is_some() {
            return Err(api.already_exists());
        }

        let installation =
            Installation::open(hub.clone(), &self.plugins, true, self.timeout).await?;
        let member = self.enter(&installation, connection).await?;
        let source = Source::open(&member, origin).await?;
        let (resources, spec) = match &self.release {
            Some(name) => {
                let release = Release::read(&member, origin, name).await?;
                (
                    source.release(&release).await?,
                    json!({"overrides": release.overrides()}),
                )
            }
            None => {
                let configs = hub.type_configs().await?;
                (
                    source.contents(&configs, &self.skip_api_resources).await?,
                    json!({}),
                )
            }
        };
        let mut draft = Draft {
            args: &self,
            hub: &hub,
            namespace: &namespace,
            resources,
            spec,
        };
        if namespace == hub.namespace {
            draft.spec["targetNamespace"] = json!(origin);
        }
        draft.rehearse(&member, &source).await?;
        draft
            .apply_args()
            .submit(&draft.input()?, &namespace, connection)
            .await
    }

    /// The user's own context comes first, since the hub may have no right to read all that is there.
    async fn enter(&self, hub: &Installation, connection: &Connection) -> Result<Remote> {
        let name = &self.from;
        let cluster = hub.cluster(name).ok_or_else(|| hub.unknown_cluster(name))?;
        let Some(context) = self.context.find(connection, name)? else {
            return hub.enter(cluster).await;
        };
        let (member, uid) = (
            hub.enter_as_user(name, &context)?,
            hub.identify(cluster).await,
        );
        ensure!(
            context.is_of(cluster, uid.as_deref(), &member).await?,
            "nothing shows that the context {:?} is the member {name}; name the right one with \
             --cluster-context",
            context.name
        );
        Ok(member)
    }
}

impl Draft<'_> {
    /// Tries each takeover on the member, and fails unless the outcome is one that was asked for.
    async fn rehearse(&mut self, member: &Remote, source: &Source<'_>) -> Result<()> {
        let (name, input) = (&member.name, self.input()?);
        let (mut view, key) = self
            .apply_args()
            .foresee(&input, self.namespace, self.hub)
            .await?;
        source.tell_kinds(&mut view);
        let application = view
            .object(&key)
            .context("the application cannot be read")?;
        let problems = Vec::from_iter(
            application
                .compile_problems()
                .into_iter()
                .map(|it| it.message),
        );
        ensure!(
            problems.is_empty(),
            "nothing was imported:\n  {}",
            problems.join("\n  ")
        );
        let cluster = view
            .fleet
            .get(name.as_str())
            .ok_or_else(|| self.hub.unknown_cluster(name))?;
        if let Err(cause) = view.can_receive(application, cluster, clock::now()) {
            bail!("the hub would not place the application on {name}: {cause}");
        }
        let settings = view.settings().context(
            "the hub has no usable KubeFedConfig; check --kubefed-namespace, or run `fedhub \
             install`",
        )?;
        let marks = Marks::new(&settings.identity, &application.meta.uid, 1);
        let trials = application.spec.wanted_in(name).map(async |template| {
            let rendering = template.rendering(cluster);
            let rendering =
                rendering.map_err(|it| anyhow!("{}: {}", template.key(), it.message))?;
            anyhow::Ok((rendering.body(), try_on(member, rendering, &marks).await?))
        });
        let outcomes: Vec<_> = stream::iter(trials).buffered(AT_ONCE).try_collect().await?;

        let (mut taken, mut changes, mut has_more) = (Vec::new(), Vec::new(), false);
        for (object, takeover) in outcomes {
            match takeover {
                Takeover::Unchanged => {}
                Takeover::NeedsAdopt => has_more = true,
                // An earlier revision of the release left it.
                Takeover::Changes(_) | Takeover::Refused(_) if is_hook(&object) => {
                    skipped(
                        &object,
                        "the cluster has another version of this hook; delete that before you apply the chart",
                    );
                    self.resources
                        .retain(|it| !(is_hook(it) && describe(it) == describe(&object)));
                    continue;
                }
                Takeover::Changes(how) => changes.push(format!("{}: {how}", describe(&object))),
                Takeover::Refused(cause) => bail!("{name} refuses {}: {cause}", describe(&object)),
            }
            taken.push(describe(&object));
        }
        ensure!(
            changes.is_empty() || self.args.overwrite,
            "taking these over would change them in {name}, and may restart Pods:\n  {}\n\
             Undo the changes there, or add --overwrite",
            changes.join("\n  ")
        );
        for change in &changes {
            output::warning(format!("overwriting {change}"));
        }
        for object in taken.iter().filter(|_| self.args.dry_run) {
            output::change(true, format!("{name}: {object} taken over"));
        }
        let is_needed = match settings.spec.adopts() {
            Some(by_default) => !by_default,
            None => has_more || !changes.is_empty(),
        };
        if is_needed {
            self.spec["adopt"] = true.into();
            output::warning(
                "the takeover needs spec.adopt; remove that field before you add clusters, or the \
                 hub also takes over their objects that have the same names",
            );
        }
        Ok(())
    }

    fn input(&self) -> Result<Input> {
        let Args { name, from, .. } = self.args;
        ensure!(
            !self.resources.is_empty(),
            "there is nothing to import from {from}; check -n, and any warnings above"
        );
        let header = json!({
            "apiVersion": kinds::APPLICATION.api_version(),
            "kind": kinds::APPLICATION.kind,
            "metadata": {"name": name},
            "spec": self.spec,
        });
        let mut objects = Vec::new();
        for object in self.resources.iter().chain([&header]) {
            objects.extend(Manifests::parse(from, object.to_string().as_bytes()).complete()?);
        }
        Input::of(objects, name, &self.hub.namespace)
    }

    fn apply_args(&self) -> apply::Args {
        let args = self.args;
        apply::Args {
            name: args.name.clone(),
            files: Files::default(),
            namespace: Some(self.namespace.to_owned()),
            clusters: Some(vec![args.from.clone()]),
            selector: None,
            all_clusters: false,
            target_namespace: None,
            // The member has accepted them, and may be newer than the schemas.
            validate: false,
            wait: args.wait,
            timeout: args.timeout,
            dry_run: args.dry_run,
            output: args.output,
            is_import: true,
        }
    }
}
