//! A leader and its standby.

use fastrand::Rng;
use fedhub_sandbox::Signal;

use super::link::Link;
use crate::harness::*;

const SHORT_LEASE: &str =
    "spec: {leaderElect: {leaseDuration: 3s, renewDeadline: 2500ms, retryPeriod: 500ms}}";

/// A hub process, with its own way to the hub's API server.
pub struct Replica {
    pub process: Hub,
    pub link: Link,
    is_killed: bool,
}

impl Replica {
    /// Two, in place of the world's own process.
    pub fn pair(t: &Exclusive, rng: &mut Rng) -> [Self; 2] {
        t.config().patch(SHORT_LEASE);
        t.process.terminate();
        [(); 2].map(|()| {
            let link = Link::to(&t.hub, rng);
            let process = Hub::spawn_as(&t.hub, &link.kubeconfig, &[]);
            Self {
                process,
                link,
                is_killed: false,
            }
        })
    }

    pub fn leads(&self) -> bool {
        self.process.metric("fedhub_leader") == Some(1.0)
    }

    pub fn kill(&mut self) {
        self.assert_alive();
        self.process.kill();
        self.is_killed = true;
    }

    pub fn cure(&mut self) {
        self.link.mend();
        self.process.signal(Signal::Thaw);
        if std::mem::take(&mut self.is_killed) {
            self.process.launch(&[]);
        }
        self.assert_alive();
    }

    fn assert_alive(&self) {
        assert_eq!(self.process.exit_status(), None, "the hub ended by itself");
        assert!(
            !self.process.log().contains("panicked at"),
            "the hub panicked"
        );
    }
}
