//! Upgrading only the CRDs that a cluster has, for taking over another installation.

use kube::{Api, Client, ResourceExt};

use super::{Crd, Install, Installed, install_crds, post_params, upgrade};
use crate::Error;

/// Our form of each CRD that is installed in another.
pub(crate) struct OutdatedCrd {
    pub live: Crd,
    ours: Crd,
}

impl Install {
    /// The CRDs that installing would upgrade. `skipped` is told of those that it would leave.
    pub(crate) async fn outdated_crds(
        &self,
        client: &Client,
        mut skipped: impl FnMut(Installed),
    ) -> Result<Vec<OutdatedCrd>, Error> {
        let known = Self::crds();
        let custom = self.custom_crds(client, &known, &mut skipped).await?;
        let mut outdated = Vec::new();
        for ours in known.into_iter().chain(custom) {
            let name = ours.name_any();
            let live = Api::<Crd>::all(client.clone()).get_opt(&name).await;
            let live = live.map_err(Error::during(format!("read the CRD {name}")))?;
            let live = live.filter(|live| live.metadata.deletion_timestamp.is_none());
            if let Some(live) = live.filter(|live| upgrade::merge(live, &ours) != *live) {
                outdated.push(OutdatedCrd { live, ours });
            }
        }
        Ok(outdated)
    }
}

impl OutdatedCrd {
    /// Fails if the server would refuse the upgrade.
    pub async fn rehearse(&self, client: &Client) -> Result<(), Error> {
        let (api, name) = (Api::<Crd>::all(client.clone()), self.live.name_any());
        let mut params = post_params();
        params.dry_run = true;
        let tried = crate::hub::retry_conflicts(|| async {
            let upgraded = upgrade::merge(&api.get(&name).await?, &self.ours);
            api.replace(&name, &params, &upgraded).await
        });
        (tried.await.map(drop)).map_err(Error::during(format!("upgrade the CRD {name}")))
    }

    /// Upgrades it, and returns once it is served.
    pub async fn upgrade(&self, client: &Client) -> Result<(), Error> {
        install_crds(client, std::slice::from_ref(&self.ours), &mut drop).await
    }
}
