use std::sync::Arc;

use fedhub_fleet::Monitor;
use tokio::sync::watch;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    /// Another process leads, or none does.
    Standby,
    /// This one leads until then, unless it renews its lease.
    Until(Instant),
    /// There is no election.
    Unlimited,
}

#[derive(Clone, Copy)]
struct Standing {
    term: Term,
    /// KubeFed is running, or the hub is stopping.
    yielding: bool,
}

/// This process's right to write. Each write checks it against the monotonic clock as it leaves,
/// so a leader that was frozen or cut off sends nothing new, even before it has noticed.
#[derive(Clone)]
pub(crate) struct Mandate(Arc<watch::Sender<Standing>>);

impl Mandate {
    pub fn new(term: Term) -> Self {
        let yielding = true;
        Self(Arc::new(watch::Sender::new(Standing { term, yielding })))
    }

    pub fn holds(&self) -> bool {
        let Standing { term, yielding } = *self.0.borrow();
        !yielding
            && match term {
                Term::Standby => false,
                Term::Until(deadline) => Instant::now() < deadline,
                Term::Unlimited => true,
            }
    }

    pub fn set_term(&self, term: Term) {
        (self.0).send_if_modified(|now| std::mem::replace(&mut now.term, term) != term);
    }

    pub fn set_yielding(&self, yielding: bool) {
        (self.0).send_if_modified(|now| std::mem::replace(&mut now.yielding, yielding) != yielding);
    }

    /// An item for each change, renewals included.
    pub fn changes(&self) -> impl futures::Stream<Item = ()> + use<> {
        futures::stream::unfold(self.0.subscribe(), async |mut standing| {
            standing.changed().await.ok().map(|()| ((), standing))
        })
    }
}

impl Monitor for Mandate {
    fn may_write(&self) -> bool {
        self.holds()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_term_lapses_with_nobody_there_to_end_it() {
        let mandate = Mandate::new(Term::Until(Instant::now() + Duration::from_secs(3600)));
        assert!(!mandate.holds(), "until KubeFed is known not to run");
        mandate.set_yielding(false);
        assert!(mandate.holds());
        mandate.set_term(Term::Until(Instant::now()));
        assert!(!mandate.may_write());
    }
}
