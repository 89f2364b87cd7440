//! Reads as much of a shell script as it takes to tell which programs it runs.

use super::detected::is_among;

/// The lines of a script, with continued ones joined and comments left out.
pub fn lines(script: &str) -> Vec<String> {
    let joined = script.replace("\r\n", "\n").replace("\\\n", "\0");
    let tidy = |line: &str| {
        let parts: Vec<_> = line.split('\0').map(str::trim).collect();
        let line = parts.join(" ");
        let is_plain = |code: &&str| shlex::split(code).is_some();
        let code = line.split(" #").next().filter(is_plain);
        code.unwrap_or(&line).trim().to_owned()
    };
    let lines = joined.lines().map(tidy);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}

/// The parts of `a && b`, each of which must pass. A line with other operators or with quotes stays whole.
pub fn steps(line: &str) -> Vec<&str> {
    if line.contains(['|', ';', '(', '"', '\'']) {
        return vec![line];
    }
    line.split(" && ").map(str::trim).collect()
}

/// The words of each simple command in a line.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let line = line.replace("; ", " ; ");
    let words =
        shlex::split(&line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect());
    words
        .split(|word| is_among(word, "&& || ; | &"))
        .filter(|words| !words.is_empty())
        .map(<[String]>::to_vec)
        .collect()
}

/// By how much a line changes the depth of `if`, `for`, `while` and `case`.
pub fn nesting(line: &str) -> i32 {
    let change = |words: &Vec<String>| match words[0].as_str() {
        "if" | "for" | "while" | "case" => 1,
        "fi" | "done" | "esac" => -1,
        _ => 0,
    };
    commands(line).iter().map(change).sum()
}

/// Whether a line means the same outside its CI job, and its exit code is its verdict.
pub fn is_portable(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    let needs_sh = first.contains(['=', '/']) || line.contains('\'');
    let names_machine = line
        .split([' ', '='])
        .any(|word| word.starts_with(['/', '~']));
    let has_syntax = line.contains(['$', '`', '|', '<', '>', ';', '\\'])
        || line.contains("{files}")
        || line.contains(char::is_control)
        || line.ends_with('&');
    !(has_syntax || names_machine || (cfg!(windows) && needs_sh))
}
