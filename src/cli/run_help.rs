//! The help of `ralph run`: one screen for `--help`, and every option for `ralph help run`.

use clap::{Arg, ArgAction};

/// The common options, in fewer words than their own help has.
pub const SHORT: &str = include_str!("run_help.txt");

/// Takes the place of clap's own flag, which would print the long help.
pub fn flag() -> Arg {
    Arg::new("help")
        .short('h')
        .long("help")
        .action(ArgAction::HelpShort)
        .help("Print the common options")
}
