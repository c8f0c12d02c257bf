use anyhow::{Result, bail, ensure};
use fedhub_api::GoDuration;
use fedhub_api::keys::PAUSED_ANNOTATION;
use fedhub_client::api::Object;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;

use crate::connection::Connection;
use crate::flags::{Plugins, at_least_a_second};
use crate::membership::account::{self, Account};
use crate::membership::context::{MemberArgs, MemberContext};
use crate::membership::copies::{Copies, Inventory};
use crate::membership::installation::{Installation, is_tunnelled};
use crate::membership::item::Item;
use crate::membership::mark::{self, JoinMark};
use crate::membership::remote::Remote;
use crate::membership::source;
use crate::output;
use crate::request::RemoteError;
use crate::verbs::invite;

/// Take a member out of the federation
///
/// It pauses the member, releases or deletes the hub's copies there, and deletes what `join` or
/// kubefedctl made for it. An agent's tunnel is closed, and its key is revoked. It is safe to interrupt and run again.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: MemberArgs,
    /// Leave the copies in place, no longer labelled as managed [default]
    #[arg(long, conflicts_with = "remove")]
    keep: bool,
    /// Delete the copies, but keep, with a warning, any that are not safe to delete
    #[arg(long)]
    remove: bool,
    /// Continue even if there is no context for the member, or if requests to it fail
    #[arg(long)]
    force: bool,
    /// How long to wait for a running hub to pause the member
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = at_least_a_second)]
    timeout: GoDuration,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    plugins: Plugins,
}

struct Unjoin<'a> {
    args: &'a Args,
    hub: &'a Installation,
    name: &'a str,
    /// The user's way into the member. Without one, the hub's credentials are used on the copies.
    context: Option<MemberContext>,
    /// The hub's name as kubefedctl was given it, if that joined the member.
    host_name: String,
    mark: JoinMark,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let context = self.unless_forced(self.target.context(connection))?;
        let host_name = self.target.host_name(connection)?;
        let hub =
            Installation::connect(connection, &self.plugins, self.dry_run, self.timeout).await?;
        let name = &self.target.name;
        source::refuse_if_offered(&hub, name).await?;
        let unjoin = Unjoin {
            args: &self,
            hub: &hub,
            name,
            context,
            host_name,
            mark: hub.mark(name).await?,
        };
        match hub.cluster(name) {
            Some(cluster) => unjoin.take_out(cluster).await,
            None => unjoin.clear_leftovers().await,
        }
    }

    /// With `--force`, an error is a warning, and the step counts as having found nothing.
    fn unless_forced<T: Default>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(error) if self.force => {
                output::warning(format!("continuing because of --force: {error}"));
                Ok(T::default())
            }
            other => other,
        }
    }
}

