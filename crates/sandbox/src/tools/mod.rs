//! Finding the programs: in `KUBEBUILDER_ASSETS`, in the user's cache, or by downloading them.

mod package;

use std::env;
use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};

use self::package::Package;
use crate::error::{Error, Result};

const SERVERS: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    programs: &[
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ],
};
/// For testing members that are older than the hub, by minor version.
const OLDER_SERVERS: [(&str, Package); 2] = [
    (
        "1.25",
        Package {
            file: "kubernetes-server-1.25.3-h449c3f6_0.conda",
            sha256: "3b8410040ff355d871ce90bcbccc6fba8482d097411da99a73d7bfb7e13bf264",
            ..SERVERS
        },
    ),
    (
        "1.30",
        Package {
            file: "kubernetes-server-1.30.3-haa56f51_0.conda",
            sha256: "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
            ..SERVERS
        },
    ),
];
const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &["etcd"],
};
const KUBECTL: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    programs: &["kubectl"],
};
const HELM: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    programs: &["helm"],
};

/// The path of `kubectl`, which is downloaded on first use.
pub async fn kubectl() -> Result<PathBuf> {
    find("kubectl", KUBECTL).await
}

/// The path of `helm`, which is downloaded on first use.
pub async fn helm() -> Result<PathBuf> {
    find("helm", HELM).await
}

/// The programs of a control plane.
#[derive(Clone)]
pub(crate) struct Programs {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    /// The controller manager and the scheduler, which `setup-envtest` does not supply.
    pub controllers: Option<[PathBuf; 2]>,
}

impl Programs {
    pub async fn find() -> Result<Self> {
        let etcd = find("etcd", ETCD).await?;
        Ok(Self::beside(etcd, find("kube-apiserver", SERVERS).await?))
    }

    /// The same with the servers of an older minor version.
    pub async fn older(&self, version: &str) -> Result<Self> {
        let known = OLDER_SERVERS
            .into_iter()
            .find(|(minor, _)| *minor == version);
        let (_, package) = known.ok_or_else(|| Error::UnknownVersion(version.to_owned()))?;
        Ok(Self::beside(
            self.etcd.clone(),
            download("kube-apiserver", package).await?,
        ))
    }

    fn beside(etcd: PathBuf, api_server: PathBuf) -> Self {
        // Only those beside the API server are sure to be of its version.
        let controllers = ["kube-controller-manager", "kube-scheduler"]
            .map(|program| api_server.with_file_name(program));
        Self {
            etcd,
            api_server,
            controllers: Some(controllers).filter(|all| all.iter().all(|path| path.is_file())),
        }
    }
}

/// Fails if this machine has no way to get the servers. It downloads nothing.
pub fn check_platform() -> Result<()> {
    check_servers(assets().as_deref(), OS, ARCH)
}

fn check_servers(assets: Option<&Path>, os: &'static str, arch: &'static str) -> Result<()> {
    for program in ["etcd", "kube-apiserver"] {
        if supplied(assets, program).is_none() {
            check_download(program, os, arch)?;
        }
    }
    Ok(())
}

fn check_download(program: &'static str, os: &'static str, arch: &'static str) -> Result<()> {
    if (os, arch) != ("linux", "x86_64") {
        return Err(Error::UnsupportedPlatform { program, os, arch });
    }
    Ok(())
}

fn assets() -> Option<PathBuf> {
    std::path::absolute(env::var_os("KUBEBUILDER_ASSETS")?).ok()
}

fn supplied(assets: Option<&Path>, program: &str) -> Option<PathBuf> {
    let path = assets?.join(program);
    path.is_file().then_some(path)
}

async fn find(program: &'static str, package: Package) -> Result<PathBuf> {
    if let Some(path) = supplied(assets().as_deref(), program) {
        return Ok(path);
    }
    download(program, package).await
}

async fn download(program: &'static str, package: Package) -> Result<PathBuf> {
    check_download(program, OS, ARCH)?;
    let cache = dirs::cache_dir()
        .ok_or(Error::NoCacheFolder)?
        .join("fedhub");
    let folder = tokio::task::spawn_blocking(move || package.install(&cache, &package.url()));
    Ok(folder.await??.join(program))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_platform_without_downloads_needs_both_servers_supplied() {
        for (os, arch, files, missing) in [
            ("linux", "x86_64", "", None),
            ("linux", "x86_64", "etcd", None),
            ("linux", "aarch64", "", Some("etcd")),
            ("macos", "x86_64", "", Some("etcd")),
            ("macos", "aarch64", "kube-apiserver", Some("etcd")),
            ("macos", "aarch64", "etcd", Some("kube-apiserver")),
            ("macos", "aarch64", "etcd kube-apiserver", None),
        ] {
            let folder = tempfile::tempdir().unwrap();
            for file in files.split_whitespace() {
                fs::write(folder.path().join(file), "").unwrap();
            }
            let assets = (!files.is_empty()).then_some(folder.path());
            let refused = match check_servers(assets, os, arch) {
                Ok(()) => None,
                Err(Error::UnsupportedPlatform { program, .. }) => Some(program),
                Err(other) => panic!("{other}"),
            };
            assert_eq!(refused, missing, "{os}/{arch} with {files:?}");
        }
    }
}
