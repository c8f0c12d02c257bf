use std::io;
use std::path::PathBuf;

/// The result of a step in the sandbox.
pub type Result<T> = std::result::Result<T, Error>;

/// What kept the sandbox from working.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("the sandbox has no download of Kubernetes {0:?}; choose 1.25 or 1.30")]
    UnknownVersion(String),
    #[error(
        "{program} can be downloaded only for linux/x86_64, and this is {os}/{arch}; if you have \
         it, set KUBEBUILDER_ASSETS to its folder"
    )]
    UnsupportedPlatform {
        program: &'static str,
        os: &'static str,
        arch: &'static str,
    },
    #[error("there is no cache folder to download into; set HOME or KUBEBUILDER_ASSETS")]
    NoCacheFolder,
    #[error(
        "cannot download {url}; check the network and try again, or name a folder that holds the \
         programs in KUBEBUILDER_ASSETS"
    )]
    Download { url: String, source: io::Error },
    #[error(
        "the download of {package} has the checksum {found} instead of {expected}, so it was not \
         installed; check for a proxy that alters downloads, and try again"
    )]
    Checksum {
        package: &'static str,
        expected: &'static str,
        found: String,
    },
    #[error("{server} {problem}; its log ends with:\n{log_tail}")]
    Start {
        server: String,
        problem: String,
        log_tail: String,
    },
    #[error("{0:?} cannot name a cluster or user; use lower-case letters, digits and hyphens")]
    InvalidName(String),
    #[error("the sandbox already has a cluster named {0:?}; choose another name")]
    DuplicateCluster(String),
    #[error("the cluster has no user {0:?}; add it to the cluster's spec")]
    UnknownUser(String),
    #[error("{} is not an audit log", path.display())]
    AuditLog {
        path: PathBuf,
        source: serde_json::Error,
    },
    #[error("cannot {action}")]
    Io { action: String, source: io::Error },
    #[error("cannot make a certificate")]
    Certificate(#[from] rcgen::Error),
    #[error("a request to a sandbox cluster failed")]
    Kube(#[from] kube::Error),
    #[error("a background task of the sandbox ended early")]
    Task(#[from] tokio::task::JoinError),
}

/// Names the step that an I/O error interrupted.
pub(crate) trait Attempt<T> {
    fn trying_to(self, action: impl Into<String>) -> Result<T>;
}

impl<T> Attempt<T> for io::Result<T> {
    fn trying_to(self, action: impl Into<String>) -> Result<T> {
        self.map_err(|source| Error::Io {
            action: action.into(),
            source,
        })
    }
}
