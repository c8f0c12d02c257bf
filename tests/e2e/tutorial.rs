//! `docs/tutorial.md`: its commands work against the demo, and print what the page says.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use crate::demo::{Demo, Terminal};
use crate::samples;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tutorial.md");
/// The page's files, and where its reader runs its commands.
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tutorial");

/// The language and the content of each fenced block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.map(|it| it.split_once('\n').unwrap()).collect()
}

/// Whether the line has the promised words in their order. `…` stands for anything.
fn shows(line: &str, promised: &str) -> bool {
    let squeeze = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let line = squeeze(line);
    let mut rest = line.as_str();
    for part in promised.split('…').map(squeeze) {
        let Some((_, after)) = rest.split_once(part.as_str()) else {
            return false;
        };
        rest = after;
    }
    true
}

/// Runs each block of commands, and checks its output.
fn follow_the_page(terminal: &Terminal) {
    let page = fs::read_to_string(PAGE).unwrap();
    let mut steps = blocks(&page);
    steps.retain(|(language, _)| matches!(*language, "sh" | "text"));
    assert!(!steps.is_empty());

    for step in steps.chunks(2) {
        let [("sh", script), ("text", promised)] = step else {
            panic!("each block of commands needs a block of output: {step:?}");
        };
        let ran = terminal.run(FOLDER, script);
        let printed = format!("{}{}", ran.stdout, ran.stderr);
        let code = i32::from(promised.starts_with("error:"));
        assert_eq!(ran.code, Some(code), "{script}\n{printed}");
        for promise in promised.lines() {
            assert!(
                printed.lines().any(|line| shows(line, promise)),
                "{script}\ndid not print {promise:?}, but:\n{printed}"
            );
        }
    }
}

#[test]
fn the_commands_and_every_sample_work_on_the_demo() {
    let mut demo = Demo::start_with(&[]);
    let terminal = demo.terminal();
    samples::apply(&terminal);
    follow_the_page(&terminal);
    samples::finish(&terminal);
}

#[test]
fn the_page_shows_its_files_as_they_are() {
    let page = fs::read_to_string(PAGE).unwrap();
    for name in ["birch.yaml", "canary.yaml"] {
        let file = fs::read_to_string(Path::new(FOLDER).join(name)).unwrap();
        assert!(blocks(&page).contains(&("yaml", file.as_str())), "{name}");
    }
}
