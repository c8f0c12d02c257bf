//! Labels, annotations, finalizers and well-known names.

/// The namespace that holds a hub's configuration unless told otherwise.
pub const SYSTEM_NAMESPACE: &str = "kube-federation-system";
/// The name of the one KubeFedConfig that counts.
pub const CONFIG_NAME: &str = "kubefed";
/// The Lease, in the system namespace, that the leading hub holds.
pub const LEASE_NAME: &str = "fedhub";
/// The Secret, in the system namespace, with the key by which agents know the hub.
pub const TUNNEL_SECRET: &str = "fedhub-tunnel";
/// Label on the Pod of the leading hub, with the value `"true"`, for Services to select.
pub const LEADER_LABEL: &str = "fedhub.io/leader";
/// The field manager under which the hub writes.
pub const FIELD_MANAGER: &str = "fedhub";

/// Label on a copy: `"true"` when a hub manages it, `"false"` when its cluster has opted it out.
pub const MANAGED_LABEL: &str = "kubefed.io/managed";

/// Label on a hub Secret: `"true"` lets a FederatedSecret take its data, and an application select
/// it. On a Namespace, it lets applications select all the Secrets there.
pub const SOURCE_LABEL: &str = "fedhub.io/federate";

/// Annotation on a federated object: `"true"` leaves the copies in place when it is deleted.
pub const ORPHAN_ANNOTATION: &str = "kubefed.io/orphan";
/// Annotation on a federated object: JSON `DeleteOptions` for its copies when it is deleted.
pub const DELETE_OPTION_ANNOTATION: &str = "kubefed.io/deleteoption";
/// Annotation on a federated object: how long its deletion waits for unreachable clusters.
pub const DELETION_TIMEOUT_ANNOTATION: &str = "fedhub.io/deletion-timeout";
/// Annotation on a federated Namespace or CRD: `"true"` deletes its copies with whatever is in them.
pub const DELETE_CONTENTS_ANNOTATION: &str = "fedhub.io/delete-contents";
/// Annotation on a federated object, FederatedNamespace, KubeFedCluster or the KubeFedConfig:
/// `"true"` stops every member write in that scope.
pub const PAUSED_ANNOTATION: &str = "fedhub.io/paused";
/// Annotation on a KubeFedConfig that started paused: why, and how to resume.
pub const PAUSE_NOTE_ANNOTATION: &str = "fedhub.io/paused-because";
/// Annotation on a federated object: an [`Approval`](crate::federated::Approval) as JSON.
pub const APPROVAL_ANNOTATION: &str = "fedhub.io/approved-removals";
/// Annotation on a federated workload: a JSON list of [`Move`](crate::federated::Move)s.
pub const MOVES_ANNOTATION: &str = "fedhub.io/moves";
/// Annotation on a federated object: `"true"` keeps its rollout from changing further clusters.
pub const ROLLOUT_PAUSED_ANNOTATION: &str = "fedhub.io/rollout-paused";
/// Annotation on a federated object: the value of `status.rollout.gate` that its rollout may pass.
pub const ROLLOUT_PASS_ANNOTATION: &str = "fedhub.io/rollout-pass";
/// Annotation on a KubeFedCluster: a time, in RFC 3339. An outage that had begun by then is real,
/// so whatever may fail over does so at once.
pub const FAILOVER_ANNOTATION: &str = "fedhub.io/failover";
/// Annotation on a KubeFedCluster: which cluster it is, as the UID of its `kube-system` namespace.
pub const CLUSTER_UID_ANNOTATION: &str = "fedhub.io/cluster-uid";
/// Annotation on a KubeFedCluster: the member that its cluster already is. The hub keeps it.
pub const SECOND_NAME_ANNOTATION: &str = "fedhub.io/second-name-of";
/// Label on what `fedhub join` makes, to find it by.
pub const JOINED_LABEL: &str = "fedhub.io/joined";
/// Annotation on all that it makes: `HUB/MEMBER`, the hub's identity and the member's name.
pub const JOINED_AS_ANNOTATION: &str = "fedhub.io/joined-as";
/// Annotation on a KubeFedCluster and its Secret: the ClusterProfile or Cluster API Cluster that the
/// hub made them from, as `RESOURCE.GROUP/NAMESPACE/NAME`.
pub const JOINED_FROM_ANNOTATION: &str = "fedhub.io/joined-from";
/// Annotation on such a Secret: `"true"` once its KubeFedCluster has existed.
pub const HAS_JOINED_ANNOTATION: &str = "fedhub.io/has-joined";
/// Annotation on such a KubeFedCluster: why it no longer follows its source.
pub const SOURCE_PROBLEM_ANNOTATION: &str = "fedhub.io/source-problem";
/// Annotation on such a KubeFedCluster, and on a ClusterProfile that the hub publishes: the labels
/// that the hub has copied to it, as JSON.
pub const COPIED_LABELS_ANNOTATION: &str = "fedhub.io/copied-labels";
/// Annotation on a ClusterProfile or a Cluster API Cluster: `"false"` keeps the hub from joining it.
pub const JOIN_ANNOTATION: &str = "fedhub.io/join";
/// The key of the `NoSchedule` taint that `fedhub cordon` adds.
pub const CORDON_TAINT: &str = "fedhub.io/unschedulable";

