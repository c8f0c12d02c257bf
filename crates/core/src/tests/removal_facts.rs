//! What the planner finds out for the removal rule, and about copies that it must not overwrite.

use super::*;

const EU: &str = "placement: {clusterSelector: {matchLabels: {region: eu}}}";

impl World {
    /// An object that has reached ash and cedar, and whose status says so.
    fn settled(kind_name: &str, spec: &str) -> Self {
        let mut world = Self::new(kind_name, spec);
        world.holds("ash", "{}").holds("cedar", "{}").store();
        world
    }

    fn store(&mut self) -> &mut Self {
        if let Some(status) = status_of(&self.plan(), 1, &self.record, false, NOW) {
            self.record = status;
        }
        self
    }

    fn edit(&mut self, spec: &str) -> &mut Self {
        self.spec = parse_spec(&self.spec.target().kind.clone(), &yaml(spec));
        self
    }

    fn relabel(&mut self, cluster: &str) -> &mut Self {
        self.fleet.get_mut(cluster).unwrap().labels.clear();
        self
    }

    fn step(&self, cluster: &str) -> Step {
        let mut steps = self.plan().steps.into_iter();
        steps.find(|step| &*step.cluster == cluster).unwrap()
    }
}

#[test]
fn an_edit_that_looks_like_a_mistake_is_held_and_named() {
    let cases = [
        (
            "clusterSelector: {matchLabels: {region: ue}}",
            Some("a typo for region=eu?"),
        ),
        (
            "clusterSelector: {matchLabels: {regoin: eu}}",
            Some("a typo for region?"),
        ),
        (
            "clusterSelector: {matchLabels: {team: shop}}",
            Some("none meets team=shop"),
        ),
        (
            "clusters: [{name: ash}, {name: cdear}]",
            Some(r#""cdear" (a typo for "cedar"?)"#),
        ),
        (
            "clusters: [{name: ash}, {name: walnut}]",
            Some(r#""walnut", which is not"#),
        ),
        ("", Some("does not say `clusters: []`")),
        (
            "clusters: [{name: cedar}], excludeClusters: [{name: cedar}]",
            Some("selects no cluster"),
        ),
        ("clusters: []", None),
        ("clusters: [{name: ash}]", None),
        ("clusterSelector: {matchLabels: {ring: early}}", None),
    ];
    for (placement, mistake) in cases {
        let mut world = World::settled("ConfigMap", EU);
        world.edit(&format!("placement: {{{placement}}}"));
        let Some(mistake) = mistake else {
            assert_eq!(world.outcome("cedar"), "delete", "{placement}");
            continue;
        };
        for _ in 0..2 {
            let step = world.step("cedar");
            assert!(
                step.trouble().unwrap().contains(mistake),
                "{placement}: {step:?}"
            );
            assert_eq!(world.outcome("cedar"), "RemovalHeld", "{placement}");
            world.store();
        }
        world.edit("placement: {clusterSelector: {matchLabels: {ring: early}}}");
        assert_eq!(
            world.step("cedar").removal.unwrap().cause,
            Cause::AuthorEdit
        );
    }
}

#[test]
fn a_doubtful_edit_stays_held_through_an_outage_until_it_is_approved() {
    let mut world = World::settled("ConfigMap", EU);
    world.edit("placement: {clusterSelector: {matchLabels: {region: ue}}}");
    world.down("ash").store().store();
    world.fleet.get_mut("ash").unwrap().readiness = Readiness::Ready;
    assert_eq!(world.outcome("ash"), "RemovalHeld");
    world.approved = vec!["ash"];
    assert_eq!(
        [world.outcome("ash"), world.outcome("cedar")],
        ["delete", "RemovalHeld"]
    );
}

#[test]
fn the_last_copy_is_not_given_up_for_one_that_is_going_or_is_not_the_hubs() {
    let terminating = "metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}";
    let another_hubs = "metadata: {annotations: {fedhub.io/hub: hub-2}}";
    let opted_out = "metadata: {labels: {kubefed.io/managed: 'false'}}";
    let outdated = "metadata: {annotations: {fedhub.io/hash: '0'}}";
    let cases = [
        ("{}", None, "delete"),
        (outdated, None, "delete"),
        ("{}", Some(Intent::Delete), "WaitingForRemoval"),
        (outdated, Some(Intent::Delete), "WaitingForRemoval"),
        (terminating, None, "WaitingForRemoval"),
        (another_hubs, None, "WaitingForRemoval"),
        (opted_out, None, "WaitingForRemoval"),
    ];
    for (in_ash, writing, expected) in cases {
        let mut world = World::settled("ConfigMap", EU);
        world.edit("placement: {clusters: [{name: ash}]}");
        world.holds("ash", in_ash);
        world.writing.extend(writing.map(|it| ("ash", it)));
        assert_eq!(world.outcome("cedar"), expected, "{in_ash} {writing:?}");
    }
}

#[test]
fn data_is_what_the_member_has_whatever_the_template_says() {
    let claims = "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}";
    let broken = "template: {metadata: 1}";
    let cases = [
        ("StatefulSet", "", claims, Data::Present),
        ("StatefulSet", broken, claims, Data::Present),
        ("StatefulSet", "", "{}", Data::None),
        ("PersistentVolumeClaim", "", "{}", Data::Present),
        ("Deployment", "", "{}", Data::None),
        ("Widget", "", claims, Data::Present),
        ("Widget", "", "{}", Data::Unknown),
    ];
    for (kind_name, template, copy, expected) in cases {
        let mut world = World::settled(kind_name, &format!("{EU}\n{template}"));
        world.holds("ash", copy).store().relabel("ash");
        let data = world.step("ash").removal.unwrap().data;
        assert_eq!(data, expected, "{kind_name} {template} {copy}");
    }
    let mut unseen = World::settled("StatefulSet", EU);
    unseen
        .shows("ash", Shown::NotSynced(CacheState::Unreadable("403")))
        .relabel("ash");
    assert_eq!(unseen.step("ash").removal.unwrap().data, Data::Present);
}

#[test]
fn a_namespace_is_deleted_only_if_the_hub_made_it_and_after_a_look_inside() {
    let mut world = World::settled("Namespace", EU);
    assert_eq!(world.deleted("{}").outcome("ash"), "release");
    world.holds(
        "ash",
        "metadata: {annotations: {fedhub.io/created: 'true'}}",
    );
    assert_eq!(world.outcome("ash"), "inspect");
}

#[test]
fn a_copy_that_the_hub_does_not_remember_is_neither_deleted_nor_rolled_back() {
    let newer = "metadata: {annotations: {fedhub.io/generation: '2', fedhub.io/hash: '0123456789abcdef0123456789abcdef'}}";
    let unrecorded =
        "metadata: {annotations: {fedhub.io/hash: '0123456789abcdef0123456789abcdef'}}";
    let older = "metadata: {annotations: {fedhub.io/generation: '0', fedhub.io/hash: '0123456789abcdef0123456789abcdef'}}";
    let earlier = "metadata: {annotations: {fedhub.io/owner: earlier, fedhub.io/hash: '0123456789abcdef0123456789abcdef'}}";
    let cases = [
        ("ash", newer, "UpdateHeld", "apply"),
        ("ash", unrecorded, "UpdateHeld", "apply"),
        ("ash", earlier, "UpdateHeld", "apply"),
        ("ash", older, "apply", "apply"),
        (
            "ash",
            "metadata: {annotations: {fedhub.io/generation: '2'}}",
            "apply",
            "apply",
        ),
        ("birch", newer, "RemovalHeld", "delete"),
        ("birch", "{}", "RemovalHeld", "delete"),
    ];
    for (cluster, copy, held, approved) in cases {
        let mut world = World::settled("ConfigMap", EU);
        assert_eq!(world.holds(cluster, copy).outcome(cluster), held, "{copy}");
        world.store().down(cluster).store();
        world.fleet.get_mut(cluster).unwrap().readiness = Readiness::Ready;
        assert_eq!(world.outcome(cluster), held, "{copy}, once that is stored");
        world.approved = vec![cluster];
        assert_eq!(world.outcome(cluster), approved, "{copy}");
    }
}

#[test]
fn a_cluster_that_is_registered_again_loses_nothing_without_approval() {
    let mut world = World::settled("ConfigMap", EU);
    assert_eq!(world.relabel("ash").outcome("ash"), "delete");
    world.fleet.get_mut("ash").unwrap().uid = "again".into();
    assert_eq!(world.outcome("ash"), "RemovalHeld");
    assert_eq!(world.store().outcome("ash"), "RemovalHeld");
}

#[test]
fn a_hold_outlasts_a_crd_that_drops_its_reason() {
    let mut world = World::settled("ConfigMap", EU);
    world.edit("placement: {clusters: [{name: ash}, {name: cdear}]}");
    for entry in &mut world.store().record.clusters {
        (entry.held_for, entry.fingerprint) = (None, None);
    }
    let mut removal = world.step("cedar").removal.unwrap();
    removal.budget = Budget::Within;
    assert!(matches!(removal.decide(), Decision::NeedsApproval(..)));
}

#[test]
fn an_edit_does_not_vouch_for_a_relabelling_that_takes_data() {
    let edited =
        "placement: {clusterSelector: {matchLabels: {region: eu}}, tolerations: [{key: old}]}";
    let mut world = World::settled("PersistentVolumeClaim", EU);
    world.relabel("ash").edit(edited);
    for _ in 0..2 {
        assert_eq!(world.step("ash").removal.unwrap().cause, Cause::FleetChange);
        world.store();
    }

    let mut world = World::settled("PersistentVolumeClaim", EU);
    world.edit("placement: {clusterSelector: {matchLabels: {region: us}}}");
    assert_eq!(world.step("ash").removal.unwrap().cause, Cause::AuthorEdit);
}

#[test]
fn an_object_that_is_being_deleted_leaves_the_copies_of_another_of_its_name() {
    let mut world = World::settled("ConfigMap", EU);
    world.holds("ash", "metadata: {annotations: {fedhub.io/owner: later}}");
    assert_eq!(world.deleted("{}").outcome("cedar"), "delete");
    assert_eq!(world.store().outcome("ash"), "RemovalHeld");
    world.approved = vec!["ash"];
    assert_eq!(world.outcome("ash"), "delete");
}

#[test]
fn a_job_that_vanished_unseen_is_not_created_again() {
    let mut world = World::settled("Job", EU);
    world
        .shows("ash", Shown::NotSynced(CacheState::Absent))
        .store();
    assert_eq!(world.outcome("ash"), "done");
    let entry = world.record.cluster("ash").unwrap();
    assert_eq!(entry.finished.as_deref(), Some("Unknown"));
    assert_eq!(world.record.condition("Ready").unwrap().status, "False");
}

#[test]
fn adoption_by_default_adds_keys_and_changes_no_value() {
    let cases = [
        ("ConfigMap", "data: {a: '1'}", None),
        ("ConfigMap", "data: {a: '1', b: '2'}", None),
        (
            "ConfigMap",
            "{data: {a: '1'}, metadata: {labels: {team: shop}}}",
            None,
        ),
        ("ConfigMap", "data: {a: '2'}", Some("/data/a")),
        ("ConfigMap", "data: {}", Some("/data/a")),
        (
            "ConfigMap",
            "{data: {a: '1'}, immutable: true}",
            Some("/immutable"),
        ),
        ("Widget", "data: {a: '1', b: '2'}", Some("/data/b")),
    ];
    for (kind_name, adopted, field) in cases {
        let differences = between(yaml("data: {a: '1'}"), yaml(adopted), true);
        let message = conflicts(&kind(kind_name), &differences);
        let named = message
            .as_ref()
            .and_then(|it| it.split([' ', ',']).find(|it| it.starts_with('/')));
        assert_eq!(named, field, "{kind_name} {adopted}");
    }
}

#[test]
fn adoption_accepts_only_the_labels_that_the_server_copied_from_the_pod_template() {
    use crate::ownership::replace::keep_default_labels;

    let copied = "{app: a, job-name: j}";
    for (kind_name, labels, rendered, expected) in [
        ("Job", copied, "{}", copied),
        ("Job", copied, "{app: b}", "{app: b, job-name: j}"),
        ("Job", "{app: a}", "{}", "{}"),
        ("Job", "{app: a, job-name: j, team: t}", "{}", "{}"),
        ("Widget", copied, "{}", "{}"),
    ] {
        let live = serde_json::json!({
            "metadata": {"labels": yaml(labels)},
            "spec": {"template": {"metadata": {"labels": yaml(copied)}}},
        });
        let mut body = serde_json::json!({"metadata": {"labels": yaml(rendered)}});
        keep_default_labels(&kind(kind_name), &mut body, &live);
        let kept = &body["metadata"]["labels"];
        assert_eq!(*kept, yaml(expected), "{kind_name} {labels}");
    }
}
