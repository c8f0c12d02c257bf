use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const CLUSTERS: [&str; 3] = ["ash", "birch", "cedar"];

/// One member's circumstances.
#[derive(Clone, Debug)]
struct Member {
    selected: bool,
    ready: bool,
    recorded: bool,
    not_synced: Option<CacheState<'static>>,
    label: Option<&'static str>,
    hub: Option<&'static str>,
    owner: Option<&'static str>,
    edited: bool,
}

prop_compose! {
    fn member()(
        (selected, ready, recorded, edited) in any::<(bool, u8, bool, bool)>(),
        not_synced in prop::option::weighted(0.4, select(vec![
            CacheState::Syncing, CacheState::Interrupted, CacheState::NotServed, CacheState::Unreadable("forbidden"),
            CacheState::Unlisted, CacheState::Absent,
        ])),
        label in select(vec![Some("true"), Some("true"), Some("false"), None]),
        hub in select(vec![Some("hub-1"), Some("hub-1"), Some("hub-2"), None]),
        owner in select(vec![Some("owner-1"), Some("owner-1"), Some("earlier"), None]),
    ) -> Member {
        Member { selected, ready: ready > 50, recorded, not_synced, label, hub, owner, edited }
    }
}

fn world(members: &[Member; 3], drift: &str) -> World {
    let named = || CLUSTERS.into_iter().zip(members);
    let names = |keep: fn(&Member) -> bool| -> Value {
        (named().filter(|(_, member)| keep(member)))
            .map(|(name, _)| json!({"name": name}))
            .collect()
    };
    let placement = json!({"clusters": names(|member| member.selected)});
    let spec = json!({"placement": placement, "drift": drift, "template": {"data": {"k": "v"}}});
    let mut world = World::of("ConfigMap", &spec);
    world.record.clusters = serde_json::from_value(names(|member| member.recorded)).unwrap();
    for (name, member) in named() {
        let edit = json!({
            "metadata": {
                "labels": {"kubefed.io/managed": member.label},
                "annotations": {"fedhub.io/hub": member.hub, "fedhub.io/owner": member.owner},
            },
            "data": {"k": if member.edited { "other" } else { "v" }},
        });
        let shown =
            (member.not_synced).map_or(Shown::Object(world.copy(name, &edit)), Shown::NotSynced);
        world.shows(name, shown);
        if !member.ready {
            world.down(name);
        }
    }
    world
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), any::<u8>().prop_map(Value::from)];
    leaf.prop_recursive(3, 20, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[ab]", inner, 0..3).prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_a_seen_copy_of_ours_is_deleted_and_only_for_a_reason(
        members in [member(), member(), member()],
        (deleting, federated) in any::<(bool, bool)>(),
    ) {
        let mut world = world(&members, "Correct");
        if deleting {
            world.deleted("{}");
        }
        world.namespace.take_if(|_| !federated);
        let plan = world.plan();
        let is_starting = (members.iter())
            .any(|it| it.selected && it.ready && matches!(it.not_synced, Some(CacheState::Syncing)));
        let has_ours = |it: &Member| {
            it.ready && it.not_synced.is_none() && it.label == Some("true") && it.hub != Some("hub-2")
        };
        for (name, member) in CLUSTERS.into_iter().zip(&members) {
            let is_owned = member.owner == Some("owner-1") && member.recorded;
            let is_unwanted = match deleting {
                true => is_owned || (member.selected && member.owner.is_none_or(|it| it == "owner-1")),
                false => is_owned && !member.selected && federated,
            };
            let step = plan.steps.iter().find(|step| &*step.cluster == name);
            let options = match step.and_then(|step| step.action.as_ref()) {
                Some(Action::Delete(permit)) => Some(json!(permit.options())),
                _ => None,
            };
            let pinned = json!({
                "propagationPolicy": "Background",
                "preconditions": {"uid": format!("in-{name}"), "resourceVersion": "7"},
            });
            // The last copy waits for another, and any copy to see whether a selected cluster shares it.
            let has_a_copy = |it: &Member| it.selected && has_ours(it);
            let is_moving = members.iter().any(|it| it.selected && it.ready) && !members.iter().any(has_a_copy);
            let is_put_off = !deleting && (is_moving || is_starting);
            prop_assert_eq!(options, (has_ours(member) && is_unwanted && !is_put_off).then_some(pinned));
        }
    }

    #[test]
    fn nothing_is_written_to_what_is_not_ours_to_write(
        members in [member(), member(), member()],
        drift in select(vec!["Correct", "Overwrite", "Report"]),
    ) {
        let plan = world(&members, drift).plan();
        for step in plan.steps.iter().filter(|step| matches!(step.action, Some(Action::Write(_)))) {
            let member = &members[CLUSTERS.iter().position(|name| *name == &*step.cluster).unwrap()];
            prop_assert!(member.selected && member.ready);
            let is_free = match member.not_synced {
                Some(cache_state) => matches!(cache_state, CacheState::Unlisted | CacheState::Absent),
                None => member.label != Some("false") && member.hub != Some("hub-2"),
            };
            prop_assert!(is_free);
        }
    }

    #[test]
    fn carrying_out_plans_ends_in_silence(
        members in [member(), member(), member()],
        drift in select(vec!["Correct", "Overwrite", "Report"]),
    ) {
        let mut world = world(&members, drift);
        for _ in 0..4 {
            let plan = world.plan();
            for step in &plan.steps {
                let shown = match step.action {
                    Some(Action::Write(_)) => Shown::Object(world.copy(&step.cluster, &json!({}))),
                    Some(Action::Read | Action::Delete(_)) => Shown::NotSynced(CacheState::Absent),
                    _ => continue,
                };
                world.shows(&step.cluster, shown);
            }
            world.record = status_of(&plan, 1, &world.record, false, NOW).unwrap_or(world.record);
        }
        let plan = world.plan();
        prop_assert!(!plan.steps.iter().flat_map(|step| &step.action).any(Action::is_write));
        prop_assert_eq!(status_of(&plan, 1, &world.record, false, Timestamp::MAX), None);
    }

    #[test]
    fn propagation_is_true_only_if_each_selected_cluster_was_seen_to_be_right(
        members in [member(), member(), member()],
    ) {
        let world = world(&members, "Correct");
        let status = status_of(&world.plan(), 1, &world.record, false, NOW).unwrap();
        let is_right = |member: &Member| {
            member.ready && member.not_synced.is_none() && !member.edited
                && (member.label, member.hub, member.owner) == (Some("true"), Some("hub-1"), Some("owner-1"))
        };
        let all_right = members.iter().filter(|member| member.selected).all(is_right);
        prop_assert!(all_right || status.conditions[0].status == "False");
    }

    #[test]
    fn whatever_strict_json_patch_accepts_gives_the_same_result(
        original in document(),
        op in select(vec!["add", "remove", "replace"]),
        path in "(/(a|b|0|1|2|-|-1)){0,3}",
        value in document(),
    ) {
        let operation = json!({"op": op, "path": format!("/spec{path}"), "value": value});
        let mut strict = json!({"spec": original});
        let cluster = Cluster::named("ash");
        let mut lenient = crate::render::overrides::Patching::new(strict.clone(), &cluster);
        let outcome = lenient.apply(&[serde_json::from_value(operation.clone()).unwrap()]);
        let patch: json_patch::Patch = serde_json::from_value(json!([operation])).unwrap();
        if json_patch::patch(&mut strict, &patch).is_ok() {
            prop_assert!(outcome.is_ok());
            prop_assert_eq!(lenient.object, strict);
        } else if outcome.is_ok() {
            prop_assert!(op == "replace" || path.contains("-1"));
        }
    }
}
