//! Finding the node that a user has named.

use fedhub_fleet::WatchRequest;
use fedhub_hub::{MemberOutlook, Outlook};
use fedhub_plan::HOSTNAME_LABEL;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use crate::api::{self, Object};
use crate::snag::{self, Snag};

/// A node of a member.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub cluster: String,
    pub name: String,
    pub hostname: Option<String>,
}

impl Found {
    fn new(cluster: &str, meta: ObjectMeta) -> Self {
        Self {
            cluster: cluster.to_owned(),
            name: meta.name.unwrap_or_default(),
            hostname: meta
                .labels
                .and_then(|mut labels| labels.remove(HOSTNAME_LABEL)),
        }
    }
}

#[derive(Deserialize)]
struct Named {
    metadata: ObjectMeta,
}

/// The node that `id` means: `cluster/node`, or a name or UID that is unique in the fleet.
pub(crate) async fn find(outlook: &Outlook, id: &str) -> Result<Found, Snag> {
    let Some((cluster, name)) = id.split_once('/') else {
        return search(outlook, id).await;
    };
    let client = snag::client_of(snag::member(outlook, cluster)?)?;
    match api::get::<Named>(client, &Node::resource().object(None, name)).await? {
        Some(node) => Ok(Found::new(cluster, node.metadata)),
        None => Err(Snag::refused(
            "UnknownNode",
            format!("{cluster} has no node named {name:?}"),
        )),
    }
}

async fn search(outlook: &Outlook, id: &str) -> Result<Found, Snag> {
    let answers = join_all(outlook.members.values().map(nodes_of)).await;
    let (mut named, mut doubt) = (Vec::new(), None);
    for (cluster, answer) in outlook.members.keys().zip(answers) {
        match answer {
            Ok(nodes) => {
                for Named { metadata } in nodes {
                    if metadata.uid.as_deref() == Some(id) {
                        return Ok(Found::new(cluster, metadata));
                    } else if metadata.name.as_deref() == Some(id) {
                        named.push(Found::new(cluster, metadata));
                    }
                }
            }
            Err(Snag::Unsure(cause)) => {
                let message = format!(
                    "cannot tell whether {cluster} has a node {id:?}, so write it as cluster/node: {cause}"
                );
                doubt = doubt.or(Some(Snag::Unsure(message)));
            }
            Err(other) => doubt = Some(other),
        }
    }
    match (named.as_slice(), doubt) {
        ([one, other, ..], _) => {
            let (one, other) = (&one.cluster, &other.cluster);
            let message =
                format!("both {one} and {other} have a node {id:?}; write it as cluster/node");
            Err(Snag::refused("AmbiguousNode", message))
        }
        (_, Some(doubt)) => Err(doubt),
        ([one], None) => Ok(one.clone()),
        ([], None) => Err(Snag::refused(
            "UnknownNode",
            format!("no member has a node with the name or UID {id:?}"),
        )),
    }
}

async fn nodes_of(member: &MemberOutlook) -> Result<Vec<Named>, Snag> {
    let request = WatchRequest {
        path: Node::resource().collection(None),
        metadata_only: true,
        ..WatchRequest::default()
    };
    Ok(api::list(snag::client_of(member)?, request).await?)
}
