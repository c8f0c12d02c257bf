//! Taints, choices, splits, moves and the brake, over time.

use fedhub_api::ClusterCapacity;

use super::simulation::Simulation;
use super::*;

const EVERYWHERE: &str = "placement: {clusterSelector: {}}";
const WITH_CLAIM: &str = "template: {spec: {template: {spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: d}}]}}}}";

fn split(preference: &str) -> Simulation {
    let mut web = Simulation::new("placement: {clusters: [{name: ash}]}");
    web.prefer(preference).all_ready();
    web
}

#[test]
fn taints_keep_away_and_evict_as_on_nodes() {
    let mut web =
        Simulation::new("placement: {clusterSelector: {}, excludeClusters: [{name: cedar}]}");
    web.taint("birch", "[{key: gpu, effect: NoSchedule}]");
    assert_eq!(web.holders(), ["ash"]);
    web.taint("ash", "[{key: gpu, effect: NoSchedule}]")
        .forget();
    assert_eq!(web.holders(), ["ash"]);
    web.edit("placement: {tolerations: [{key: gpu, operator: Exists, tolerationSeconds: 60}]}");
    web.taint(
        "ash",
        &format!("[{{key: gpu, effect: NoExecute, timeAdded: '{NOW}'}}]"),
    );
    assert_eq!(web.wait(59).holders(), ["ash", "birch"]);
    assert_eq!(
        web.plan().wake_at,
        Some(NOW + std::time::Duration::from_secs(60))
    );
    assert_eq!(web.wait(1).holders(), ["birch"]);
}

#[test]
fn a_choice_spreads_prefers_room_and_sticks() {
    let mut web =
        Simulation::new("placement: {clusterSelector: {}, maxClusters: 2, spreadBy: region}");
    let set_room = |web: &mut Simulation, roomy: &str| {
        for cluster in web.world.fleet.values_mut() {
            let mut room = ClusterCapacity::default();
            room.free_cpu_millis = if &*cluster.name == roomy { 9000 } else { 1000 };
            cluster.capacity = Some(room);
        }
    };
    set_room(&mut web, "cedar");
    assert_eq!(web.holders(), ["birch", "cedar"]);
    set_room(&mut web, "ash");
    assert_eq!(web.all_ready().holders(), ["birch", "cedar"]);
    assert_eq!(web.forget().holders(), ["birch", "cedar"]);
}

