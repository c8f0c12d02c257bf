//! Internal to fedhub: real local control planes with simulated nodes.
//!
//! A [`Sandbox`] is one etcd and any number of [`Cluster`]s, all on loopback. Each has a real API
//! server, and on request a real controller manager and scheduler. Only the nodes are simulated:
//! no container ever runs.
//!
//! Nothing here is tied to the tokio runtime that started it, and no process or temporary file
//! outlives this process, however it ends.

#![allow(clippy::disallowed_methods, reason = "real servers keep the real time")]

mod access;
mod audit;
mod cluster;
mod egress;
mod error;
mod etcd;
mod metrics;
mod nodes;
mod port;
mod probe;
mod process;
mod servers;
mod tls;
mod tools;

use self::cluster::Shared;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

pub use self::access::{ADMIN, Access, Login};
pub use self::audit::{AuditLog, AuditMark, AuditedRequest};
pub use self::cluster::{Cluster, ClusterSpec};
use self::error::Attempt;
pub use self::error::{Error, Result};
use self::etcd::Etcd;
pub use self::metrics::{Load, Metrics};
pub use self::nodes::{BROKEN_IMAGE_TAG, BROKEN_VALUE};
pub use self::port::Port;
pub use self::process::{Process, Signal};
use self::process::{Supervisor, lock};
pub use self::servers::Tuning;
use self::tools::Programs;
pub use self::tools::{check_platform, helm, kubectl};

/// A place to start clusters in. It is cleared away once it and all its clusters are dropped.
pub struct Sandbox {
    shared: Arc<Shared>,
    contexts: Mutex<Vec<Arc<Access>>>,
}

impl Sandbox {
    /// Finds or downloads the programs, and starts etcd.
    pub async fn start() -> Result<Self> {
        Self::start_with(Tuning::Latency).await
    }

    /// Like [`Self::start`], with this tuning for all its servers.
    pub async fn start_with(tuning: Tuning) -> Result<Self> {
        tls::install_provider();
        let programs = Programs::find().await?;
        let supervisor = Supervisor::new().trying_to("set up a temporary folder")?;
        let etcd = Etcd::start(&programs.etcd, tuning, &supervisor).await?;
        Ok(Self {
            shared: Arc::new(Shared {
                programs,
                tuning,
                etcd,
                supervisor,
            }),
            contexts: Mutex::default(),
        })
    }

    /// Starts a cluster and returns when it is ready. Several calls may run at once.
    pub async fn add_cluster(&self, spec: ClusterSpec) -> Result<Cluster> {
        check_name(&spec.name)?;
        spec.users.iter().try_for_each(|user| check_name(user))?;
        let port = Port::reserve()?;
        let users = spec.users.iter().map(String::as_str);
        let users = users.chain([ADMIN, nodes::SIMULATOR_USER]);
        let access = Arc::new(Access::new(&spec.name, port.address, users)?);
        self.add_context(&access)?;
        Cluster::launch(Arc::clone(&self.shared), spec, access, port).await
    }

    /// Whether a controller manager and a scheduler were found. If not, clusters get no nodes.
    pub fn can_run_pods(&self) -> bool {
        self.shared.programs.controllers.is_some()
    }

    /// A kubeconfig for [`ADMIN`] with a context named after each cluster. The cluster that was
    /// asked for first is the current one.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    /// The temporary folder, which holds each process's `NAME.log`.
    pub fn folder(&self) -> &Path {
        self.shared.supervisor.folder()
    }

    /// The address of etcd, in which each cluster has its objects under `/NAME`.
    pub fn etcd_url(&self) -> String {
        format!("http://{}", self.shared.etcd.clients.address)
    }

    /// Saves etcd's data, in place of any earlier snapshot.
    pub fn snapshot_etcd(&self) -> Result<()> {
        self.shared.etcd.snapshot(&self.shared.supervisor)
    }

    /// Takes every cluster back to the snapshot, revisions and all. Stop their API servers first.
    pub async fn restore_etcd(&self) -> Result<()> {
        self.shared.etcd.restore(&self.shared.supervisor).await
    }

    /// Starts any program so that it ends with the sandbox, with its output in `NAME.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        self.shared.supervisor.spawn(name, command)
    }

    fn add_context(&self, access: &Arc<Access>) -> Result<()> {
        let mut contexts = lock(&self.contexts);
        if contexts.iter().any(|other| other.name() == access.name()) {
            return Err(Error::DuplicateCluster(access.name().to_owned()));
        }
        contexts.push(Arc::clone(access));
        let all = contexts.iter().map(Arc::as_ref);
        let kubeconfig = access::merged_kubeconfig(all, ADMIN, Login::Token)?;
        // Renamed into place, because programs may be reading it.
        let draft = self.folder().join("kubeconfig.new");
        fs::write(&draft, format!("{kubeconfig:#}\n"))
            .and_then(|()| fs::rename(&draft, self.kubeconfig_path()))
            .trying_to("write the sandbox's kubeconfig")
    }
}

/// Names go into paths, flags and the token file.
fn check_name(name: &str) -> Result<()> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if name.is_empty() || !name.bytes().all(is_allowed) {
        return Err(Error::InvalidName(name.to_owned()));
    }
    Ok(())
}
