//! Keeping the controllers beside the hub informed.

use std::sync::Arc;

use fedhub_api::keys::CONFIG_NAME;
use fedhub_view::kinds;
use tokio::sync::watch;

use super::Engine;
use crate::{MemberOutlook, Outlook};

pub(crate) struct Publisher {
    sender: watch::Sender<Option<Arc<Outlook>>>,
    pub(super) is_stale: bool,
}

impl Publisher {
    pub fn new(sender: watch::Sender<Option<Arc<Outlook>>>) -> Self {
        Self {
            sender,
            is_stale: true,
        }
    }
}

impl Engine {
    pub(super) fn publish_outlook(&mut self) {
        let acts =
            self.leadership.acting && self.sees_configuration() && self.view.settings().is_some();
        let was_acting = self.outlook.sender.borrow().is_some();
        if (std::mem::take(&mut self.outlook.is_stale) && acts) || acts != was_acting {
            let outlook = acts.then(|| Arc::new(self.current_outlook()));
            self.outlook.sender.send_replace(outlook);
        }
    }

    fn current_outlook(&self) -> Outlook {
        let is_paused =
            |kind, name| (self.view.record(kind, name)).is_some_and(|found| found.meta.is_paused());
        let members = self.view.fleet.iter().map(|(name, cluster)| {
            let member = MemberOutlook {
                cluster: cluster.clone(),
                client: (self.ledger.books.get(name)).and_then(|book| book.client().cloned()),
                paused: cluster.paused || is_paused(&kinds::CONFIG, CONFIG_NAME),
            };
            (name.clone(), member)
        });
        let types = self.view.types().filter(|found| found.idle.is_none());
        Outlook {
            hub: self.hub.clone(),
            system_namespace: self.view.system_namespace.clone(),
            is_namespaced: (self.view.settings()).is_some_and(|found| found.is_namespaced()),
            types: types.cloned().collect(),
            members: members.collect(),
        }
    }
}
