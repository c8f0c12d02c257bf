//! Recognising Argo CD and Flux by their marks. They may run on another cluster, so failing to
//! find an Application or a Kustomization here would prove nothing.

use kube::{Resource, ResourceExt};

use super::objects::{HubObject, OutdatedCrd};
use super::report::{GitOpsOwner, OwnerKind, Warning, WarningReason};

const ARGO_TRACKING: &str = "argocd.argoproj.io/tracking-id";
const ARGO_LABEL: &str = "argocd.argoproj.io/instance";
/// Helm charts set this too, so it counts only on an object that Argo CD has written.
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
const FLUX_RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";
const FLUX_GROUPS: [(OwnerKind, &str); 2] = [
    (OwnerKind::Kustomization, "kustomize.toolkit.fluxcd.io"),
    (OwnerKind::HelmRelease, "helm.toolkit.fluxcd.io"),
];

/// One owner's mark on an object.
struct OwnerMark {
    kind: OwnerKind,
    namespace: Option<String>,
    name: String,
    /// The kubectl verb and the key with which it is taken off.
    removal: (&'static str, String),
}

/// Whatever deploys these parts, with the commands that detach it.
pub fn owners(parts: &[HubObject]) -> Vec<GitOpsOwner> {
    let mut owners: Vec<GitOpsOwner> = Vec::new();
    for part in parts {
        for mark in marks(&part.object) {
            if !owners.iter().any(|owner| mark.is_of(owner)) {
                owners.push(mark.owner());
            }
            for owner in owners.iter_mut().filter(|owner| mark.is_of(owner)) {
                owner.detach.push(mark.removal_from(part));
                owner.objects.push(part.title.clone());
                owner.objects.dedup();
            }
        }
    }
    owners
}

/// The hub also works on KubeFed's CRDs, so their coming back is no reason to refuse.
pub fn crd_warnings(crds: &[OutdatedCrd]) -> impl Iterator<Item = Warning> {
    crds.iter().filter_map(|crd| {
        let owner = marks(&crd.live).first()?.owner();
        let message = format!(
            "{owner} may undo the upgrade of this CRD; make sure that it never prunes the CRD"
        );
        Some(Warning::new(
            WarningReason::CrdTracked,
            crd.title(),
            message,
        ))
    })
}

fn marks(object: &impl Resource) -> Vec<OwnerMark> {
    let (labels, annotations) = (object.labels(), object.annotations());
    let mut managers = (object.managed_fields().iter()).filter_map(|entry| entry.manager.as_ref());
    let argo_wrote = managers.any(|manager| manager.starts_with("argocd"));
    let is_tracked = annotations.contains_key(ARGO_TRACKING) || labels.contains_key(ARGO_LABEL);
    let instance = (labels.get(INSTANCE_LABEL)).filter(|_| argo_wrote && !is_tracked);
    let argo = [
        ("annotate", ARGO_TRACKING, annotations.get(ARGO_TRACKING)),
        ("label", ARGO_LABEL, labels.get(ARGO_LABEL)),
        ("label", INSTANCE_LABEL, instance),
    ];
    let argo = argo.into_iter().filter_map(|(verb, key, value)| {
        // Both forms begin with `name`, or with `namespace_name`.
        let application = value?.split(':').next()?;
        let (namespace, name) = match application.split_once('_') {
            Some((namespace, name)) => (Some(namespace.to_owned()), name),
            None => (None, application),
        };
        Some(OwnerMark {
            kind: OwnerKind::Application,
            namespace,
            name: name.to_owned(),
            removal: (verb, key.to_owned()),
        })
    });
    let is_exempt = (annotations.get(FLUX_RECONCILE)).is_some_and(|value| value == "disabled");
    let flux = (FLUX_GROUPS.into_iter())
        .filter(|(kind, _)| !(is_exempt && *kind == OwnerKind::Kustomization))
        .filter_map(|(kind, group)| {
            let key = format!("{group}/name");
            Some(OwnerMark {
                kind,
                namespace: labels.get(&format!("{group}/namespace")).cloned(),
                name: labels.get(&key)?.clone(),
                removal: ("label", key),
            })
        });
    argo.chain(flux).collect()
}

impl OwnerMark {
    fn is_of(&self, owner: &GitOpsOwner) -> bool {
        (self.kind, &self.namespace, &self.name) == (owner.kind, &owner.namespace, &owner.name)
    }

    fn owner(&self) -> GitOpsOwner {
        let (name, namespace) = (word(&self.name), self.namespace.as_deref());
        let (command, flag) = match self.kind {
            OwnerKind::Application => (format!("argocd app delete {name} --cascade=false"), "-N"),
            OwnerKind::Kustomization => (format!("flux suspend kustomization {name}"), "-n"),
            OwnerKind::HelmRelease => (format!("flux suspend helmrelease {name}"), "-n"),
        };
        GitOpsOwner {
            kind: self.kind,
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            objects: Vec::new(),
            detach: vec![command + &option(flag, namespace)],
        }
    }

    fn removal_from(&self, part: &HubObject) -> String {
        let (verb, key) = &self.removal;
        let namespace = option("-n", part.object.namespace().as_deref());
        format!("kubectl {verb} {} {key}-{namespace}", part.title)
    }
}

fn option(flag: &str, value: Option<&str>) -> String {
    value.map_or_else(String::new, |value| format!(" {flag} {}", word(value)))
}

/// An annotation can hold anything, and these commands get pasted into a shell.
fn word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