/// Label on a stored revision: a hash of its federated object's resource, namespace and name.
pub const REVISION_OF_LABEL: &str = "fedhub.io/revision-of";
/// Label on a stored revision: the revision.
pub const REVISION_LABEL: &str = "fedhub.io/revision";
/// Annotation on a stored revision: its number among those of its federated object.
pub const REVISION_NUMBER_ANNOTATION: &str = "fedhub.io/revision-number";

/// Annotation on a FederatedNamespace: the resources, separated by commas, that its applications may
/// hold beside those of the `edit` role, such as `roles.rbac.authorization.k8s.io`.
pub const ALLOWED_RESOURCES_ANNOTATION: &str = "fedhub.io/allowed-resources";
/// Annotation on an application: who gave it the generation in [`APPLIED_GENERATION_ANNOTATION`].
pub const APPLIED_BY_ANNOTATION: &str = "fedhub.io/applied-by";
/// Annotation on an application: the generation that [`APPLIED_BY_ANNOTATION`] is about.
pub const APPLIED_GENERATION_ANNOTATION: &str = "fedhub.io/applied-generation";
/// Annotation in the Pod template of an application's workload, or of a staged one that takes its
/// dependencies along: the revision that last changed the configuration that it names.
pub const CONFIG_REVISION_ANNOTATION: &str = "fedhub.io/config-revision";
/// Annotation in a Pod template: when `fedhub rollout restart` last asked for new Pods.
pub const RESTARTED_AT_ANNOTATION: &str = "fedhub.io/restarted-at";
/// Annotation on an application's Job: a hash of its spec. It is replaced when that changes.
pub const JOB_SPEC_ANNOTATION: &str = "fedhub.io/job-spec";
/// Helm's annotation on each object of a release: the release's name. When the hub releases such a
/// copy, Helm gets its fields.
pub const HELM_RELEASE_ANNOTATION: &str = "meta.helm.sh/release-name";

/// Annotation on the KubeFedConfig and on each copy: the hub's identity.
pub const HUB_ANNOTATION: &str = "fedhub.io/hub";
/// Annotation on a copy: the UID of the hub object that it was rendered from.
pub const OWNER_ANNOTATION: &str = "fedhub.io/owner";
/// Annotation on a copy: the generation that the hub object had when the copy was last written.
pub const GENERATION_ANNOTATION: &str = "fedhub.io/generation";
/// Annotation on a copy of a Namespace or a CRD: `"true"` if the hub created it.
pub const CREATED_ANNOTATION: &str = "fedhub.io/created";
/// Annotation on a copy: a hash of the rendering that was last written.
pub const HASH_ANNOTATION: &str = "fedhub.io/hash";
/// Annotation on a copy whose replica count comes from a split: the split's `basis`.
pub const SPLIT_ANNOTATION: &str = "fedhub.io/split";
/// Annotation on a replaced copy that the server stored differently from its rendering: a hash of
/// those differences, so that they are not taken for drift.
pub const ACCEPTED_ANNOTATION: &str = "fedhub.io/accepted";
/// Annotation on a copy that its member does not store in full: a hash of the member's schema and
/// version when the copy was last sent.
pub const SCHEMA_ANNOTATION: &str = "fedhub.io/schema";
/// Annotation on a copy: JSON with what the hub last asked for in each field that it shares with
/// the member's controllers.
pub const SENT_ANNOTATION: &str = "fedhub.io/sent";
/// Annotation on a federated object whose copies have another name: that name. The hub sets it with
/// its finalizer.
pub const COPY_NAME_ANNOTATION: &str = "fedhub.io/copy-name";

/// Annotation on a member's Secret whose `token` the hub renews: the ServiceAccount that the token
/// is for, as `namespace/name` in the member.
pub const TOKEN_ACCOUNT_ANNOTATION: &str = "fedhub.io/token-service-account";
/// Annotation on such a Secret: the lifetime to ask for, such as `1h`.
pub const TOKEN_TTL_ANNOTATION: &str = "fedhub.io/token-ttl";
/// Annotation on such a Secret: when its token expires, in RFC 3339.
pub const TOKEN_EXPIRES_ANNOTATION: &str = "fedhub.io/token-expires";
/// Annotation on such a Secret: the lifetime that the member granted, which may be shorter.
pub const TOKEN_LIFE_ANNOTATION: &str = "fedhub.io/token-life";

/// Finalizer on a federated object, until its copies are deleted or orphaned.
pub const SYNC_FINALIZER: &str = "kubefed.io/sync-controller";
/// Finalizer on a FederatedTypeConfig, until propagation of its type has stopped.
pub const TYPE_CONFIG_FINALIZER: &str = "core.kubefed.io/federated-type-config";

/// On a KubeFedCluster, `true` says that it adds nodes for Pods that do not fit.
pub const AUTOSCALING_LABEL: &str = "fedhub.io/autoscaling";
