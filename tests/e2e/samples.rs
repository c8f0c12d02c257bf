//! `config/samples`: every file works on the demo. The tutorial's test calls these, so that the
//! samples settle while the tutorial waits for its canary.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};

use crate::demo::Terminal;
use crate::harness::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/samples");
/// The groups whose objects have copies, and so become Ready.
const GROUPS: [&str; 3] = [".types.kubefed.io/", ".fedhub.io/", ".core.hybridapp.io/"];

const ACTIVE: &str = "jsonpath={.status.phase}=Active";
const COMPLETED: &str = "jsonpath={.status.phase}=Completed";
/// The files that end in another state than Ready, as `kubectl wait --for` takes it.
const OTHER_ENDS: [(&str, &str); 3] = [
    ("busy/adoption.yaml", ACTIVE),
    ("busy/failure.yaml", "condition=Stalled"),
    ("operations/clusteradoption.yaml", ACTIVE),
];
/// These take other samples' Pods away, so they are applied last.
const DISRUPTIVE: [&str; 2] = [
    "operations/evacuationplan.yaml",
    "operations/nodereload.yaml",
];
/// The splits that the files' comments promise, by the name of the preference.
const SPLITS: [(&str, &str); 3] = [
    ("overflow", "ash=3 birch=1 cedar=1"),
    ("search", "ash=6 birch=4 cedar=2"),
    ("split", "ash=3 birch=2 cedar=1"),
];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files
}

/// Every file that is not disruptive, by its path within the folder.
fn ordinary_files() -> Vec<String> {
    let mut names = Vec::new();
    for path in files_under(Path::new(FOLDER)) {
        names.push(path.strip_prefix(FOLDER).unwrap().display().to_string());
    }
    names.retain(|name| !DISRUPTIVE.contains(&name.as_str()));
    names.sort();
    names
}

#[track_caller]
fn succeed(terminal: &Terminal, script: &str) -> String {
    terminal.run(FOLDER, script).success()
}

#[track_caller]
fn wait_for_end(terminal: &Terminal, file: &str, end: &str) {
    let script = format!("kubectl wait -f {file} '--for={end}' --timeout=50s");
    succeed(terminal, &script);
}

/// Applies the files that disturb nothing else.
pub fn apply(terminal: &Terminal) {
    succeed(terminal, "fedhub validate --strict -R -f .");
    let files = ordinary_files().join(" -f ");
    succeed(terminal, &format!("kubectl apply -f {files}"));
}

/// Waits for what [`apply`] applied, and then runs the disruptive files.
pub fn finish(terminal: &Terminal) {
    for file in ordinary_files() {
        if let Some((_, end)) = OTHER_ENDS.into_iter().find(|(name, _)| *name == file) {
            wait_for_end(terminal, &file, end);
            continue;
        }
        let listed = succeed(terminal, &format!("kubectl get -f {file} -o name"));
        let has_copies = |name: &&str| GROUPS.iter().any(|group| name.contains(group));
        let objects = Vec::from_iter(listed.lines().filter(has_copies)).join(" ");
        assert!(!objects.is_empty(), "list {file} in OTHER_ENDS");
        let script = format!("fedhub wait -n shop --timeout 50s {objects}");
        succeed(terminal, &script);
    }
    for (name, split) in SPLITS {
        let script = format!("kubectl get rsp {name} -n shop");
        eventually(
            split,
            || succeed(terminal, &script),
            |it| it.contains(split),
        );
    }

    let files = DISRUPTIVE.join(" -f ");
    succeed(terminal, &format!("kubectl apply -f {files}"));
    for file in DISRUPTIVE {
        wait_for_end(terminal, file, COMPLETED);
    }
}
