//! What goes wrong, and for how long.

use std::collections::BTreeMap;

use fastrand::Rng;
use fedhub_sandbox::Signal;

use super::dwell;
use super::link::{Flaw, Link};
use super::model::Model;
use super::replica::Replica;
use super::restore::restore;
use crate::harness::*;

#[derive(Clone, Copy, Debug)]
enum Card {
    Leader(Trouble),
    Member(Trouble),
    KillHubServer,
    FreezeHubServer,
    Rotate,
    Restore,
}

/// A fault that lasts for some steps.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Killed,
    Frozen,
    Link(Flaw),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    /// One replica at most, so that the other can take over.
    Leader,
    Member(usize),
}

pub struct Faults<'a> {
    t: &'a Exclusive,
    replicas: [Replica; 2],
    /// The last of each is in use. Earlier ones stay, for a hub that has yet to see the change.
    links: [Vec<Link>; 3],
    /// Faults are dealt and not rolled, so that each comes once before any comes twice.
    deck: Vec<Card>,
    /// With the steps that each has left.
    troubles: BTreeMap<Victim, (Trouble, u8)>,
}

fn shuffled_deck(rng: &mut Rng) -> Vec<Card> {
    let mut deck = vec![
        Card::KillHubServer,
        Card::FreezeHubServer,
        Card::Rotate,
        Card::Restore,
    ];
    for trouble in Flaw::ALL
        .map(Trouble::Link)
        .into_iter()
        .chain([Trouble::Killed, Trouble::Frozen])
    {
        deck.extend([Card::Leader(trouble), Card::Member(trouble)]);
    }
    rng.shuffle(&mut deck);
    deck
}

impl<'a> Faults<'a> {
    pub fn new(t: &'a Exclusive, rng: &mut Rng) -> Self {
        let mut faults = Self {
            t,
            replicas: Replica::pair(t, rng),
            links: Default::default(),
            deck: Vec::new(),
            troubles: BTreeMap::new(),
        };
        (0..3).for_each(|index| faults.rotate(index, rng));
        faults
    }

    /// Starts one fault, and says which.
    pub fn inject(&mut self, rng: &mut Rng, model: &mut Model) -> String {
        if self.deck.is_empty() {
            self.deck = shuffled_deck(rng);
        }
        let (t, index, steps) = (self.t, rng.usize(..3), rng.u8(3..12));
        let member = t.members()[index];
        // Who leads is not up to the seed, so it must not change what is drawn next.
        let mut rng = rng.fork();
        match self.deck.pop().unwrap() {
            Card::Leader(mut trouble) => {
                model.round.has_lost_leader = true;
                self.cure(Victim::Leader);
                let position = self.replicas.iter().position(Replica::leads).unwrap_or(0);
                let leader = &mut self.replicas[position];
                match &mut trouble {
                    Trouble::Killed => leader.kill(),
                    Trouble::Frozen => leader.process.signal(Signal::Freeze),
                    Trouble::Link(flaw) => *flaw = leader.link.spoil(*flaw, &mut rng),
                }
                self.troubles.insert(Victim::Leader, (trouble, steps));
                format!("the leader: {trouble:?} for {steps} steps")
            }
            Card::Member(mut trouble) => {
                self.cure(Victim::Member(index));
                match &mut trouble {
                    Trouble::Killed => member.stop(),
                    Trouble::Frozen => member.freeze(),
                    Trouble::Link(flaw) => *flaw = self.link(index).spoil(*flaw, &mut rng),
                }
                self.troubles
                    .insert(Victim::Member(index), (trouble, steps));
                format!("{}: {trouble:?} for {steps} steps", member.name())
            }
            Card::KillHubServer => {
                t.hub.stop();
                t.hub.resume();
                "the hub's API server: Killed".to_owned()
            }
            Card::FreezeHubServer => {
                t.hub.freeze();
                // Sometimes for longer than the lease.
                dwell(1000..5000, &mut rng);
                t.hub.resume();
                "the hub's API server: Frozen".to_owned()
            }
            Card::Rotate => {
                self.rotate(index, &mut rng);
                format!("{}: new credentials", member.name())
            }
            Card::Restore => {
                self.cure(Victim::Leader);
                model.evacuate(t);
                dwell(0..1000, &mut rng);
                let is_whole = rng.bool();
                restore(t, &mut self.replicas, is_whole, rng);
                model.round.has_restore = true;
                format!(
                    "the hub: restored in {}",
                    if is_whole { "full" } else { "part" }
                )
            }
        }
    }

    /// Ends the faults whose time is up. Now and then it waits for a round trip through the sound
    /// members, which neither the others nor a lost leader may prevent.
    pub fn end_step(&mut self, rng: &mut Rng, model: &Model) {
        let (waits, mut rng) = (rng.u8(..3) == 0, rng.fork());
        let mut sound = self.members_without(|_| true);
        sound.retain(|member| member.name() != "cedar" || model.is_cedar_joined);
        let may_limp = match self.troubles.get(&Victim::Leader) {
            Some((Trouble::Link(flaw), _)) => {
                !matches!(flaw, Flaw::Line(Line::Cut | Line::Stalled))
            }
            _ => false,
        };
        match waits {
            // A leader whose link only limps may keep its lease and get little done.
            true if may_limp || sound.is_empty() => dwell(500..2500, &mut rng),
            true => self.t.barrier_on(&sound),
            false => dwell(0..100, &mut rng),
        }
        for (victim, (trouble, steps)) in self.troubles.clone() {
            match steps {
                1 => self.cure(victim),
                _ => drop(self.troubles.insert(victim, (trouble, steps - 1))),
            }
        }
    }

    /// The members whose own users can work in them.
    pub fn running(&self) -> Vec<&'a Kube> {
        self.members_without(|trouble| !matches!(trouble, Trouble::Link(_)))
    }

    pub fn heal(&mut self) {
        self.cure(Victim::Leader);
        (0..3).for_each(|index| self.cure(Victim::Member(index)));
    }

    fn members_without(&self, counts: impl Fn(Trouble) -> bool) -> Vec<&'a Kube> {
        let is_free = |index: &usize| {
            let trouble = self.troubles.get(&Victim::Member(*index));
            !trouble.is_some_and(|(trouble, _)| counts(*trouble))
        };
        (0..3)
            .filter(is_free)
            .map(|index| self.t.members()[index])
            .collect()
    }

    fn cure(&mut self, victim: Victim) {
        self.troubles.remove(&victim);
        match victim {
            Victim::Leader => self.replicas.iter_mut().for_each(Replica::cure),
            Victim::Member(index) => {
                self.link(index).mend();
                self.t.members()[index].resume();
            }
        }
    }

    fn link(&self, index: usize) -> &Link {
        self.links[index].last().unwrap()
    }

    /// The old way in stops working before the new one is known.
    fn rotate(&mut self, index: usize, rng: &mut Rng) {
        let member = self.t.members()[index];
        if let Some(old) = self.links[index].last() {
            old.mend();
            old.revoke();
        }
        let link = Link::to(member, rng);
        let data = json!({"stringData": {"kubeconfig": link.kubeconfig.to_string()}});
        self.t
            .hub
            .system()
            .object("Secret", member.name())
            .patch(data);
        self.links[index].push(link);
    }
}