impl Unjoin<'_> {
    /// Until the last steps the member stays, paused, so that this can be run again.
    async fn take_out(&self, cluster: &Item) -> Result<()> {
        let (args, hub, name) = (self.args, self.hub, self.name);
        let secret = hub.secret_of(cluster).await?;
        let legacy = args.unless_forced(self.kubefedctl_account(cluster, secret.as_ref()))?;
        let uid = hub.identify(cluster).await;
        let is_tunnelled = is_tunnelled(cluster);
        // Nothing is written to a member before its identity is on record.
        if is_tunnelled && uid.is_none() && !secret.as_ref().is_some_and(invite::is_registered) {
            self.delete_secrets().await?;
            hub.remote.delete_if(cluster, |_| true).await?;
            self.delete_unconnected_agent().await;
            return Ok(());
        }
        let has_account = legacy.is_some() || cluster.annotation(mark::ACCOUNT).is_some();
        let as_user = self.enter_as_user(cluster, uid.as_deref(), has_account);
        let as_user = match args.unless_forced(as_user.await) {
            Err(cause) if cause.is::<RemoteError>() => bail!(
                "{cause}\nIf {name} is gone for good, add --force to unjoin it without cleaning \
                 up there"
            ),
            other => other?,
        };
        hub.refuse_if_kubefed_runs().await?;

        let in_member = async {
            hub.pause(cluster, &[cluster]).await?;
            let withdrawn = self.withdraw(cluster, uid.as_deref(), as_user.as_ref());
            args.unless_forced(withdrawn.await)?;
            if (has_account || is_tunnelled)
                && let Some(member) = &as_user
            {
                args.unless_forced(self.delete_account(member, legacy.as_ref()).await)?;
            }
            anyhow::Ok(())
        };
        match in_member.await {
            Err(cause) if !args.dry_run => bail!(
                "{cause}\n{name} is still a member, and paused. To finish, run this again, and \
                 add --force to skip what cannot be cleaned up there. To keep the member, remove \
                 its annotation {PAUSED_ANNOTATION}"
            ),
            other => other?,
        }

        // Only the KubeFedCluster leads to kubefedctl's Secret; a marked one can be found later.
        if let Some(secret) = secret.filter(|it| legacy.is_some() && !self.is_shared(it)) {
            hub.remote
                .delete_if(&secret, JoinMark::is_absent_from)
                .await?;
        }
        hub.remote.delete_if(cluster, |_| true).await?;
        self.delete_secrets().await?;
        if is_tunnelled && as_user.is_none() {
            output::change(
                args.dry_run,
                format!("{name}: its agent can no longer connect; remove it from that cluster"),
            );
        }
        Ok(())
    }

    /// The invitation is already revoked, so a cluster that is out of reach is no failure.
    async fn delete_unconnected_agent(&self) {
        let name = self.name;
        match self.delete_marked().await {
            Ok(0) => {}
            Ok(_) => return,
            Err(error) => output::warning(error),
        }
        output::line(format!(
            "{name}: if an agent was installed there, its Deployment, ServiceAccount and roles \
             remain; run this again with --cluster-context, or uninstall the agent's chart"
        ));
    }

    /// Removes what an interrupted `join` or `unjoin` left without a KubeFedCluster.
    async fn clear_leftovers(&self) -> Result<()> {
        let mut count = self.delete_secrets().await?;
        count += self.args.unless_forced(self.delete_marked().await)?;
        if count == 0 {
            return Err(self.hub.unknown_cluster(self.name));
        }
        Ok(())
    }

    /// Where nothing shows which cluster the context is, only objects whose mark names this hub and
    /// this member go. Returns how many did.
    async fn delete_marked(&self) -> Result<usize> {
        let Some(context) = &self.context else {
            return Ok(0);
        };
        let member = self.hub.enter_as_user(self.name, context)?;
        self.delete_account(&member, None).await
    }

    /// The account that kubefedctl made: one with the name that it gives, whose token the hub has.
    fn kubefedctl_account(
        &self,
        cluster: &Item,
        secret: Option<&Item>,
    ) -> Result<Option<Account<'_>>> {
        let name = self.name;
        if JoinMark::of(cluster).is_none()
            && let Some(account) = secret.and_then(|it| Account::behind(it, self.hub.namespace()))
            && let Some(host) = account.name.strip_prefix(&format!("{name}-"))
        {
            ensure!(
                host == self.host_name,
                "{name} seems to have been joined by kubefedctl under another host name; give \
                 `--host-cluster-name {host}` to delete its ServiceAccount, or --force to leave it"
            );
            return Ok(Some(account));
        }
        Ok(None)
    }

    /// A mistaken context must not cost another member its copies, so it has to prove itself.
    async fn enter_as_user(
        &self,
        cluster: &Item,
        uid: Option<&str>,
        is_needed: bool,
    ) -> Result<Option<Remote>> {
        let name = self.name;
        let Some(context) = &self.context else {
            ensure!(
                !is_needed,
                "removing the hub's ServiceAccount from {name} needs an administrator's context; \
                 name one with --cluster-context or --cluster-kubeconfig, or leave the account \
                 with --force"
            );
            return Ok(None);
        };
        let member = self.hub.enter_as_user(name, context)?;
        ensure!(
            context.is_of(cluster, uid, &member).await?,
            "nothing shows that the context {:?} is the member {name}; name the right one with \
             --cluster-context, or add --force to go on without a context",
            context.name
        );
        Ok(Some(member))
    }

    async fn withdraw(
        &self,
        cluster: &Item,
        uid: Option<&str>,
        as_user: Option<&Remote>,
    ) -> Result<()> {
        let (hub, name) = (self.hub, self.name);
        if let Some(uid) = uid
            && let Some(twin) = hub.twin(name, uid).await
        {
            let twin = twin.name();
            output::warning(format!(
                "{name} is also the member {twin}, so its copies stay managed"
            ));
            return Ok(());
        }
        let member = match as_user {
            Some(member) => member.clone(),
            None => hub.enter(cluster).await?,
        };
        let copies = match self.args.remove {
            true => Copies::Remove,
            false => Copies::Keep,
        };
        Inventory::read(hub).await?.withdraw(&member, copies).await
    }

    /// Returns how many objects went, not counting the namespace.
    async fn delete_account(&self, member: &Remote, legacy: Option<&Account<'_>>) -> Result<usize> {
        let (namespace, mark) = (self.hub.namespace(), &self.mark);
        let mut deleted = Vec::new();
        // Only `invite` makes a Deployment, and those who ran `join` may not be allowed to list them.
        if self.hub.cluster(self.name).is_none_or(is_tunnelled) {
            let agents =
                mark.delete_all(member, Deployment::resource(), Some(namespace), |_| false);
            deleted = agents.await?;
        }
        deleted.extend(account::delete_marked(member, namespace, mark, &[]).await?);
        if let Some(account) = legacy {
            deleted.extend(account.delete_unmarked(member).await?);
        }
        mark.delete_namespace(member, namespace, &deleted).await?;
        Ok(deleted.len())
    }

    async fn delete_secrets(&self) -> Result<usize> {
        let (remote, within) = (&self.hub.remote, Some(self.hub.namespace()));
        let is_shared = |secret: &Item| self.is_shared(secret);
        let deleted = (self.mark).delete_all(remote, Secret::resource(), within, is_shared);
        Ok(deleted.await?.len())
    }

    fn is_shared(&self, secret: &Item) -> bool {
        self.hub.other_user_of(secret.name(), self.name).is_some()
    }
}
