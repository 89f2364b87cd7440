//! Tells whether the program that a command line starts is installed.

use std::path::Path;
use std::time::Duration;

use super::{Job, shell};

/// The commands that `cmd` has built in. Unlike `sh`, it cannot be asked.
const CMD_BUILT_INS: &str = "assoc break call cd chdir cls color copy date del dir echo endlocal erase exit for \
    ftype goto if md mkdir mklink move path pause popd prompt pushd rd rem ren rename rmdir set setlocal shift \
    start time title type ver verify vol";

/// The program that a shell command line starts with, if it plainly cannot be run from `folder`.
/// A first word that the shell would have to expand or unquote is taken to be there.
pub fn missing_program(line: &str, folder: &Path) -> Option<String> {
    let program = line.split_whitespace().next()?;
    let is_plain = program
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if !is_plain || is_executable(program, folder) || is_known_to_shell(program, folder) {
        return None;
    }
    Some(program.to_owned())
}

fn is_executable(program: &str, folder: &Path) -> bool {
    which::which_in(program, std::env::var_os("PATH"), folder).is_ok()
}

/// Whether the shell takes a word that is not on `PATH`, such as a keyword or a built-in.
fn is_known_to_shell(word: &str, folder: &Path) -> bool {
    if cfg!(windows) {
        // `cmd` also takes `echo.` and `dir/b`, and looks in the current folder.
        let name = word.split(['.', '/']).next().unwrap_or(word);
        let mut built_ins = CMD_BUILT_INS.split(' ');
        return built_ins.any(|built_in| built_in.eq_ignore_ascii_case(name))
            || is_executable(&format!("./{word}"), folder);
    }
    if word.contains('/') {
        return false;
    }
    let mut ask = shell(&format!("command -v {word}"));
    ask.current_dir(folder);
    let answer = Job::new(ask, Duration::from_secs(10)).capture();
    answer.is_ok_and(|answer| answer.exit.is_success())
}
