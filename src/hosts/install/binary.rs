//! How a CLI is told to run this binary.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};

use super::json;
use crate::store::model::Host;

/// The line of a JavaScript asset that names the binary, up to the name.
const SCRIPT_LINE: &str = "const RALPH = ";

/// The absolute path of ralph.
pub struct RalphBinary(String);

impl RalphBinary {
    /// The running binary, by a link on `PATH` if one leads here: package managers keep the link and move the file.
    pub fn current() -> Result<Self> {
        let file = env::current_exe()
            .and_then(dunce::canonicalize)
            .context("cannot find ralph's own file")?;
        let on_path = which::which_all("ralph").into_iter().flatten();
        let as_called = env::args_os()
            .next()
            .and_then(|name| which::which(name).ok());
        let leads_here = |link: &PathBuf| {
            link.is_absolute() && dunce::canonicalize(link).is_ok_and(|to| to == file)
        };
        let path = on_path
            .chain(as_called)
            .find(leads_here)
            .unwrap_or_else(|| file.clone());
        let text = path
            .to_str()
            .ok_or_else(|| anyhow!("{} is not UTF-8; move ralph elsewhere", path.display()))?;
        Ok(Self(text.to_owned()))
    }

    /// Points a hook handler at this binary. Once the binary is deleted, the handler must not block the CLI.
    pub fn bind_handler(&self, host: &Host, handler: &mut Map<String, Value>) {
        let name = &*host.name;
        if cfg!(windows) && handler.contains_key("args") {
            handler.insert("command".into(), json!(self.0));
        } else {
            let line = if cfg!(windows) {
                self.powershell_line(name)
            } else {
                self.posix_line(name)
            };
            handler.insert("command".into(), json!(line));
            handler.shift_remove("args");
        }
    }

    /// The hook command for `sh`. `exec` lets the CLI's signals reach ralph.
    fn posix_line(&self, host: &str) -> String {
        // Gemini CLI fills in `$NAME` and `${name}` before the shell sees the line, so a `$` ends its quotes.
        let path = format!("'{}'", self.0.replace('\'', r"'\''").replace('$', "$''"));
        format!("test -x {path} || exit 0; exec {path} hook {host}")
    }

    fn powershell_line(&self, host: &str) -> String {
        // PowerShell takes curly quotes for straight ones.
        let doubled = |c| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 });
        let path: String = self.0.chars().flat_map(doubled).collect();
        format!("if (Test-Path -LiteralPath '{path}') {{ & '{path}' hook {host} }}")
    }

    /// Points a JavaScript asset at this binary.
    pub fn bind_script(&self, script: &str) -> String {
        script.replacen(
            &format!("{SCRIPT_LINE}'ralph'"),
            &format!("{SCRIPT_LINE}{}", json!(self.0)),
            1,
        )
    }

    /// Whether a handler runs this or another copy of ralph, and nothing else.
    pub fn owns(&self, host: &Host, handler: &Value) -> bool {
        let Some(command) = handler["command"].as_str() else {
            return false;
        };
        let names_ralph = |text: &str| {
            let file = text.rsplit(['/', '\\']).next().unwrap_or(text);
            file.to_ascii_lowercase().starts_with("ralph")
        };
        let name = &*host.name;
        if let Some(args) = handler.get("args") {
            return *args == json!(["hook", name]) && (command == self.0 || names_ralph(command));
        }
        if command == self.posix_line(name) || command == self.powershell_line(name) {
            return true;
        }
        if let Some(start) = command.strip_suffix(&format!("' hook {name} }}")) {
            return start.starts_with("if (Test-Path -LiteralPath '") && names_ralph(start);
        }
        let words = shlex::split(command.trim_end_matches("; exit 0")).unwrap_or_default();
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [.., "||", "exit", "0;", "exec", program, "hook", to] | [program, "hook", to] => {
                to == name && names_ralph(program)
            }
            _ => false,
        }
    }
}

/// What a CLI runs for a handler.
pub fn handler_command(handler: &Value) -> Option<Command> {
    let line = handler["command"].as_str()?;
    let (program, args) = match handler["args"].as_array() {
        Some(args) => (line, args.iter().filter_map(Value::as_str).collect()),
        None if cfg!(windows) => ("powershell", vec!["-NoProfile", "-Command", line]),
        None => ("/bin/sh", vec!["-c", line]),
    };
    let mut command = Command::new(program);
    command.args(args);
    Some(command)
}

/// What an installed JavaScript relay runs.
pub fn script_command(host: &Host, script: &str) -> Option<Command> {
    let literal = script
        .lines()
        .find_map(|line| line.strip_prefix(SCRIPT_LINE))?
        .trim_end_matches([';', ' ']);
    let program = match json::parse(literal) {
        Ok(Value::String(path)) => path,
        _ => literal.trim_matches('\'').to_owned(),
    };
    let mut command = Command::new(program);
    command.args(["hook", &host.name]);
    Some(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_quotes_of_every_kind_are_doubled() {
        let line = RalphBinary(r"C:\Al's ‘$x’ (x86)\ralph.exe".into()).powershell_line("gemini");
        let path = r"'C:\Al''s ‘‘$x’’ (x86)\ralph.exe'";
        assert_eq!(
            line,
            format!("if (Test-Path -LiteralPath {path}) {{ & {path} hook gemini }}")
        );
        let host = Host {
            name: "gemini".into(),
            title: "".into(),
            prefix: "".into(),
            reports_cost: false,
        };
        assert!(RalphBinary("/bin/ralph".into()).owns(&host, &json!({"command": line})));
    }
}
