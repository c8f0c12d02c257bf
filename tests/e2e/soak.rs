//! Random edits under random faults, checked against a model once the faults stop.
//!
//! `SOAK_SEED` and `SOAK_ROUNDS` choose another or a longer run. A seed fixes the steps, though
//! not how they interleave with the hub's work.

mod check;
mod faults;
mod model;

use fastrand::Rng;

use self::check::Checker;
use self::faults::Faults;
use self::model::Model;
use crate::copies::assert_goes_quiet;
use crate::harness::*;

const STEPS_IN_A_ROUND: usize = 24;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn nothing_is_lost_under_faults() {
    let t = exclusive_with_pods();
    let mut rng = Rng::with_seed(setting("SOAK_SEED", 1));
    let mut faults = Faults::new(&t);
    let mut model = Model::new(&t, &mut rng);
    let mut checker = Checker::default();
    checker.settle(&t, &mut model);
    for round in 0..setting("SOAK_ROUNDS", 2) {
        for _ in 0..STEPS_IN_A_ROUND {
            let step = match rng.u8(..3) {
                0 => faults.inject(&mut rng, &mut model),
                _ => model.edit(&t, &mut rng),
            };
            eprintln!("round {round}: {step}");
            faults.let_the_hub_work(&mut rng);
        }
        faults.heal(&mut model);
        checker.settle(&t, &mut model);
        assert_goes_quiet(&t);
    }
}

#[test]
fn the_checker_notices_what_a_broken_hub_would_leave() {
    let t = exclusive_with_pods();
    let mut model = Model::new(&t, &mut Rng::with_seed(1));
    let mut checker = Checker::default();
    checker.settle(&t, &mut model);
    t.process.kill();
    let anchor = |member: &Kube| member.object("ConfigMap", model::ANCHOR);
    let mut copy = anchor(&t.ash).get();
    anchor(&t.ash).delete();
    copy["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| ["name", "labels"].contains(&&**key));
    t.ash.create(copy);
    anchor(&t.birch).patch("data: {value: wrong}");
    anchor(&t.cedar).delete();
    t.cedar
        .apply("{kind: ConfigMap, metadata: {name: extra, labels: {kubefed.io/managed: 'true'}}}");
    t.hub
        .object("FederatedConfigMap", model::ANCHOR)
        .patch_status("clusters: [{name: ash}]");

    let found = checker.violations(&t, &model).join("\n");
    for expected in [
        "ash: anchor has another UID",
        "birch: anchor is wrong",
        "cedar: anchor is missing",
        "cedar: extra should not be there",
        "the status of anchor lists",
    ] {
        assert!(
            found.contains(expected),
            "{expected:?} is not among:\n{found}"
        );
    }
}
