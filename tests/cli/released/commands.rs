//! The commands, flags and choices in each release's `commands.txt`, hidden ones too.

use std::collections::HashSet;

use clap::error::ErrorKind;
use clap::{Arg, Command, CommandFactory, Parser};
use ralph::cli::Cli;
use ralph::hosts::slash::Start;

use super::stage::Stage;
use super::{listed, save_list};

/// A flag is listed with the first of these values that it takes.
const SAMPLES: [&str; 3] = ["3", "10m", "word"];

/// Whether the parser knows every word of a line. The line need not be complete.
fn is_understood(line: &str) -> bool {
    if let Some(arguments) = line.strip_prefix("/ralph ") {
        return Start::parse(arguments)
            .is_ok_and(|start| start.task == "task" && start.stray_option.is_none());
    }
    match Cli::try_parse_from(line.split(' ')) {
        Ok(_) => true,
        Err(error) => matches!(
            error.kind(),
            ErrorKind::MissingRequiredArgument
                | ErrorKind::MissingSubcommand
                | ErrorKind::DisplayHelp
                | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
                | ErrorKind::DisplayVersion
        ),
    }
}

#[test]
fn every_command_and_flag_is_understood() {
    for unknown in [
        "ralph nothing",
        "ralph run --nothing",
        "ralph steer --nothing",
        "/ralph task --nothing",
    ] {
        assert!(!is_understood(unknown), "{unknown}");
    }
    let mut lost = listed("commands.txt");
    lost.retain(|line| !is_understood(line));
    assert!(lost.is_empty(), "no longer understood: {lost:#?}");
}

/// No binary lists its hidden flags, so this asks the parser of the commit that is checked out.
#[test]
#[ignore = "records the binary that RALPH_RELEASE names"]
fn record() {
    let (_, release) = Stage::for_recording();
    assert_eq!(
        release,
        env!("CARGO_PKG_VERSION"),
        "check out the release's commit"
    );
    let mut lines = vec![
        "ralph --version".to_owned(),
        "ralph --help".to_owned(),
        "ralph help".to_owned(),
    ];
    list("ralph", &Cli::command(), &mut lines);
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    let in_a_cli = lines.iter().filter_map(|line| {
        Some(format!(
            "/ralph task -{}",
            line.strip_prefix("ralph run -")?
        ))
    });
    let in_a_cli: Vec<_> = in_a_cli.filter(|line| is_understood(line)).collect();
    save_list(&release, "commands.txt", lines.into_iter().chain(in_a_cli));
}

fn list(path: &str, command: &Command, lines: &mut Vec<String>) {
    lines.push(path.to_owned());
    for argument in command.get_arguments() {
        for start in spellings(path, argument) {
            if !argument.get_action().takes_values() {
                lines.push(start);
                continue;
            }
            let separator = if argument.is_positional() { ' ' } else { '=' };
            let with_value = |value: &str| format!("{start}{separator}{value}");
            let choices = argument.get_possible_values();
            if choices.is_empty() {
                lines.push(
                    SAMPLES
                        .into_iter()
                        .map(with_value)
                        .find(|line| is_understood(line))
                        .expect(&start),
                );
            }
            lines.extend(
                choices
                    .iter()
                    .flat_map(|choice| choice.get_name_and_aliases())
                    .map(with_value),
            );
        }
    }
    for inner in command.get_subcommands() {
        list(&format!("{path} {}", inner.get_name()), inner, lines);
        lines.extend(
            inner
                .get_all_aliases()
                .map(|alias| format!("{path} {alias}")),
        );
    }
}

/// Each way to write an argument, up to its value.
fn spellings(path: &str, argument: &Arg) -> Vec<String> {
    if argument.is_positional() {
        return vec![path.to_owned()];
    }
    let long = argument
        .get_long()
        .into_iter()
        .chain(argument.get_all_aliases().unwrap_or_default());
    let short = argument
        .get_short()
        .into_iter()
        .chain(argument.get_all_short_aliases().unwrap_or_default());
    long.map(|name| format!("{path} --{name}"))
        .chain(short.map(|letter| format!("{path} -{letter}")))
        .collect()
}
