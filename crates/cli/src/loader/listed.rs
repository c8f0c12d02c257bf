//! Loading only the bindings that a verb is about.

use anyhow::Result;
use fedhub_client::WatchRequest;
use fedhub_core::{Kind, ObjectKey, View, kinds};

use super::{Loader, store};

impl Loader<'_> {
    /// Adds the bindings that `request` lists in `namespace`, or in all. What they are rendered from
    /// is added if the user may read it.
    pub async fn load_listed(
        &mut self,
        view: &mut View,
        kind: &Kind,
        request: WatchRequest,
        namespace: Option<&str>,
    ) -> Result<()> {
        let Some(hub) = self.hub else {
            return Ok(());
        };
        let items = hub.list(request).await?.unwrap_or_default();
        if view
            .federated_type(&kind.resource)
            .is_some_and(|it| it.target.is_secret())
        {
            self.load_sources(view, &items).await?;
        }
        store(view, kind, &items)?;
        let first = view.keys(&kind.resource).find_map(|key| view.object(key));
        let Some(mut inputs) = first.map(|it| it.input_kinds()) else {
            return Ok(());
        };
        inputs.extend([&*kinds::PREFERENCE, &*kinds::REVISION]);
        for input in inputs {
            let _ = self.load_kind(view, input, namespace).await;
        }
        Ok(())
    }

    /// Compiles them, from what they select on the hub.
    pub async fn compile(&mut self, view: &mut View, namespace: Option<&str>) {
        // A Namespace's label may offer the Secrets in it, but a user need have no right to it.
        let _ = match namespace.map(ObjectKey::of_namespace) {
            Some(key) => self.load_one(view, &kinds::NAMESPACE, &key).await,
            None => self.load_kind(view, &kinds::NAMESPACE, None).await,
        };
        self.load_watched(view).await;
        view.compile_without_watches("this command does not read it");
    }
}
