//! What a source's KubeFedCluster and Secret should be. Nothing here deletes either.
//!
//! The Secret is made first, so of two sources with one name only one gets any further.

use fedhub_api::keys::{
    HAS_JOINED_ANNOTATION, JOINED_AS_ANNOTATION, JOINED_FROM_ANNOTATION, JOINED_LABEL,
    SOURCE_PROBLEM_ANNOTATION,
};
use fedhub_core::{Meta, shorten};
use serde_json::{Value, json};

use super::offer::{KUBECONFIG, Offer, Problem, secret_value, server};
use super::providers::Providers;
use super::revocation;
use crate::inventory::informer::Cached;
use crate::inventory::labels::{self, Removed};
use crate::inventory::source::{Source, SourceKind};
use crate::inventory::write::{Write, metadata_patch};

pub(super) const SECRET_SUFFIX: &str = "-credentials";

/// The Secret of a member that the hub joins.
pub fn secret_name(member: &str) -> String {
    format!("{member}{SECRET_SUFFIX}")
}

pub(super) enum Step {
    WriteSecret(Write),
    /// With the problem that the write records, if it records one.
    WriteCluster(Write, Option<Problem>),
    /// The source does not become a member.
    Refuse(Problem),
}

/// One source, and what the system namespace has under its name.
pub(super) struct Joining<'a> {
    pub hub: &'a str,
    pub follows_labels: bool,
    pub providers: &'a Providers,
    pub source: Source,
    /// `None` if the source is gone.
    pub offer: Option<Result<Offer, Problem>>,
    pub cluster: Option<&'a Meta>,
    pub secret: Option<&'a Cached>,
}

impl Joining<'_> {
    pub fn next_step(&self) -> Option<Step> {
        let outcome = match &self.offer {
            Some(Ok(offer)) => self.follow(offer),
            Some(Err(problem)) => Err(problem.clone()),
            None => Err(Problem::new(
                "SourceGone",
                format!(
                    "{} is gone or withdrawn; the member and its copies stay until you run \
                     `fedhub unjoin {}`",
                    self.source, self.source.name
                ),
            )),
        };
        let problem = match outcome {
            Ok(step) => return step,
            Err(problem) => problem,
        };
        let problem = match self.review_credentials() {
            Ok(Some(write)) => return Some(Step::WriteSecret(write)),
            Ok(None) => problem,
            Err(revoked) => revoked,
        };
        match self.cluster.filter(|cluster| self.has_made(cluster)) {
            Some(cluster) => {
                let mark = shorten(&format!("{}: {}", problem.reason, problem.message));
                let wanted = json!({"annotations": {SOURCE_PROBLEM_ANNOTATION: mark}});
                Some(Step::WriteCluster(
                    metadata_patch(cluster, wanted)?,
                    Some(problem),
                ))
            }
            None => self.offer.is_some().then_some(Step::Refuse(problem)),
        }
    }

    /// Labels come after credentials, so that another cluster's labels reach a member only once it
    /// is headed for the identity check.
    fn follow(&self, offer: &Offer) -> Result<Option<Step>, Problem> {
        self.check_owner("KubeFedCluster", self.cluster)?;
        self.check_owner("Secret", self.secret.map(|it| &it.meta))?;
        let Some(secret) = self.secret else {
            return Ok(Some(Step::WriteSecret(Write::Create(
                self.new_secret(offer),
            ))));
        };
        let has_joined = secret.meta.annotation(HAS_JOINED_ANNOTATION).is_some();
        // It would come back without its taints, its other labels and its identity.
        if has_joined && self.cluster.is_none() {
            let message = format!(
                "the KubeFedCluster was deleted; to join it again, delete the hub's Secret {}",
                secret.meta.name
            );
            return Err(Problem::new("MemberDeleted", message));
        }
        if let Some(write) = rotate(secret, offer)? {
            return Ok(Some(Step::WriteSecret(write)));
        }
        let Some(cluster) = self.cluster else {
            let write = Write::Create(self.new_cluster(offer));
            return Ok(Some(Step::WriteCluster(write, None)));
        };
        if !has_joined {
            let mark = json!({"metadata": {"annotations": {HAS_JOINED_ANNOTATION: "true"}}});
            return Ok(Some(Step::WriteSecret(Write::Patch(mark))));
        }
        // Any new label or value can deselect copies, and the source's manager knows of none.
        let mut wanted = json!({});
        if self.follows_labels {
            // A manager may make its object again, and label it only later.
            wanted = labels::copy(&offer.labels, cluster, Removed::Stays);
        }
        wanted["annotations"][SOURCE_PROBLEM_ANNOTATION] = Value::Null;
        Ok(metadata_patch(cluster, wanted).map(|write| Step::WriteCluster(write, None)))
    }

    /// A member that cannot follow its profile keeps the credentials that the providers still allow.
    fn review_credentials(&self) -> Result<Option<Write>, Problem> {
        match self.secret {
            Some(secret)
                if self.source.kind == SourceKind::Profile && self.has_made(&secret.meta) =>
            {
                revocation::review(&self.source.name, secret, self.providers)
            }
            _ => Ok(None),
        }
    }

    fn has_made(&self, meta: &Meta) -> bool {
        let source = meta
            .annotation(JOINED_FROM_ANNOTATION)
            .and_then(Source::parse);
        source.as_ref() == Some(&self.source)
    }

    fn check_owner(&self, kind: &str, meta: Option<&Meta>) -> Result<(), Problem> {
        let Some(meta) = meta.filter(|meta| !self.has_made(meta)) else {
            return Ok(());
        };
        let origin = match meta.annotation(JOINED_FROM_ANNOTATION) {
            Some(other) => format!("was made from {other}"),
            None => "was not made from an inventory".to_owned(),
        };
        let message = format!("the hub already has a {kind} {}, which {origin}", meta.name);
        Err(Problem::new("NameTaken", message))
    }

    /// It has the marks of `fedhub join`, by which `fedhub unjoin` deletes it.
    fn new_secret(&self, offer: &Offer) -> Value {
        let name = &self.source.name;
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": secret_name(name),
                "labels": {JOINED_LABEL: "true"},
                "annotations": {
                    JOINED_AS_ANNOTATION: format!("{}/{name}", self.hub),
                    JOINED_FROM_ANNOTATION: self.source.to_string(),
                },
            },
            "data": {KUBECONFIG: offer.kubeconfig},
        })
    }

    fn new_cluster(&self, offer: &Offer) -> Value {
        let name = &self.source.name;
        let mut metadata = labels::copy(&offer.labels, &Meta::default(), Removed::Stays);
        metadata["name"] = json!(name);
        metadata["annotations"][JOINED_FROM_ANNOTATION] = self.source.to_string().into();
        json!({
            "apiVersion": "core.kubefed.io/v1beta1",
            "kind": "KubeFedCluster",
            "metadata": metadata,
            "spec": {"secretRef": {"name": secret_name(name)}},
        })
    }
}

