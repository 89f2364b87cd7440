//! The help that `/ralph:help` shows inside a CLI. Its words are in `help.txt`.

use crate::store::model::Host;

/// The help, with each command spelled as this CLI spells it.
pub fn help(host: &Host) -> String {
    let mut help = include_str!("help.txt").trim_end().to_owned();
    for verb in ["cancel", "status", "resume", "help"] {
        help = help.replace(&format!("/ralph:{verb}"), &host.command(verb));
    }
    help.replace("/ralph", host.start_command())
}
