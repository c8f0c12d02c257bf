use std::time::Duration;

use super::*;

const TWO: &str = "placement: {clusters: [{name: birch}, {name: ash}, {name: elm}]}";

fn settled() -> World {
    let mut world = World::new("ConfigMap", TWO);
    world.holds("ash", "{}").holds("birch", "{}");
    world.record = status_of(&world.plan(), 3, &world.record, false, NOW).unwrap();
    world
}

fn next(world: &World, generation: i64) -> Option<Value> {
    let later = NOW + Duration::from_secs(60);
    status_of(&world.plan(), generation, &world.record, false, later).map(|status| json!(status))
}

#[test]
fn a_status_is_sorted_and_mentions_unknown_names() {
    let expected = yaml(
        r#"observedGeneration: 3
clusters: [{name: ash, health: Healthy}, {name: birch, health: Healthy}]
conditions:
- type: Propagation
  status: "True"
  message: propagated to 2 of 2 clusters; no KubeFedCluster is named "elm"
  observedGeneration: 3
  lastUpdateTime: "2027-01-15T08:00:00Z"
  lastTransitionTime: "2027-01-15T08:00:00Z"
- type: Ready
  status: "True"
  reason: Healthy
  message: 2 of 2 clusters ready; no KubeFedCluster is named "elm"
  observedGeneration: 3
  lastUpdateTime: "2027-01-15T08:00:00Z"
  lastTransitionTime: "2027-01-15T08:00:00Z""#,
    );
    let mut record = settled().record;
    assert!(record.placement_hash.take().is_some());
    for entry in &mut record.clusters {
        assert!(entry.fingerprint.take().is_some());
    }
    assert_eq!(json!(record), expected);
}

#[test]
fn times_move_with_a_failure_and_not_with_an_edit() {
    let mut world = settled();
    let edited = next(&world, 4).unwrap();
    assert_eq!(
        edited["conditions"][0]["lastUpdateTime"],
        "2027-01-15T08:00:00Z"
    );
    let failed = next(world.down("birch"), 3).unwrap();
    assert_eq!(failed["conditions"][0]["reason"], "CheckClusters");
    assert_eq!(
        failed["conditions"][0]["lastTransitionTime"],
        "2027-01-15T08:01:00Z"
    );
}

#[test]
fn silence_changes_no_status_and_vouches_for_no_new_one() {
    let mut world = settled();
    world.shows("birch", Shown::NotSynced(CacheState::Syncing));
    assert_eq!(next(&world, 3), None);
    let edited = next(&world, 4).unwrap();
    assert_eq!(edited["conditions"][0]["status"], "False");
    assert_eq!(edited["clusters"][1]["status"], "Pending");
}

#[test]
fn a_copy_that_a_list_lacks_ends_ready_before_it_is_read_and_stays_on_record() {
    let unlabelled = "metadata: {labels: {kubefed.io/managed: null}}";
    for has_restarted in [false, true] {
        let mut world = World::new("ConfigMap", &format!("{TWO}\ndrift: Report"));
        world.holds("ash", "{}").holds("birch", "{}");
        world.record = status_of(&world.plan(), 1, &world.record, false, NOW).unwrap();
        world.shown.remove("birch");
        if !has_restarted {
            world.shows("birch", Shown::Departed(world.copy("birch", &json!({}))));
        }
        assert_eq!(world.outcome("birch"), "read");
        world.record = status_of(&world.plan(), 1, &world.record, false, NOW).unwrap();
        assert_eq!(world.record.condition("Ready").unwrap().status, "False");
        assert_eq!(next(&world, 1), None);
        assert_eq!(world.holds("birch", unlabelled).outcome("birch"), "Drifted");
    }
}

#[test]
fn a_missing_copy_is_news_to_an_object_that_is_not_ready_either() {
    let mut world = settled();
    world.record = status_of(&world.down("ash").plan(), 3, &world.record, false, NOW).unwrap();
    world.shows("birch", Shown::Departed(world.copy("birch", &json!({}))));
    assert_eq!(next(&world, 3).unwrap()["clusters"][1]["status"], "Pending");
}

#[test]
fn fields_that_a_crd_prunes_are_not_written_for_their_own_sake() {
    let mut world = settled();
    for condition in &mut world.record.conditions {
        (condition.message, condition.observed_generation) = (None, None);
    }
    for entry in &mut world.record.clusters {
        (entry.health, entry.fingerprint) = (None, None);
    }
    world.record.placement_hash = None;
    assert_eq!(status_of(&world.plan(), 3, &world.record, true, NOW), None);
    assert!(status_of(&world.plan(), 3, &world.record, false, NOW).is_some());
}

#[test]
fn a_long_cause_keeps_both_ends() {
    let short = shorten(&format!("subject {} cause", "é".repeat(5000)));
    assert!(short.starts_with("subject é") && short.ends_with("é cause"));
    assert!(short.contains(" ... ") && short.chars().count() <= limits::MESSAGE_CHARS);
}
