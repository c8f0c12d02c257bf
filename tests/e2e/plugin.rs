//! The binary as a plugin of the real kubectl.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::*;
use crate::scheduling::kit::assert_has;

#[test]
fn kubectl_runs_it_and_completes_its_words() {
    let t = shared();
    let folder = TempDir::new().unwrap();
    let binary = fs::canonicalize(fedhub().get_program()).unwrap();
    for name in ["kubectl-fedhub", "kubectl_complete-fedhub"] {
        symlink(&binary, folder.path().join(name)).unwrap();
    }
    let program = block_on(fedhub_sandbox::kubectl()).unwrap();
    let kubeconfig = t.hub.sandbox.kubeconfig_path();
    let ask = |line: &str| {
        let mut command = Command::new(&program);
        command
            .args(line.split(' '))
            .env_clear()
            .env("PATH", folder.path())
            .env("HOME", folder.path())
            .env("KUBECONFIG", &kubeconfig);
        run(command, "")
    };

    let help = ask("fedhub rollout undo --help").success();
    assert_has(&help, "Usage: kubectl fedhub rollout undo ");

    let on_hub = format!("fedhub --context {} -n {}", t.hub.name(), t.ns);
    let status = ask(&format!("{on_hub} status")).success();
    assert_has(&status, &format!("federatednamespace/{}", t.ns));
    let refusal = ask(&format!("{on_hub} wait nonsense/web")).failure();
    assert_has(&refusal, "`kubectl fedhub enable`");

    assert_has(&ask("__complete fedhub rollout un").success(), "undo\n");
    assert_has(&ask("__complete fedhub wait --ti").success(), "--timeout\n");
}
