//! What a member's ClusterProfile should say.

use fedhub_api::keys::{CLUSTER_UID_ANNOTATION, HUB_ANNOTATION, JOINED_FROM_ANNOTATION};
use fedhub_client::{Access, EXEC_EXTENSION};
use fedhub_core::json::items;
use fedhub_core::names::is_label_value;
use fedhub_core::{Cluster, Meta, Readiness};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use crate::inventory::informer::Cached;
use crate::inventory::labels::{self, Removed};
use crate::inventory::source::{Source, SourceKind};
use crate::inventory::write::{Write, changes, metadata_patch};

/// The name of the cluster manager, and of the access provider.
const MANAGER: &str = "fedhub";
const MANAGER_LABEL: &str = "x-k8s.io/cluster-manager";
const MEMBER_ID_LABEL: &str = "multicluster.x-k8s.io/inventory-member-id";
const HEALTHY: &str = "ControlPlaneHealthy";

/// Whether the hub with this identity published the profile.
pub(in crate::inventory) fn is_published_by(hub: &str, profile: &Cached) -> bool {
    profile.meta.annotation(HUB_ANNOTATION) == Some(hub)
        && profile.body["spec"]["clusterManager"]["name"] == MANAGER
}

/// The member and the profile of one name, either of which may be absent.
pub(super) struct Publication<'a> {
    pub hub: &'a str,
    pub namespace: &'a str,
    pub member: Option<&'a Cluster>,
    pub access: Option<&'a Access>,
    pub stored: Option<&'a Cached>,
}

impl Publication<'_> {
    pub fn is_name_taken(&self) -> bool {
        self.member.is_some_and(|it| !self.is_source_of(it))
            && self.stored.is_some_and(|it| !is_published_by(self.hub, it))
    }

    pub fn next_write(&self, now: &Time) -> Option<Write> {
        if (self.stored).is_some_and(|it| !is_published_by(self.hub, it) || it.meta.is_deleting()) {
            return None;
        }
        let Some(member) = self.member else {
            return self.stored.map(|_| Write::Delete);
        };
        // Until its first probe has ended, as after a restart, there is nothing new to say.
        if member.readiness == Readiness::Unknown || self.is_source_of(member) {
            return None;
        }
        let Some(stored) = self.stored else {
            let mut metadata = self.metadata(member, &Meta::default());
            metadata["name"] = json!(&*member.name);
            return Some(Write::Create(json!({
                "apiVersion": "multicluster.x-k8s.io/v1alpha1",
                "kind": "ClusterProfile",
                "metadata": metadata,
                "spec": {"displayName": &*member.name, "clusterManager": {"name": MANAGER}},
            })));
        };
        let status = self.status(member, &stored.body["status"], now);
        if changes(&stored.body["status"], &status) {
            return Some(Write::PatchStatus(status));
        }
        metadata_patch(&stored.meta, self.metadata(member, &stored.meta))
    }

    /// The name of the profile that a member was joined from stays its manager's, even if it is free.
    fn is_source_of(&self, member: &Cluster) -> bool {
        let source = member.annotations.get(JOINED_FROM_ANNOTATION);
        source.and_then(|text| Source::parse(text))
            == Some(Source::new(
                SourceKind::Profile,
                self.namespace,
                &member.name,
            ))
    }

    fn metadata(&self, member: &Cluster, stored: &Meta) -> Value {
        let mut wanted = member.labels.clone();
        wanted.remove(MANAGER_LABEL);
        // All profiles of a cluster have the same ID, so one that it came with stays.
        let inherited = wanted.remove(MEMBER_ID_LABEL);
        let uid = member.annotations.get(CLUSTER_UID_ANNOTATION);
        let ids = [
            inherited.as_deref(),
            uid.and_then(|it| it.rsplit('/').next()),
        ];
        let mut metadata = labels::copy(&wanted, stored, Removed::Goes);
        if let Some(id) =
            (ids.into_iter().flatten()).find(|id| !id.is_empty() && is_label_value(id))
        {
            metadata["labels"][MEMBER_ID_LABEL] = id.into();
        }
        metadata["labels"][MANAGER_LABEL] = MANAGER.into();
        metadata["annotations"][HUB_ANNOTATION] = self.hub.into();
        metadata
    }

    fn status(&self, member: &Cluster, stored: &Value, now: &Time) -> Value {
        let is_ready = member.readiness == Readiness::Ready && member.first_name.is_none();
        let mut status = json!({"conditions": conditions(is_ready, &stored["conditions"], now)});
        // The address of a member that is not ready may lead to another cluster.
        if is_ready {
            let direct = self.access.filter(|access| !access.is_tunnelled());
            status["accessProviders"] =
                json!(direct.map(|access| [provider(&member.name, access)]));
            if let Some(version) = &member.kubernetes_version {
                status["version"] = json!({"kubernetes": version});
            }
        }
        status
    }
}

fn provider(member: &str, access: &Access) -> Value {
    let mut cluster = access.server_and_authorities();
    if let Some(fields) = cluster.as_object_mut() {
        fields.retain(|_, value| *value != "");
    }
    // By this a consumer's `secretreader` plugin finds that consumer's own token.
    cluster["extensions"] = json!([{"name": EXEC_EXTENSION, "extension": {"clusterName": member}}]);
    json!({"name": MANAGER, "cluster": cluster})
}