/// The write that gives the Secret the offered kubeconfig, unless it has it.
fn rotate(secret: &Cached, offer: &Offer) -> Result<Option<Write>, Problem> {
    if secret_value(secret, KUBECONFIG).as_ref() == Some(&offer.kubeconfig) {
        return Ok(None);
    }
    // The identity check would come too late, since its request carries the token.
    if offer.uses_hub_credentials {
        let offered = server(&offer.kubeconfig);
        if revocation::last_kubeconfig(secret)
            .as_ref()
            .and_then(server)
            != offered
        {
            let message = format!(
                "the ClusterProfile now names the server {}; to send the hub's credentials there, \
                 delete the hub's Secret {}",
                offered.unwrap_or_default(),
                secret.meta.name
            );
            return Err(Problem::new("ServerChanged", message));
        }
    }
    Ok(Some(revocation::store(&offer.kubeconfig)))
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use k8s_openapi::ByteString;

    use super::*;

    /// The KubeFedCluster and the Secret. Null stands for an absent one.
    #[derive(Clone, Default)]
    struct Stored {
        cluster: Value,
        secret: Value,
        follows_labels: bool,
        providers: Rc<Providers>,
    }

    fn offer(server: &str, authority: &str, uses_hub_credentials: bool) -> Offer {
        let cluster = json!({"server": server, "certificate-authority-data": authority});
        let kubeconfig = json!({"clusters": [{"cluster": cluster}]});
        Offer {
            kubeconfig: ByteString(kubeconfig.to_string().into_bytes()),
            labels: [("host".to_owned(), server.to_owned())].into(),
            uses_hub_credentials,
        }
    }

    impl Stored {
        /// Takes steps until there is none, and names them.
        fn settle(&mut self, namespace: &str, offer: Option<Result<Offer, Problem>>) -> String {
            let (mut steps, mut offer) = (Vec::new(), offer);
            while steps.len() < 5 {
                let [cluster, secret] =
                    [&self.cluster, &self.secret].map(|it| Cached::parse(&it.to_string()));
                let joining = Joining {
                    hub: "hub-1",
                    follows_labels: self.follows_labels,
                    providers: &self.providers,
                    source: Source::new(SourceKind::Profile, namespace, "elm"),
                    offer,
                    cluster: cluster.as_ref().map(|it| &it.meta),
                    secret: secret.as_ref(),
                };
                let (word, object, write) = match joining.next_step() {
                    None => break,
                    Some(Step::Refuse(problem)) => return format!("refuse:{}", problem.reason),
                    Some(Step::WriteSecret(write)) => ("secret", &mut self.secret, write),
                    Some(Step::WriteCluster(write, problem)) => (
                        problem.map_or("cluster", |it| it.reason),
                        &mut self.cluster,
                        write,
                    ),
                };
                let (Write::Create(change) | Write::Patch(change)) = write else {
                    panic!("a member is only created and patched");
                };
                json_patch::merge(object, &change);
                steps.push(word);
                offer = joining.offer;
            }
            steps.join(" ")
        }
    }

    #[test]
    fn a_sources_later_labels_reach_its_member_only_on_request() {
        for (follows_labels, expected) in [(false, "a"), (true, "b")] {
            let mut stored = Stored {
                follows_labels,
                ..Stored::default()
            };
            for host in ["a", "b"] {
                stored.settle("fleet", Some(Ok(offer(host, "1", false))));
            }
            assert_eq!(stored.cluster["metadata"]["labels"]["host"], expected);
        }
    }

    #[test]
    fn credentials_are_stored_only_while_their_provider_allows_the_server() {
        let file = |name: &str, host: &str| {
            let provider =
                json!({"name": name, "execConfig": {"command": "sign"}, "allowedHosts": [host]});
            let file = json!({"providers": [provider]}).to_string();
            Rc::new(Providers::parse(file.as_bytes()).unwrap())
        };
        let wide = file("cloud", "*.example");
        let at = |host: &str| {
            let cluster = json!({"server": format!("https://{host}.example")});
            let provider = wide.allowing("cloud", &cluster).unwrap();
            Some(Ok(Offer {
                kubeconfig: provider.kubeconfig("elm", &cluster),
                ..offer(host, "1", true)
            }))
        };
        let refused = || Some(Err(Problem::refused("the host is not allowed")));
        let mut joined = Stored::default();
        joined.settle("fleet", at("elm"));

        let (narrow, other) = (file("cloud", "oak.example"), file("other", "*"));
        for (providers, before, after, steps) in [
            (&narrow, refused(), at("elm"), "secret cluster"),
            (&narrow, at("oak"), at("oak"), "secret ServerChanged"),
            (&other, None, None, "secret SourceGone"),
        ] {
            let mut stored = joined.clone();
            stored.providers = Rc::clone(providers);
            assert_eq!(stored.settle("other", None), "");
            assert_eq!(stored.settle("fleet", before), "secret CredentialsRevoked");
            assert!(stored.secret["data"][KUBECONFIG].is_null());
            stored.providers = Rc::clone(&wide);
            assert_eq!(stored.settle("fleet", after), steps);
            assert_eq!(stored.secret, joined.secret);
        }
    }

    #[test]
    fn a_member_follows_only_its_own_source_and_outlives_it() {
        let same = || Some(Ok(offer("a", "1", true)));
        let new_authority = Some(Ok(offer("a", "2", true)));
        let moved = |uses_hub_credentials| Some(Ok(offer("b", "1", uses_hub_credentials)));
        let refused = || Some(Err(Problem::refused("it reads a file")));

        let (empty, mut joined) = (Stored::default(), Stored::default());
        assert_eq!(joined.settle("fleet", same()), "secret cluster secret");
        let mut marked = joined.clone();
        assert_eq!(marked.settle("fleet", None), "SourceGone");
        let [mut by_hand, mut deleted, mut accepted] = [(); 3].map(|()| joined.clone());
        by_hand.cluster = json!({"metadata": {"name": "elm"}});
        deleted.cluster = Value::Null;
        accepted.secret = Value::Null;

        for (case, stored, namespace, offer, steps) in [
            ("settled", &joined, "fleet", same(), ""),
            ("new CA", &joined, "fleet", new_authority, "secret"),
            ("moved", &joined, "fleet", moved(false), "secret"),
            ("moved", &joined, "fleet", moved(true), "ServerChanged"),
            ("accepted", &accepted, "fleet", moved(true), "secret secret"),
            ("spoiled", &joined, "fleet", refused(), "SourceRefused"),
            (
                "unusable",
                &empty,
                "fleet",
                refused(),
                "refuse:SourceRefused",
            ),
            ("back", &marked, "fleet", same(), "cluster"),
            ("never there", &empty, "fleet", None, ""),
            ("clash", &joined, "other", same(), "refuse:NameTaken"),
            (
                "Secret's clash",
                &deleted,
                "other",
                same(),
                "refuse:NameTaken",
            ),
            ("clash gone", &joined, "other", None, ""),
            ("by hand", &by_hand, "fleet", same(), "refuse:NameTaken"),
            ("deleted", &deleted, "fleet", same(), "refuse:MemberDeleted"),
        ] {
            assert_eq!(stored.clone().settle(namespace, offer), steps, "{case}");
        }
    }
}
