use std::env;
use std::process::ExitCode;

use ralph::host::Host;

fn main() -> ExitCode {
    // A hook runs on every prompt and turn of its CLI, so it does not wait for the argument parser.
    let mut arguments = env::args_os().skip(1);
    if let (Some(command), Some(name), None) = (arguments.next(), arguments.next(), arguments.next())
        && command == "hook"
        && let Some(host) = Host::ALL.into_iter().find(|host| name == host.name())
    {
        ralph::hosts::hook(host);
        return ExitCode::SUCCESS;
    }
    ralph::cli::main()
}
