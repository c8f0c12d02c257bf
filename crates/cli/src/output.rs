//! Writing to a terminal or a pipe whose reader may leave, where `println!` would panic.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Context;

/// Ends a verb that has said all there is to say, with this exit code.
#[derive(Debug)]
pub struct Exit(pub u8);

impl Display for Exit {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "exit code {}", self.0)
    }
}

impl std::error::Error for Exit {}

/// Prints what a verb was asked for. A reader that has seen enough is not a failure.
pub fn document(text: &str) -> anyhow::Result<()> {
    is_read(text).map(drop)
}

/// Prints part of an endless document, and returns whether the reader is still there.
pub fn is_read(text: &str) -> anyhow::Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => (other.map(|()| true)).context("cannot write to standard output"),
    }
}

/// Text from a cluster as one line that cannot steer a terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// The same for text that may have several lines.
pub fn printable_lines(text: impl Display) -> String {
    text.to_string()
        .replace(|c: char| c.is_control() && c != '\n', " ")
}

/// Prints a line about work that goes on whether or not anyone reads it.
pub fn line(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", printable_lines(text));
}

/// Prints something that needs attention but stops nothing.
pub fn warning(text: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {}", printable_lines(text));
}

/// Prints an error and its causes.
pub fn error(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "error: {}", printable_lines(describe(error)));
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
