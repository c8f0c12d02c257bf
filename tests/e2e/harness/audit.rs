//! What the hub asked of a cluster, by the API server's own count.

use std::time::{Duration, Instant};

use fedhub_sandbox::{AuditLog, AuditMark, AuditedRequest};

use super::test::BARRIER_NAMESPACE;
use super::{HUB_USER, Kube, or_explain};

/// An answer is logged just after it is sent, and never if the server is killed first.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// The requests that reach one cluster from the moment [`Kube::audit`] was called.
pub struct Audit {
    log: AuditLog,
    mark: AuditMark,
    ns: String,
}

impl Kube {
    /// Starts counting.
    pub fn audit(&self) -> Audit {
        let log = self.server.audit_log().unwrap();
        Audit {
            mark: or_explain(log.mark()),
            log,
            ns: self.ns.clone(),
        }
    }
}

impl Audit {
    /// Every request by anyone, anywhere in the cluster.
    pub fn requests(&self) -> Vec<AuditedRequest> {
        let deadline = Instant::now() + ANSWER_LIMIT;
        let is_open = |request: &AuditedRequest| request.is_write() && request.code.is_none();
        loop {
            let requests = or_explain(self.log.since(self.mark));
            if !requests.iter().any(is_open) || Instant::now() > deadline {
                return requests;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The hub's writes in the whole cluster, but for barriers, leases and the results of probes.
    /// Only an exclusive test can rely on these.
    pub fn all_writes(&self) -> Vec<AuditedRequest> {
        let mut requests = self.requests();
        requests.retain(|request| {
            let is_routine = request.namespace == BARRIER_NAMESPACE
                || request.resource == "leases"
                || (request.resource == "kubefedclusters" && request.subresource == "status");
            request.user == HUB_USER && request.is_write() && !is_routine
        });
        requests
    }

    /// The hub's writes, refused ones too, in this namespace and to cluster-scoped objects whose
    /// names begin with it.
    pub fn writes(&self) -> Vec<AuditedRequest> {
        let mut writes = self.all_writes();
        writes.retain(|write| match write.namespace.as_str() {
            "" => write.name.starts_with(&self.ns),
            namespace => namespace == self.ns,
        });
        writes
    }

    /// Those of [`Self::writes`] that went to one object. `resource` is like `configmaps`.
    pub fn writes_to(&self, resource: &str, name: &str) -> Vec<AuditedRequest> {
        let mut writes = self.writes();
        writes.retain(|write| write.resource == resource && write.name == name);
        writes
    }

    /// Those of [`Self::writes`] that asked for a deletion.
    pub fn deletions(&self) -> Vec<AuditedRequest> {
        let mut writes = self.writes();
        writes.retain(|write| write.verb.starts_with("delete"));
        writes
    }

    /// Fails if there are any [`Self::writes`].
    #[track_caller]
    pub fn assert_quiet(&self) {
        let writes = self.writes();
        assert!(writes.is_empty(), "the hub wrote: {writes:#?}");
    }
}