/// The probe's own message stays out, since it may name a Secret or a proxy.
fn conditions(is_ready: bool, stored: &Value, now: &Time) -> Vec<Value> {
    let (status, reason, message) = match is_ready {
        true => ("True", "ClusterReady", "the member is ready"),
        false => ("False", "ClusterNotReady", "see `fedhub clusters`"),
    };
    let mut conditions = Vec::from_iter(items(stored).cloned());
    let healthy = json!({
        "type": HEALTHY,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": now,
    });
    match conditions.iter().position(|it| it["type"] == HEALTHY) {
        Some(index) if conditions[index]["status"] == status => {}
        Some(index) => conditions[index] = healthy,
        None => conditions.push(healthy),
    }
    conditions
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    const SERVER: &str = "https://ash.example:6443";

    fn ash() -> Cluster {
        let mut ash = Cluster::named("ash");
        ash.readiness = Readiness::Ready;
        ash.kubernetes_version = Some("v1.34.3".into());
        ash.labels.insert("region".into(), "eu".into());
        (ash.annotations).insert(CLUSTER_UID_ANNOTATION.into(), "confined/17".into());
        ash
    }

    fn next_write(member: Option<&Cluster>, server: &str, stored: Option<&Value>) -> Option<Write> {
        let (access, stored) = (Access::anonymous(server).unwrap(), stored.map(Cached::of));
        let publication = Publication {
            hub: "hub-1",
            namespace: "fleet",
            member,
            access: Some(&access),
            stored: stored.as_ref(),
        };
        publication.next_write(&Time(Timestamp::UNIX_EPOCH))
    }

    /// The profile once nothing more is written.
    fn settled(member: &Cluster, server: &str, mut profile: Option<Value>) -> Value {
        for _ in 0..4 {
            let change = match next_write(Some(member), server, profile.as_ref()) {
                None => return profile.unwrap(),
                Some(Write::Create(change) | Write::Patch(change)) => change,
                Some(Write::PatchStatus(status)) => json!({"status": status}),
                Some(Write::Delete) => panic!("a member's profile is deleted"),
            };
            json_patch::merge(profile.get_or_insert_default(), &change);
        }
        panic!("the writes do not end");
    }

    #[test]
    fn a_ready_member_is_published_with_its_labels_version_and_server() {
        let profile = settled(&ash(), SERVER, None);
        let labels = json!({"region": "eu", MANAGER_LABEL: "fedhub", MEMBER_ID_LABEL: "17"});
        assert_eq!(profile["metadata"]["labels"], labels);
        let status = &profile["status"];
        assert_eq!(status["conditions"][0]["status"], "True");
        assert_eq!(status["version"]["kubernetes"], "v1.34.3");
        let extension = json!({"name": EXEC_EXTENSION, "extension": {"clusterName": "ash"}});
        let cluster = json!({"server": SERVER, "extensions": [extension]});
        let providers = json!([{"name": "fedhub", "cluster": cluster}]);
        assert_eq!(status["accessProviders"], providers);
    }

    #[test]
    fn a_member_that_is_not_ready_is_unhealthy_and_its_new_address_is_not_published() {
        let (mut down, mut second) = (ash(), ash());
        down.readiness = Readiness::NotReady("it is another cluster".into());
        second.first_name = Some("alder".into());
        for member in [down, second] {
            let before = settled(&ash(), SERVER, None);
            let status = &settled(&member, "https://birch.example", Some(before))["status"];
            assert_eq!(status["conditions"][0]["status"], "False");
            assert_eq!(status["accessProviders"][0]["cluster"]["server"], SERVER);
        }
    }

    #[test]
    fn only_this_hubs_profiles_are_written_and_only_on_news() {
        let own = settled(&ash(), SERVER, None);
        let edited = |change: Value| {
            let mut profile = own.clone();
            json_patch::merge(&mut profile, &change);
            profile
        };
        let other_hubs = edited(json!({"metadata": {"annotations": {HUB_ANNOTATION: "hub-2"}}}));
        let other_managers = edited(json!({"spec": {"clusterManager": {"name": "other"}}}));
        let deleting = edited(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
        let (mut unprobed, mut down, mut joined) = (ash(), ash(), ash());
        unprobed.readiness = Readiness::Unknown;
        down.readiness = Readiness::NotReady(String::new());
        let source = Source::new(SourceKind::Profile, "fleet", "ash").to_string();
        (joined.annotations).insert(JOINED_FROM_ANNOTATION.into(), source);
        for (case, member, stored, expected) in [
            ("left", None, Some(&own), Some(Write::Delete)),
            ("another hub's", None, Some(&other_hubs), None),
            ("another manager's", None, Some(&other_managers), None),
            ("name taken", Some(&down), Some(&other_hubs), None),
            ("held by a finalizer", None, Some(&deleting), None),
            ("restart", Some(&unprobed), Some(&own), None),
            ("its source is gone", Some(&joined), None, None),
        ] {
            assert_eq!(next_write(member, SERVER, stored), expected, "{case}");
        }
    }
}
