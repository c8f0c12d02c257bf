//! One run: rounds of edits and faults, each followed by convergence and silence.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::{sleep, sleep_until};

use crate::edits::{Authors, EDITS, Edit, SOURCES, WORKLOADS};
use crate::faults::{self, FAULTS, Fault};
use crate::links::LONGEST_DELAY;
use crate::model::settled;
use crate::process::{self, Flags};
use crate::server::Objects;
use crate::world::Shared;
use crate::{HUB, load, manifests, operator};

const ROUNDS: usize = 2;
/// For a clock that has gone back, the slowest retry, a failover and an evacuation's timeout in a row.
const TIME_TO_CONVERGE: Duration = Duration::from_secs(600);
const LOOK_INTERVAL: Duration = Duration::from_secs(3);

/// The first violation ends a run.
pub type Outcome = Result<(), String>;

/// A running hub with three members, and the people who use it.
pub struct Scenario {
    pub world: Shared,
    pub authors: Authors,
    /// The hub's objects each time that the fleet has settled.
    pub backups: Vec<Objects>,
}

/// Some of `all`, and at least one. A run with few kinds of edit tries their combinations in depth.
fn some_of<T: Copy>(rng: &mut Rng, all: &[T]) -> Vec<T> {
    let mut chosen = all.to_vec();
    rng.shuffle(&mut chosen);
    chosen.truncate(rng.usize(1..=all.len()));
    chosen
}

impl Scenario {
    pub(crate) fn start(world: Shared) -> Self {
        let mut locked = world.lock();
        let rng = &mut locked.rng;
        let mut authors = Authors::new(some_of(rng, &SOURCES));
        let flags = Flags {
            removal_limit: rng.choice([2, 50]).unwrap(),
            plan_time: Duration::from_millis(rng.choice([1, 1, 10, 60]).unwrap()),
            large_fleet: [1, 100][rng.clone().usize(0..2)],
            most_new_requests: [2, 500, 500][rng.clone().usize(0..3)],
        };
        for _ in 0..rng.u8(1..=2) {
            tokio::spawn(process::supervise(world.clone(), flags));
        }
        tokio::spawn(crate::world::run_controllers(world.clone()));
        locked.tell(format!("{flags:?}"));
        authors.install(&mut locked);
        drop(locked);
        Self {
            world,
            authors,
            backups: Vec::new(),
        }
    }

    /// Random edits under random faults.
    pub async fn explore(&mut self) -> Outcome {
        let mut rng = self.world.lock().rng.fork();
        let (edits, faults) = (some_of(&mut rng, &EDITS), some_of(&mut rng, &FAULTS));
        for name in WORKLOADS.into_iter().filter(|_| rng.u8(..3) == 0) {
            self.authors.add_workload(&mut self.world.lock(), name);
        }
        for _ in 0..rng.u8(2..6) {
            self.authors.add_source(&mut self.world.lock());
        }
        self.settle().await?;

        for _ in 0..ROUNDS {
            for _ in 0..rng.u8(4..16) {
                match rng.u8(..3) {
                    0 => self.inject(*rng.choice(&faults).unwrap()).await,
                    _ => self.edit(*rng.choice(&edits).unwrap()).await,
                }
                let most = rng.choice([0, 50, 1000, 12_000]).unwrap();
                self.wait(Duration::from_millis(rng.u64(..=most))).await?;
            }
            self.recover().await?;
        }
        Ok(())
    }

    pub async fn edit(&mut self, edit: Edit) {
        self.world.lock().tell(format!("EDIT {edit:?}"));
        if edit == Edit::CreateAndDelete {
            let key = self.authors.add_source(&mut self.world.lock());
            let pause = self.world.lock().up_to(150);
            sleep(pause).await;
            self.world.lock().delete(HUB, &key);
        }
        self.authors.edit(&mut self.world.lock(), edit);
    }

    pub async fn inject(&mut self, fault: Fault) {
        self.world.lock().tell(format!("FAULT {fault:?}"));
        self.world.lock().model.note_fault();
        let backup = self.world.lock().rng.choice(&self.backups).unwrap();
        faults::inject(&self.world, fault, backup).await;
    }

    /// Lets time pass.
    pub async fn wait(&self, time: Duration) -> Outcome {
        sleep(time).await;
        self.world
            .lock()
            .model
            .violations
            .first()
            .cloned()
            .map_or(Ok(()), Err)
    }

    /// Waits for the faults to end and for what they have delayed, and then settles.
    pub async fn recover(&mut self) -> Outcome {
        let sound_at = self.world.lock().links.sound_at();
        sleep_until(sound_at).await;
        self.world.lock().links.crash_after = None;
        self.wait(LONGEST_DELAY).await?;
        self.settle().await
    }

    /// Repairs what users have broken, and checks that the fleet converges and that the hub falls silent.
    pub async fn settle(&mut self) -> Outcome {
        self.world
            .lock()
            .tell("the operator repairs what is broken");
        let mut waited = Duration::ZERO;
        loop {
            operator::repair(&mut self.world.lock(), &mut self.authors);
            self.world.lock().model.round.writes.clear();
            self.wait(LOOK_INTERVAL).await?;
            waited += LOOK_INTERVAL;

            let mut world = self.world.lock();
            if world.model.round.may_leave_strays {
                operator::delete_strays(&mut world);
            }
            let mut differences = settled::differences(&world.clusters);
            differences.extend(load::unmet(&world));
            differences.extend(
                world
                    .model
                    .round
                    .writes
                    .first()
                    .map(|it| format!("the hub goes on writing: {it}")),
            );
            if differences.is_empty() {
                break;
            }
            if waited > TIME_TO_CONVERGE {
                return Err(format!("convergence: {}", differences.join("; ")));
            }
        }
        self.check_silence().await?;

        let world = &mut *self.world.lock();
        world.tell("the fleet has settled");
        world.model.begin_round(&world.clusters);
        self.backups.push(world.hub().objects.clone());
        Ok(())
    }

    /// Even a hub that plans every object again has nothing to write.
    async fn check_silence(&self) -> Outcome {
        // The last status may have been put off, or be waiting for a new leader.
        self.wait(LONGEST_DELAY).await?;
        let label = self.world.lock().rng.u32(..).to_string();
        self.world.lock().model.round.writes.clear();
        let patch = serde_json::json!({"metadata": {"labels": {"unused": label}}});
        self.world
            .lock()
            .patch(HUB, &manifests::config_key(), patch);
        self.wait(2 * LOOK_INTERVAL).await?;

        let world = self.world.lock();
        if let Some(write) = world.model.round.writes.first() {
            return Err(format!("silence: {write}"));
        }
        match settled::differences(&world.clusters).first() {
            Some(difference) => Err(format!("stability: {difference}")),
            None => Ok(()),
        }
    }
}
