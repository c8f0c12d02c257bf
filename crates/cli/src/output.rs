//! Writing to a terminal or a pipe whose reader may leave, where `println!` would panic.

use std::fmt::{Debug, Display};
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use crate::plugin;

/// Ends a verb that has said all there is to say, with this exit code.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8);

/// Prints what a verb was asked for. A reader that has seen enough is not a failure.
pub fn document(text: &str) -> Result<()> {
    is_read(text).map(drop)
}

/// Prints a document for people, which may suggest commands.
pub fn report(text: &str) -> Result<()> {
    document(&plugin::as_typed(text))
}

/// Prints part of an endless document, and returns whether the reader is still there.
pub fn is_read(text: &str) -> Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => (other.map(|()| true)).context("cannot write to standard output"),
    }
}

/// Text from a cluster as one line that cannot steer a terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(steers_terminal, " ")
}

/// Whether it is a control character, or one that breaks a line or changes its direction.
pub fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The same for text that may have several lines.
pub fn printable_lines(text: impl Display) -> String {
    text.to_string()
        .replace(|c: char| steers_terminal(c) && c != '\n', " ")
}

fn message(text: impl Display) -> String {
    plugin::as_typed(&printable_lines(text))
}

/// Prints a line about work that goes on whether or not anyone reads it.
pub fn line(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", message(text));
}

/// Prints a change that was made, or that a dry run would make.
pub fn change(is_dry_run: bool, text: impl Display) {
    let suffix = if is_dry_run { " (dry run)" } else { "" };
    line(format!("{text}{suffix}"));
}

/// Prints something that needs attention but stops nothing.
pub fn warning(text: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {}", message(text));
}

/// Says something beside a document, on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", message(text));
}

/// Prints an error and its causes.
pub fn error(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "error: {}", message(describe(error)));
}

fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    // Many libraries repeat a cause in their own message.
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}\n  caused by: {cause}");
        }
    }
    text
}

/// The values of `-o`.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// The values of `-o` where a verb prints manifests only.
#[derive(Clone, Copy, ValueEnum)]
pub enum YamlOnly {
    Yaml,
}

impl Format {
    /// Prints one document.
    pub fn value(self, value: &impl Serialize) -> Result<()> {
        document(&match self {
            Self::Json => escaped(&serde_json::to_string_pretty(value)?) + "\n",
            Self::Yaml => fedhub_manifest::to_yaml(&serde_json::to_value(value)?)?,
        })
    }

    /// Prints Kubernetes objects so that kubectl reads them back as they are.
    pub fn objects(self, objects: &[Value]) -> Result<()> {
        match self {
            Self::Json => {
                self.value(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
            }
            Self::Yaml => objects.iter().try_for_each(|object| {
                document("---\n")?;
                self.value(object)
            }),
        }
    }
}

/// JSON has to escape only the first 32 control characters, and terminals obey others too.
pub fn escaped(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if steers_terminal(c) && c != '\n' {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// YAML documents whose fields keep their order.
pub fn yaml(objects: &[impl Serialize]) -> Result<String> {
    let document = |object| Ok(format!("---\n{}", serde_saphyr::to_string(object)?));
    objects.iter().map(document).collect()
}
