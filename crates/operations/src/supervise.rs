//! A task for each object that needs one.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::Sight;
use crate::api::Object;
use crate::mirror::{self, Mirror, Objects};

pub(crate) type Task = AbortOnDropHandle<()>;

pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    AbortOnDropHandle::new(tokio::spawn(work))
}

/// Runs `work` on each object for as long as it has the same `errand`, and never returns.
pub(crate) async fn supervise<K: Object, E: PartialEq, F>(
    sight: &Sight,
    errand: impl Fn(&K) -> Option<E>,
    work: impl Fn(Arc<K>, Mirror<K>) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let outlook = sight.borrow().clone();
    let namespace = outlook.is_namespaced.then_some(&*outlook.system_namespace);
    let (objects, mut mirror) = watch::channel(Objects::<K>::new());
    let assign = async {
        let mut tasks: BTreeMap<String, (E, Task)> = BTreeMap::new();
        while mirror.changed().await.is_ok() {
            let all = mirror.borrow_and_update().clone();
            let mut earlier = std::mem::take(&mut tasks);
            for (uid, object) in all {
                let Some(errand) = errand(&object) else {
                    continue;
                };
                let kept = earlier.remove(&uid).filter(|(was, _)| *was == errand);
                let task = kept.unwrap_or_else(|| (errand, spawn(work(object, mirror.clone()))));
                tasks.insert(uid, task);
            }
        }
    };
    tokio::join!(mirror::fill(&outlook.hub, namespace, &objects), assign);
}
