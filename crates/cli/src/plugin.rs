//! Running as `kubectl fedhub`. kubectl finds a plugin and its completer by their file names.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use clap::Command;

/// The file name under which kubectl runs this program for `kubectl fedhub`.
pub const FILE_NAME: &str = "kubectl-fedhub";
/// The file name under which kubectl asks it to complete a word.
pub const COMPLETER_FILE_NAME: &str = "kubectl_complete-fedhub";

/// Whether this program was started under that file name.
pub fn is_run_as(file_name: &str) -> bool {
    let program = env::args_os().next().unwrap_or_default();
    Path::new(&program).file_name() == Some(file_name.as_ref())
}

/// What the user types to run this program.
pub fn command_name() -> &'static str {
    if is_run_as(FILE_NAME) {
        "kubectl fedhub"
    } else {
        "fedhub"
    }
}

/// A message, with the commands that it suggests written as the user can type them.
pub fn as_typed(message: &str) -> String {
    message.replace("`fedhub ", &format!("`{} ", command_name()))
}

/// Moves a `-n` from before the verb, where kubectl allows it, to among the verb's own flags.
pub fn with_namespace_after_verb(mut args: Vec<OsString>) -> Vec<OsString> {
    let mut start = 1;
    while let Some(flag) = args.get(start).and_then(|it| it.to_str()) {
        if !flag.starts_with('-') {
            break;
        }
        // Every flag that can stand before a verb has a value.
        let holds_its_value = flag.contains('=') || (!flag.starts_with("--") && flag.len() > 2);
        let end = args.len().min(start + if holds_its_value { 1 } else { 2 });
        if flag.starts_with("-n") || flag == "--namespace" || flag.starts_with("--namespace=") {
            let namespace = Vec::from_iter(args.drain(start..end));
            let dashes = args.iter().position(|it| it == "--");
            let rest = args.split_off(dashes.unwrap_or(args.len()));
            return [args, namespace, rest].concat();
        }
        start = end;
    }
    args
}

/// The verbs or flags that complete the last of `words`, one to a line. Given none, kubectl offers
/// file names.
pub fn completions(mut root: Command, words: &[String]) -> String {
    let Some((begun, earlier)) = words.split_last() else {
        return String::new();
    };
    root.build();
    let mut command = &root;
    for word in earlier {
        command = command.find_subcommand(word).unwrap_or(command);
    }
    let mut choices: Vec<String> = Vec::new();
    if begun.starts_with('-') {
        let flags = command.get_arguments().filter_map(|it| it.get_long());
        choices.extend(flags.map(|flag| format!("--{flag}\n")));
    } else {
        let verbs = command.get_subcommands().filter(|it| !it.is_hide_set());
        choices.extend(verbs.map(|verb| format!("{}\n", verb.get_name())));
    }
    choices.retain(|choice| choice.starts_with(begun.as_str()));
    choices.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_namespace_before_the_verb_is_moved() {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(OsString::from));
        for (given, expected) in [
            ("f -n shop rollout undo a/b", "f rollout undo a/b -n shop"),
            ("f -nshop status", "f status -nshop"),
            ("f --namespace=shop status", "f status --namespace=shop"),
            ("f -v2 --namespace shop get", "f -v2 get --namespace shop"),
            ("f --context hub -n a get", "f --context hub get -n a"),
            ("f -n shop logs -- web", "f logs -n shop -- web"),
            ("f status -n shop -w", "f status -n shop -w"),
            ("f --help", "f --help"),
            ("f -n", "f -n"),
        ] {
            assert_eq!(with_namespace_after_verb(words(given)), words(expected));
        }
    }
}
