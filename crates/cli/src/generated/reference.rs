//! The command-line reference, from the same definitions as `--help`.

use clap::{Arg, Command, CommandFactory};

use crate::Cli;

pub fn page() -> String {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let index = root.get_subcommands().map(|verb| {
        let (name, about) = (verb.get_name(), verb.get_about().unwrap());
        format!("| [`{name}`](#fedhub-{name}) | {about} |\n")
    });
    let index: String = index.collect();
    let shared: Vec<_> = root
        .get_arguments()
        .filter(|arg| arg.is_global_set())
        .collect();
    let verbs: String = root
        .get_subcommands()
        .map(|verb| section(verb, 2, &shared))
        .collect();
    format!(
        "# Command-line reference\n\n| Verb | Purpose |\n|---|---|\n{index}\n\
         Every verb takes these options:\n{}{verbs}",
        table(shared.iter().copied())
    )
}

fn section(verb: &Command, level: usize, shared: &[&Arg]) -> String {
    let about = verb.get_long_about().or(verb.get_about()).unwrap();
    let usage = verb.clone().render_usage().to_string();
    let own = verb.get_arguments().filter(|arg| !shared.contains(arg));
    let nested = verb
        .get_subcommands()
        .map(|nested| section(nested, level + 1, shared));
    format!(
        "\n{} {}\n\n{about}\n\n```\n{usage}\n```\n{}{}",
        "#".repeat(level),
        verb.get_bin_name().unwrap(),
        table(own),
        nested.collect::<String>(),
    )
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let shown = args.filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
    let rows: String = shown.map(row).collect();
    match rows.is_empty() {
        true => rows,
        false => format!("\n| Argument | Meaning |\n|---|---|\n{rows}"),
    }
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some());
    let mut names = Vec::from_iter(short.map(|short| format!("`-{short}`")));
    names.push(format!("`{arg}`"));
    let aliases = arg.get_visible_aliases().into_iter().flatten();
    names.extend(aliases.map(|alias| format!("`--{alias}`")));

    let help = arg.get_long_help().or(arg.get_help()).unwrap().to_string();
    let mut meaning = help.replace("\n\n", ". ").replace('\n', " ");
    if arg.get_action().takes_values() {
        let values = arg.get_possible_values();
        let values = values.iter().map(|value| value.get_name().to_owned());
        let defaults = arg
            .get_default_values()
            .iter()
            .map(|it| it.display().to_string());
        let variable = arg.get_env().map(|it| it.display().to_string());
        meaning += &note("values", values);
        meaning += &note("default", defaults);
        meaning += &note("environment", variable.into_iter());
    }
    let cell = |text: &str| text.replace('|', "\\|");
    format!(
        "| {} | {} |\n",
        cell(&names.join(", ")),
        cell(&meaning).replace('<', "\\<")
    )
}

fn note(label: &str, words: impl Iterator<Item = String>) -> String {
    match Vec::from_iter(words).join(", ") {
        words if words.is_empty() => words,
        words => format!(" [{label}: {words}]"),
    }
}
