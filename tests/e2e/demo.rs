//! `fedhub demo`: what it shows, and that nothing outlives it.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use crate::harness::*;

/// A demo with a temporary folder of its own.
pub struct Demo {
    child: Child,
    output: BufReader<ChildStdout>,
    temporary: TempDir,
    /// One at a time, since each starts control planes of its own.
    _turn: MutexGuard<'static, ()>,
}

/// A shell with nothing but the `export` lines that a demo printed.
pub struct Terminal {
    exports: String,
    home: PathBuf,
}

impl Terminal {
    #[track_caller]
    pub fn run(&self, folder: &str, script: &str) -> Output {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-ec", &format!("{}\n{script}", self.exports)])
            .current_dir(folder)
            .env_clear()
            .env("PATH", "/nonexistent")
            .env("HOME", &self.home);
        run(shell, "")
    }
}

impl Demo {
    /// With one member, which is cheaper.
    fn start(args: &[&str]) -> Self {
        Self::start_with(&[&["--members", "1"], args].concat())
    }

    pub fn start_with(args: &[&str]) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let temporary = TempDir::new().unwrap();
        let mut command = fedhub();
        command.arg("demo").args(args);
        command
            .env("TMPDIR", temporary.path())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self {
            child,
            output,
            temporary,
            _turn: turn,
        }
    }

    /// The output up to these words. The demo has deadlines of its own, so this ends.
    #[track_caller]
    fn read_until(&mut self, words: &str) -> String {
        let mut text = String::new();
        while !text.contains(words) {
            let read = self.output.read_line(&mut text).unwrap();
            assert!(read > 0, "the demo ended before {words:?}:\n{text}");
        }
        text
    }

    /// Waits until the demo is up.
    #[track_caller]
    pub fn terminal(&mut self) -> Terminal {
        let shown = self.read_until("Press Ctrl-C");
        let lines = shown.lines().map(str::trim);
        Terminal {
            exports: Vec::from_iter(lines.filter(|line| line.starts_with("export "))).join("\n"),
            home: self.temporary.path().to_owned(),
        }
    }

    /// Signals the demo alone, checks that all it started is gone, and returns its exit code.
    #[track_caller]
    fn end_with(mut self, signal: &str) -> Option<i32> {
        let id = self.child.id().to_string();
        let mut children = running_processes();
        children.retain(|(_, parent)| *parent == id);
        assert!(children.len() >= 4, "too few servers: {children:?}");

        shell(&format!("kill -s {signal} {id}")).success();

        let status = eventually_some("the demo to end", || self.child.try_wait().unwrap());
        let survivors = || {
            let mut running = running_processes();
            running.retain(|(id, _)| children.iter().any(|(child, _)| child == id));
            running
        };
        eventually("its processes to end", survivors, Vec::is_empty);
        let files = || fs::read_dir(self.temporary.path()).unwrap().count();
        eventually("its files to go", files, |count| *count == 0);
        status.code()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The id and the parent's id of each process that has not ended.
fn running_processes() -> Vec<(String, String)> {
    let describe = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let (state, parent) = (fields.next()?, fields.next()?);
        (state != "Z").then(|| (entry.file_name().display().to_string(), parent.to_owned()))
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(describe)
        .collect()
}

/// Runs a script where no program can be found until it sets `PATH` itself.
fn shell(script: &str) -> Output {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", script]).env("PATH", "/nonexistent");
    shell.env("HOME", sandbox().folder());
    run(shell, "")
}

#[test]
fn the_printed_commands_work_and_nothing_outlives_kill_9() {
    let mut demo = Demo::start(&[]);
    let shown = demo.read_until("In another terminal");
    assert!(shown.contains("the nodes are simulated"), "{shown}");
    let row = shown.lines().find(|line| line.contains("nginx")).unwrap();
    for cell in ["ash", "2/2 ready", "CURRENCY=EUR", "PAYMENT_KEY"] {
        assert!(row.contains(cell), "{shown}");
    }
    let (_, status) = shown.split_once("fedhub status").unwrap();
    assert!(status.contains("Healthy 2/2"), "{shown}");
    assert_eq!(status.matches(" Ready ").count(), 7, "{shown}");

    let printed = demo.read_until("Ctrl-C");
    let url = printed.split_whitespace().find(|it| it.starts_with("http"));
    let (url, token) = url.unwrap().split_once("?token=").unwrap();
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    let clusters = || {
        let request = agent.get(format!("{url}api/v1/clusters"));
        let request = request.header("authorization", format!("Bearer {token}"));
        let answer = request.call().ok()?;
        answer.into_body().read_to_string().ok()
    };
    assert!(eventually_some("the dashboard", clusters).contains(r#""name":"ash""#));
    let commands: Vec<_> = printed
        .lines()
        .filter(|line| line.starts_with("  "))
        .collect();
    let seen = shell(&commands.join("\n")).success();
    assert!(
        seen.contains("web patched")
            && seen.contains("Running")
            && seen.contains("successfully rolled out"),
        "{seen}"
    );

    assert_eq!(demo.end_with("KILL"), None);
}

#[test]
fn a_signal_ends_it_cleanly_while_it_starts() {
    for (signal, args, code) in [("INT", &[][..], 0), ("TERM", &["--once"], 1)] {
        let mut demo = Demo::start(args);
        demo.read_until("is up at");
        assert_eq!(demo.end_with(signal), Some(code), "{signal}");
    }
}

#[test]
fn flags_that_cannot_work_are_refused() {
    for (flags, named) in [
        ("--members=0", "1..=10"),
        ("--members=11", "1..=10"),
        ("--members=2 --busy", "--members 3"),
        ("--listen=0.0.0.0:0", "loopback"),
    ] {
        let mut command = fedhub();
        command.arg("demo").args(flags.split(' '));
        let refusal = run(command, "").failure();
        assert!(refusal.contains(named), "{refusal}");
    }
}