#[test]
fn equal_clusters_get_about_as_many_objects() {
    let mut counts = BTreeMap::<Name, usize>::new();
    let mut world = World::new("ConfigMap", "{}");
    let spec =
        serde_json::value::to_raw_value(&yaml("placement: {clusterSelector: {}, maxClusters: 1}"))
            .unwrap();
    for index in 0..300 {
        let (kind, name) = (kind("ConfigMap"), format!("prices-{index}"));
        world.spec = ParsedSpec::new(
            &kind,
            ObjectKey::new(&kind.resource, Some("shop"), &name),
            Some(&spec),
        );
        *counts
            .entry(world.plan().steps.remove(0).cluster)
            .or_default() += 1;
    }
    assert!(
        counts.len() == 3 && counts.values().all(|count| (80..=120).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn a_lost_cluster_is_replaced_and_its_copy_goes_once_the_new_one_is_healthy() {
    let mut web =
        Simulation::new("placement: {clusterSelector: {}, maxClusters: 1, failoverAfter: 60s}");
    let first = web.all_ready().holders().remove(0);
    assert_eq!(web.stop(&first).wait(59).holders().len(), 1);
    assert_eq!(web.wait(1).holders().len(), 2);
    assert_eq!(web.start(&first).holders().len(), 2);
    let last = web.all_ready().holders();
    assert!(last.len() == 1 && last[0] != first, "{last:?}");
}

#[test]
fn nothing_moves_while_most_members_are_down_unless_that_is_declared() {
    let mut web = split("totalReplicas: 6");
    assert_eq!(
        web.stop("ash").stop("birch").wait(600).replicas(),
        "ash=2 birch=2 cedar=2"
    );
    // The last to come back gets its whole wait again.
    assert_eq!(
        web.start("ash").wait(29).replicas(),
        "ash=2 birch=2 cedar=2"
    );
    web.start("birch")
        .wait(600)
        .stop("ash")
        .stop("birch")
        .wait(1);
    web.cluster("ash").declared_at = Some(web.now);
    assert_eq!(web.replicas(), "ash=2 birch=2 cedar=4");
}

#[test]
fn data_is_not_failed_over_without_leave() {
    let mut web = split("totalReplicas: 6");
    web.edit(WITH_CLAIM).all_ready();
    assert_eq!(
        web.stop("ash").wait(600).replicas(),
        "ash=2 birch=2 cedar=2"
    );
    assert_eq!(
        web.edit("placement: {allowDataLoss: true}").replicas(),
        "ash=2 birch=3 cedar=3"
    );
}

#[test]
fn a_preference_with_room_for_nothing_stops_nothing_and_is_not_ready() {
    let mut web = split("{totalReplicas: 4, clusters: {ash: {weight: 1}}}");
    web.prefer("{totalReplicas: 4, clusters: {ahs: {weight: 1}}}");
    assert_eq!(web.all_ready().replicas(), "ash=4 birch=0 cedar=0");
    assert_eq!(
        web.settle().condition("Ready").unwrap().reason.as_deref(),
        Some("NoRoom")
    );
    assert_eq!(
        web.prefer("totalReplicas: 0").replicas(),
        "ash=0 birch=0 cedar=0"
    );
}

#[test]
fn a_second_name_gets_a_share_only_in_place_of_its_first() {
    for (has_copy, selected, expected) in [
        (
            false,
            "{name: ash}, {name: birch}, {name: cedar}",
            "ash=3 birch=3",
        ),
        (false, "{name: birch}, {name: cedar}", "birch=6"),
        (true, "{name: birch}, {name: cedar}", "birch=3 cedar=3"),
    ] {
        let mut web = Simulation::new(&format!("placement: {{clusters: [{selected}]}}"));
        if has_copy {
            web.all_ready();
        }
        web.cluster("cedar").first_name = Some("ash".into());
        web.prefer("{totalReplicas: 6, rebalance: true, intersectWithClusterSelector: true}");
        assert_eq!(web.all_ready().replicas(), expected, "{selected}");
    }
}

#[test]
fn replicas_arrive_before_they_leave() {
    let mut web = split("{totalReplicas: 6, rebalance: true, clusters: {ash: {weight: 1}}}");
    assert_eq!(web.replicas(), "ash=6 birch=0 cedar=0");
    web.prefer("{totalReplicas: 6, rebalance: true}");
    assert_eq!(web.replicas(), "ash=6 birch=2 cedar=2");
    assert_eq!(web.ready("birch").replicas(), "ash=4 birch=2 cedar=2");
    assert_eq!(web.ready("cedar").replicas(), "ash=2 birch=2 cedar=2");
    web.all_ready()
        .taint("ash", "[{key: out, effect: NoExecute}]");
    assert_eq!(web.replicas(), "ash=2 birch=3 cedar=3");
    assert_eq!(web.all_ready().replicas(), "birch=3 cedar=3");
}

#[test]
fn a_split_that_is_edited_straight_back_counts_no_replica_that_may_have_stopped() {
    let all_in = |name| {
        format!("{{totalReplicas: 4, rebalance: true, clusters: {{{name}: {{weight: 1}}}}}}")
    };
    // What ash shows once it has been told to stop its four, and whether that write is under way.
    let cases = [
        ("spec: {replicas: 0}", false),
        ("spec: {replicas: 4}", true),
        (
            "{spec: {replicas: 4}, metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}}",
            false,
        ),
    ];
    for (shown, is_writing) in cases {
        let mut web = split(&all_in("ash"));
        web.prefer(&all_in("birch")).ready("birch");
        assert_eq!(web.replicas(), "ash=0 birch=4 cedar=0");
        let ash = web.live.get_mut("ash").unwrap();
        json_patch::merge(ash, &yaml(shown));
        ash["status"]["readyReplicas"] = 4.into();
        ash["status"]["observedGeneration"] = ash["metadata"]["generation"].clone();
        if is_writing {
            web.world
                .writing
                .insert("ash", Intent::Write(Digest::of(&0)));
        }

        web.prefer(&all_in("ash"));
        assert_eq!(web.replicas(), "ash=4 birch=4 cedar=0", "{shown}");
        web.world.writing.clear();
        web.live.remove("ash");
        assert_eq!(
            web.all_ready().replicas(),
            "ash=4 birch=0 cedar=0",
            "{shown}"
        );
    }
}

#[test]
fn a_member_keeps_its_share_for_a_while_and_is_scaled_down_when_it_returns() {
    let mut web = split("totalReplicas: 10");
    let before = web.replicas();
    assert_eq!(web.stop("ash").wait(29).replicas(), before);
    assert!(web.wait(1).replicas().ends_with("birch=5 cedar=5"));
    assert_eq!(
        web.ready("birch cedar")
            .settle()
            .condition("Ready")
            .unwrap()
            .status,
        "True"
    );
    assert_eq!(web.start("ash").replicas(), "ash=0 birch=5 cedar=5");
}

#[test]
fn unschedulable_replicas_move_on_a_timer_and_come_back() {
    let mut web = Simulation::new(EVERYWHERE);
    web.prefer(
        "{totalReplicas: 1, rebalance: true, clusters: {ash: {weight: 9}, birch: {weight: 1}}}",
    );
    web.stuck.insert(
        "ash",
        Unschedulable {
            count: 1,
            earliest: Some(NOW),
            scheduled: 0,
        },
    );
    assert_eq!(web.wait(59).replicas(), "ash=1 birch=0 cedar=0");
    assert_eq!(
        web.plan().wake_at,
        Some(NOW + std::time::Duration::from_secs(60))
    );
    assert_eq!(
        web.wait(1).ready("birch").replicas(),
        "ash=1 birch=1 cedar=0"
    );
    // Its Pod is excused by birch's, also while a restarted hub has yet to list birch.
    web.all_ready();
    let pending = json!({"status": {"readyReplicas": 0, "availableReplicas": 0}});
    json_patch::merge(web.live.get_mut("ash").unwrap(), &pending);
    web.settle();
    let world = &mut web.world;
    world.shows("birch", Shown::NotSynced(CacheState::Syncing));
    let mut input = world.input();
    input.context.preference = web.preference.as_ref().map(Ok);
    assert!(!plan(&input, &world.fleet, world, web.now).disproves_ready());

    web.stuck.clear();
    assert_eq!(web.ready("ash").replicas(), "ash=1 birch=0 cedar=0");
}

#[test]
fn a_split_outlives_its_preference_and_its_record_until_the_placement_is_edited() {
    let mut web = split("totalReplicas: 9");
    web.preference = None;
    assert_eq!(web.image("web:2").replicas(), "ash=3 birch=3 cedar=3");
    assert_eq!(web.forget().replicas(), "ash=3 birch=3 cedar=3");
    assert_eq!(
        web.edit("placement: {clusters: [{name: birch}]}")
            .replicas(),
        "birch=2"
    );
}

#[test]
fn a_leftover_split_is_not_passed_to_another_workload() {
    for (is_own, expected) in [(true, "ash=3 birch=3 cedar=3"), (false, "ash=2")] {
        let mut web = split("totalReplicas: 9");
        web.settle();
        web.preference = None;
        web.live.clear();
        let own = crate::binding::Pins::name(web.world.spec.key());
        let stored = web.world.record.schedule.as_mut().unwrap();
        let workload = if is_own {
            own
        } else {
            "statefulsets.apps/db".to_owned()
        };
        stored.split.as_mut().unwrap().workload = Some(workload);
        assert_eq!(web.replicas(), expected);
    }
}

#[test]
fn a_move_carries_its_replicas_and_lapses_with_its_destination() {
    let mut web = Simulation::new(
        "{placement: {clusters: [{name: ash}, {name: birch}]},
          overrides: [{clusterName: ash, clusterOverrides: [{path: /spec/replicas, value: 5}]}]}",
    );
    web.all_ready().moves =
        serde_json::from_value(yaml("[{from: ash, to: cedar, node: n1}]")).unwrap();
    assert_eq!(web.replicas(), "ash=5 birch=2 cedar=5");
    assert!(
        web.live["cedar"]["spec"]["template"]["spec"]["affinity"]
            .to_string()
            .contains("n1")
    );
    web.moves[0].arrived = true;
    assert_eq!(web.replicas(), "ash=5 birch=2 cedar=5");
    assert_eq!(web.all_ready().replicas(), "birch=2 cedar=5");
    web.moves
        .push(serde_json::from_value(yaml("{from: birch, to: cedar, arrived: true}")).unwrap());
    assert_eq!(web.all_ready().replicas(), "cedar=7");
    web.world.fleet.remove("cedar");
    assert_eq!(web.replicas(), "ash=5 birch=2 cedar=7");
}

#[test]
fn neither_an_edit_in_mid_move_nor_a_cleared_move_takes_the_last_good_copy() {
    let mut web = Simulation::new("placement: {clusters: [{name: ash}]}");
    web.all_ready().moves = serde_json::from_value(yaml("[{from: ash, to: birch}]")).unwrap();
    web.settle();
    assert_eq!(
        web.edit("placement: {clusters: [{name: birch}]}").holders(),
        ["ash", "birch"]
    );
    web.edit("placement: {clusters: [{name: ash}]}")
        .all_ready()
        .moves[0]
        .arrived = true;
    assert_eq!(web.holders(), ["birch"]);
    web.taint("ash", "[{key: out, effect: NoSchedule}]")
        .moves
        .clear();
    assert_eq!(web.holders(), ["birch"]);
    assert_eq!(web.taint("ash", "[]").holders(), ["ash"]);
}

#[test]
fn a_move_hands_over_its_share_of_a_split_and_an_undone_one_hands_it_back() {
    let mut web = split("totalReplicas: 6");
    let pending = || serde_json::from_value(yaml("[{from: ash, to: cedar}]")).unwrap();
    web.moves = pending();
    assert_eq!(web.replicas(), "ash=2 birch=2 cedar=4");
    web.moves.clear();
    assert_eq!(web.replicas(), "ash=2 birch=2 cedar=2");
    web.moves = pending();
    web.all_ready().moves[0].arrived = true;
    assert_eq!(web.replicas(), "birch=2 cedar=4");
}

#[test]
fn only_removals_that_nobody_asked_for_are_at_stake() {
    let staked = |web: &mut Simulation| {
        web.plan()
            .steps
            .iter()
            .filter(|it| it.pending_removal().is_some())
            .count()
    };
    let mut web = Simulation::new("placement: {clusterSelector: {matchLabels: {region: eu}}}");
    web.all_ready().settle();
    web.cluster("ash").labels.clear();
    assert_eq!(staked(&mut web), 1);
    assert_eq!(
        staked(web.image("web:2")),
        1,
        "an edit of the template is no wish to remove"
    );
    assert_eq!(staked(web.stop("ash")), 1);
    assert_eq!(
        staked(web.edit("placement: {clusterSelector: {matchLabels: {region: us}}}")),
        0
    );
    web.settle();
    assert_eq!(
        staked(web.start("ash")),
        0,
        "the record remembers who asked"
    );
}

#[test]
fn the_brake_holds_all_of_a_change_and_not_the_next() {
    let note =
        |brake: &mut Brake, name: &str, cluster: &str, pending_removal: Option<(bool, bool)>| {
            let mut plan = World::new(
                "ConfigMap",
                &format!("placement: {{clusters: [{{name: {cluster}}}]}}"),
            )
            .plan();
            plan.steps[0].removal = pending_removal.map(|(loses_data, is_braked)| {
                Box::new(Removal {
                    ownership: Ownership::Ours,
                    data: if loses_data {
                        Data::Present
                    } else {
                        Data::None
                    },
                    is_braked,
                    ..Removal::new(&cluster.into(), Err(State::Gone), Cause::FleetChange)
                })
            });
            brake.note(&ObjectKey::of_namespace(name), Some(&plan));
            brake.review();
            Vec::from_iter(brake.engaged().iter().map(ToString::to_string)).join(" ")
        };
    let brake = &mut Brake::new(2);
    assert_eq!(note(brake, "a", "ash", Some((false, false))), "");
    assert_eq!(note(brake, "b", "ash", Some((false, false))), "");
    assert_eq!(note(brake, "c", "birch", Some((false, false))), "ash birch");
    assert_eq!(note(brake, "c", "birch", None), "ash");
    note(brake, "a", "ash", Some((false, true)));
    assert_eq!(note(brake, "d", "cedar", Some((false, false))), "ash");
    assert_eq!(
        note(brake, "e", "birch", Some((true, false))),
        "ash birch cedar"
    );
    assert_eq!(
        note(&mut Brake::new(0), "e", "birch", Some((true, false))),
        ""
    );
}
