//! Files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use walkdir::WalkDir;

use crate::{Manifests, Problem, limits};

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

impl Manifests {
    /// Reads what kubectl's `-f` flags would: files, `-` for standard input, and the `.json`,
    /// `.yaml` and `.yml` files of folders, in order of name. `recursive` is kubectl's `-R`.
    pub fn read(paths: &[impl AsRef<Path>], recursive: bool) -> Self {
        let mut manifests = Self::default();
        for path in paths.iter().map(AsRef::as_ref) {
            if path == "-" {
                manifests.add_stream("<stdin>".into(), Ok(io::stdin()));
            } else if path.is_dir() {
                manifests.add_folder(path, recursive);
            } else {
                manifests.add_stream(name(path), File::open(path));
            }
        }
        manifests
    }

    fn add_folder(&mut self, folder: &Path, recursive: bool) {
        let depth = if recursive { usize::MAX } else { 1 };
        let mut is_empty = true;
        for entry in WalkDir::new(folder).max_depth(depth).sort_by_file_name() {
            match entry {
                Ok(entry) if !is_manifest(entry.path()) => continue,
                Ok(entry) => self.add_stream(name(entry.path()), File::open(entry.path())),
                Err(error) => {
                    let path = name(error.path().unwrap_or(folder));
                    self.problems.push(unreadable(path, &error.into()));
                }
            }
            is_empty = false;
        }
        if is_empty {
            let message = "the folder has no .json, .yaml or .yml file; -R reads its subfolders";
            self.problems.push(Problem::of_file(name(folder), message));
        }
    }

    fn add_stream(&mut self, name: Arc<str>, stream: io::Result<impl Read>) {
        let mut content = Vec::new();
        let enough = limits::FILE_BYTES as u64 + 1;
        match stream.and_then(|stream| stream.take(enough).read_to_end(&mut content)) {
            Ok(_) => self.add(name, &content),
            Err(error) => self.problems.push(unreadable(name, &error)),
        }
    }
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| EXTENSIONS.contains(&extension)) && !path.is_dir()
}

fn name(path: &Path) -> Arc<str> {
    path.to_string_lossy().into()
}

fn unreadable(name: Arc<str>, error: &io::Error) -> Problem {
    Problem::of_file(name, format!("cannot read it: {error}; check the path"))
}
