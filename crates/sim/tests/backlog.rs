//! What statuses say while a member works through a backlog.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

use std::time::Duration;

use fedhub_sim::links::{Condition, Trouble};
use fedhub_sim::manifests::{SHOP, coloured};
use fedhub_sim::server::Key;
use fedhub_sim::world::World;
use fedhub_sim::{Scenario, edits, faults};

/// One with quick plans and a near hub, so that the member sets the pace.
const SEED: u64 = 6;

/// What the main copy of `key` may be.
fn copies(key: &Key) -> impl Iterator<Item = Key> {
    let kinds: &[&str] = match key.is("FederatedConfigMap") {
        true => &["ConfigMap"],
        false => &["Deployment", "StatefulSet"],
    };
    kinds.iter().map(|kind| Key::new(kind, SHOP, &key.name))
}

fn delete_copies(world: &mut World, keys: &[Key]) {
    for copy in keys.iter().flat_map(copies) {
        world.delete("cedar", &copy);
    }
}

/// How many of `keys` have no copy in cedar, and how many of those say that they are ready.
fn missing(it: &Scenario, keys: &[Key]) -> (usize, usize) {
    let world = it.world.lock();
    let missing = Vec::from_iter(
        keys.iter()
            .filter(|key| copies(key).all(|copy| world.clusters["cedar"].get(&copy).is_none())),
    );
    let ready = missing.iter().filter(|key| {
        let conditions = &world.hub().get(key).unwrap()["status"]["conditions"];
        let mut conditions = conditions.as_array().unwrap().iter();
        conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
    });
    (missing.len(), ready.count())
}

/// Makes cedar slow, lets `change` leave it without its copies, and checks the statuses meanwhile.
fn check(kind: &str, objects: usize, colour: &str, change: impl Fn(&mut World, &[Key])) {
    let script = async |it: &mut Scenario| {
        edits::relabel(&mut it.world.lock(), "ash", "red");
        edits::relabel(&mut it.world.lock(), "cedar", colour);
        let keys = Vec::from_iter((0..objects).map(|_| {
            let world = &mut it.world.lock();
            (it.authors).add(world, kind, SHOP, coloured("red"))
        }));
        it.settle().await?;

        let slow = Trouble {
            process: None,
            cluster: Some("cedar"),
            condition: Condition::Slow(900),
            until: tokio::time::Instant::now() + Duration::from_secs(90),
        };
        faults::add(&mut it.world.lock(), slow);
        change(&mut it.world.lock(), &keys);
        assert_eq!(missing(it, &keys), (objects, objects));
        let has_hub = !it.world.lock().links.processes.is_empty();
        if has_hub {
            it.wait(Duration::from_secs(5)).await?;
        } else {
            // A restart takes a random time, so the clock starts at the new leader's first copy.
            while missing(it, &keys).0 == objects {
                it.wait(Duration::from_millis(100)).await?;
            }
            it.wait(Duration::from_secs(3)).await?;
        }
        let (missing, ready) = missing(it, &keys);
        assert!(
            missing > 0,
            "the backlog of {kind}s is over too soon to tell"
        );
        assert_eq!(ready, 0, "of {missing} {kind}s with no copy");
        it.recover().await
    };
    assert_eq!(fedhub_sim::run(SEED, false, script).outcome, Ok(()));
}

#[test]
fn ready_does_not_stand_while_a_newly_selected_member_is_filled() {
    check("FederatedConfigMap", 120, "blue", |world, _| {
        edits::relabel(world, "cedar", "red")
    });
}

#[test]
fn ready_does_not_stand_while_deleted_copies_are_put_back() {
    check("FederatedConfigMap", 120, "red", delete_copies);
}

#[test]
fn ready_does_not_stand_over_copies_that_were_deleted_while_no_hub_ran() {
    for kind in ["FederatedApplication", "Deployable"] {
        check(kind, 60, "red", |world, keys| {
            for process in Vec::from_iter(world.links.processes.keys().copied()) {
                world.links.kill(process);
            }
            delete_copies(world, keys);
        });
    }
}
